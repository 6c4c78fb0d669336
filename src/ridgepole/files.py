"""Writing a file whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ridgepole.errors import RidgepoleError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or that is one of `inputs`."""
    target = Path(path)
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise RidgepoleError(f"{path} is a folder. Give the name of a file to write.")
        if not target.parent.is_dir():
            raise RidgepoleError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise RidgepoleError(f"Cannot write {path}: permission denied.")
        for source in inputs:
            if not isinstance(source, str | os.PathLike) or not os.path.exists(source):
                continue
            if target.exists() and target.samefile(source):
                raise RidgepoleError(f"{path} is also an input, and would be overwritten. Choose another name.")
            if os.path.isdir(source) and target.parent.samefile(source):
                raise RidgepoleError(f"{path} is inside the input folder {source}. Choose another place.")
    except OSError as error:
        raise RidgepoleError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose bytes appear under `path` only once the block has finished."""
    check_output(path)
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
            with open(path, "wb") as device:
                yield device
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name[:64]}.{os.urandom(4).hex()}.part")
        try:
            with open(draft, "xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RidgepoleError(f"Cannot write {path}: {error.strerror or error}.") from None
