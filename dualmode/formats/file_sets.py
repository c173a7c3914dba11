"""Several files that belong together: written aside, then swapped in, and never read as a mix of two saves.

While the files are swapped, their staging folder holds a list of them. A list that is still there marks a save
that was cut short, which the next reader or writer finishes.
"""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from dualmode.foundation.errors import FileFormatError
from dualmode.io.paths import is_special, locked, replacing

_STAGE_PREFIX, _LIST = ".dualmode-saving-", "swapping.json"


def member(folder: Path, name: str) -> Path:
    """The file for a name, which may have folders in it but may not lead outside."""
    if os.path.isabs(name) or ".." in Path(name).parts or not Path(name).name:
        raise FileFormatError(f"{name!r} cannot name a file inside {folder}.")
    return folder / name


def write(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """No file in `folder` changes until all of these are on the disk."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        _finish_swaps(folder)
        for abandoned in folder.glob(f"{_STAGE_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        _stage(folder, files)
        _finish_swaps(folder)


def _stage(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    stage = folder / f"{_STAGE_PREFIX}{secrets.token_hex(6)}"
    names: list[str] = []
    try:
        for name, data in files:
            if member(folder, name).is_dir():
                raise IsADirectoryError(f"{folder / name} is a folder, so the file of that name cannot be saved.")
            if is_special(folder / name):
                (folder / name).write_bytes(data)
                continue
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(stage / str(len(names))) as file:
                file.write(data)
            names.append(name)
        if len(set(names)) != len(names):
            raise ValueError(f"Two of the files to save in {folder} have one name.")
        _write_list(stage, names)
    except BaseException:
        shutil.rmtree(stage, ignore_errors=True)
        raise


def _finish_swaps(folder: Path) -> None:
    for stage, names in _unfinished(folder):
        for number, name in enumerate(names):
            if (stage / str(number)).exists():
                os.replace(stage / str(number), member(folder, name))
        shutil.rmtree(stage)


def _write_list(stage: Path, names: list[str]) -> None:
    with replacing(stage / _LIST) as file:
        file.write(json.dumps(names).encode())


def _unfinished(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    for listing in folder.glob(f"{_STAGE_PREFIX}*/{_LIST}"):
        if listing.parent.is_symlink():
            continue
        with contextlib.suppress(FileNotFoundError):
            yield listing.parent, json.loads(listing.read_bytes())


@contextlib.contextmanager
def reading(folder: Path, names: Collection[str]) -> Iterator[None]:
    """A block in which these files are all of one save."""

    def versions() -> list[tuple[int, int] | None]:
        found = [path.stat() if (path := member(folder, name)).exists() else None for name in names]
        for stage, listed in _unfinished(folder):
            if not set(listed).isdisjoint(names):
                raise FileFormatError(
                    f"A save into {folder} is under way or was cut short, so it holds a mix of old and new files. "
                    f"Save again, or load another checkpoint. The files yet to be moved are in {stage.name}."
                )
        return [each and (each.st_ino, each.st_mtime_ns) for each in found]

    if any(_unfinished(folder)):
        with locked(folder), contextlib.suppress(OSError):  # a folder that cannot be written is refused below
            _finish_swaps(folder)
    with locked(folder, is_shared=True):
        before = versions()
        yield
        if versions() != before:  # by a writer that takes no lock
            raise FileFormatError(f"The files in {folder} were replaced while they were read. Load them again.")
