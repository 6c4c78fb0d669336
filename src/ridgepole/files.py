"""Writing a file whole or not at all, and never over an input."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ridgepole.errors import RidgepoleError

PathLike = str | os.PathLike[str]
_OPEN_FILES = "/proc/self/fd"


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or that is one of `inputs`."""
    target = Path(os.path.expanduser(path))
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise RidgepoleError(f"{path} is a folder. Give the name of a file to write.")
        if not target.parent.is_dir():
            raise RidgepoleError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise RidgepoleError(f"Cannot write {path}: permission denied.")
        for source in inputs:
            if not isinstance(source, str | os.PathLike) or not os.path.exists(source := os.path.expanduser(source)):
                continue
            if target.exists() and target.samefile(source):
                raise RidgepoleError(f"{path} is also an input, and would be overwritten. Choose another name.")
            if os.path.isdir(source) and Path(source).resolve() in _folders_read(target):
                raise RidgepoleError(f"{path} is inside the input folder {source}. Choose another place.")
    except OSError as error:
        raise RidgepoleError(f"Cannot write {path}: {error.strerror}.") from None


def _folders_read(file: Path) -> list[Path]:
    """Those that would take this file for a part: its own, and those above it by way of Hive's `column=value`."""
    folders = [file.parent.resolve()]
    while "=" in folders[-1].name:
        folders.append(folders[-1].parent)
    return folders


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose bytes appear under `path` only once the block has finished."""
    check_output(path)
    target = Path(os.path.expanduser(path))
    try:
        descriptor = _descriptor(target)
        if descriptor is not None or (target.exists() and not target.is_file()):  # a pipe or device cannot be replaced
            with open(target if descriptor is None else os.dup(descriptor), "wb") as device:
                yield device
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name[:64]}.{os.urandom(4).hex()}.part")
        try:
            with _draft(draft) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RidgepoleError(f"Cannot write {path}: {error.strerror or error}.") from None


def _descriptor(path: Path) -> int | None:
    """Of an open stream that the path stands for. Opening that afresh would empty a file that the shell appends to."""
    name = os.path.abspath(path)
    numbered = re.fullmatch(rf"(?:/dev/fd|{_OPEN_FILES})/(\d+)", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


@contextmanager
def _draft(path: Path) -> Iterator[BinaryIO]:
    """Where the system allows, the file has no name until it is whole, so that even a kill leaves nothing behind."""
    nameless = None
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):  # not every file system can
            nameless = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
    with open(path, "x+b") if nameless is None else open(nameless, "w+b") as stream:
        yield stream
        if nameless is not None:  # a descriptor of any kind makes `link` follow this absolute path
            os.link(f"{_OPEN_FILES}/{nameless}", path, src_dir_fd=nameless)
