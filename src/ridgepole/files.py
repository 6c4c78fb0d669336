"""Writing a file whole or not at all, and never over an input."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from ridgepole import windows
from ridgepole.errors import RidgepoleError

PathLike = str | os.PathLike[str]
_OPEN_FILES = "/proc/self/fd"


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or that is one of `inputs`."""
    check_place(path, inputs)
    target = Path(os.path.expanduser(path))
    with _write_errors(path):
        if _is_stream(target):
            return
        target = target.resolve()
        # Only a trial tells whether Windows allows the name, and the folder's access list the file.
        trial = _draft_name(target)
        trial.touch(exist_ok=False)
        trial.unlink()
        if target.exists() and windows.is_locked(target):
            raise RidgepoleError(
                f"Cannot write {path}: it is open in another program, such as Excel. "
                "Close it there, or choose another name."
            )


def check_place(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """The part of `check_output` for when the work is done.

    It lets a locked file pass: see `atomic_write`.
    """
    target = Path(os.path.expanduser(path))
    with _write_errors(path):
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise RidgepoleError(f"{path} is a folder. Give the name of a file to write.")
        if not target.parent.is_dir():
            raise RidgepoleError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise RidgepoleError(f"Cannot write {path}: permission denied.")
        for source in _existing_paths(inputs):
            if target.exists() and target.samefile(source):
                raise RidgepoleError(
                    f"{path} is also an input, and would be overwritten. Choose another name."
                )
            if os.path.isdir(source) and Path(source).resolve() in _folders_read(target):
                raise RidgepoleError(
                    f"{path} is inside the input folder {source}. Choose another place."
                )


def _existing_paths(inputs: Iterable[object]) -> list[str]:
    paths = (os.path.expanduser(one) for one in inputs if isinstance(one, str | os.PathLike))
    return [path for path in paths if os.path.exists(path)]


@contextmanager
def _write_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RidgepoleError(f"Cannot write {path}: {error.strerror or error}.") from None


def _folders_read(file: Path) -> list[Path]:
    """The folders that, read as a table, would take this file for a part.

    They are its own, and those above it by way of Hive's `column=value`.
    """
    folders = [file.parent.resolve()]
    while "=" in folders[-1].name:
        folders.append(folders[-1].parent)
    return folders


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose bytes appear under `path` only once the block has finished.

    If the file there cannot be replaced by then, they are kept beside it, and the error says where.
    """
    check_place(path)
    target = Path(os.path.expanduser(path))
    with _write_errors(path):
        if _is_stream(target):
            descriptor = _descriptor(target)
            with open(target if descriptor is None else os.dup(descriptor), "wb") as device:
                yield device
            return
        target = target.resolve()
        draft = _draft_name(target)
        try:
            with _draft(draft) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            _put_in_place(draft, target, path)
        finally:
            draft.unlink(missing_ok=True)


def _put_in_place(draft: Path, target: Path, path: PathLike) -> None:
    try:
        windows.with_retries(os.replace, draft, target)
    except OSError:
        if not target.exists():
            raise
        aside = _free_name(target)
        draft.rename(aside)
        raise RidgepoleError(
            f"Cannot replace {path}: it may be open in another program, such as Excel. "
            f'The new file is saved beside it as "{aside.name}".'
        ) from None


def _free_name(taken: Path) -> Path:
    """For `a.csv.gz`, the first of `a (2).csv.gz`, `a (3).csv.gz`… that no file has."""
    stem, dot, endings = taken.name.partition(".")
    names = (taken.with_name(f"{stem} ({number}){dot}{endings}") for number in count(2))
    return next(name for name in names if not os.path.lexists(name))


def _draft_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:64]}.{os.urandom(4).hex()}.part")


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open stream, which is written to and not replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """The descriptor of the open stream that the path stands for, if it stands for one.

    Opening that afresh would empty a file that the shell appends to.
    """
    name = os.path.abspath(path)
    numbered = re.fullmatch(rf"(?:/dev/fd|{_OPEN_FILES})/(\d+)", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


@contextmanager
def _draft(path: Path) -> Iterator[BinaryIO]:
    """A new file. Where the system allows, it has no name until it is whole.

    Then even a kill leaves nothing behind.
    """
    nameless = None
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):  # not every file system can
            nameless = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
    with open(path, "x+b") if nameless is None else open(nameless, "w+b") as stream:
        yield stream
        if nameless is not None:  # a descriptor of any kind makes `link` follow this absolute path
            os.link(f"{_OPEN_FILES}/{nameless}", path, src_dir_fd=nameless)
