"""Writing a file so that readers see the old one or the new one, whole."""

from __future__ import annotations

import contextlib
import glob
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]
_SUFFIX = ".dualmode-tmp"


def require_file_name(path: PathLike) -> Path:
    text = os.fspath(path)
    if not os.path.basename(text):
        raise ValueError(
            f"{text!r} has no file name. Give one after the folder, as in {os.path.join(text, 'model')!r}."
        )
    return Path(text)


def is_special(path: Path) -> bool:
    """Whether this is a device or a pipe, which is to be written into and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error."""
    if is_special(path):
        with path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    stem = f".{os.fsencode(path.name)[:128].decode(errors='ignore')}."
    temporary = path.with_name(f"{stem}{secrets.token_hex(6)}{_SUFFIX}")
    try:
        # The folder's lock keeps a sweep from meeting this file before it has its own lock.
        with locked(path.parent):
            _sweep(path.parent, stem)
            file = temporary.open("xb")
            _lock(file.fileno(), waits=True)
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, temporary)
            if sys.platform == "win32":
                file.close()
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _sweep(folder: Path, stem: str) -> None:
    """Remove what killed writers of this file have left. A living writer holds a lock on its own."""
    for left in folder.glob(f"{glob.escape(stem)}*{_SUFFIX}"):
        with contextlib.suppress(OSError), left.open("rb") as file:
            if _lock(file.fileno(), waits=False):
                left.unlink()


def _lock(descriptor: int, waits: bool, is_shared: bool = False) -> bool:
    """False if another process holds it, or the system has no such locks."""
    try:
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | (0 if waits else fcntl.LOCK_NB))
    except (ImportError, OSError):
        return False
    return True


class _Held(threading.local):
    def __init__(self) -> None:
        self.folders: set[str] = set()


_held = _Held()


@contextlib.contextmanager
def locked(folder: Path, is_shared: bool = False) -> Iterator[None]:
    """Take turns with other writers in this folder. The system lets go when a process dies."""
    key = os.path.realpath(folder)
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):
            if key not in _held.folders:
                undo.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                _lock(descriptor, waits=True, is_shared=is_shared)
                _held.folders.add(key)
                undo.callback(_held.folders.remove, key)
        yield
