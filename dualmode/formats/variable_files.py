"""Named arrays in a folder, as Paddle 1.x lays them out: a file for each, or one file for all."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dualmode.formats import file_sets, tensor_records
from dualmode.formats.tensor_records import TensorRecord


def contents(records: Mapping[str, TensorRecord], combined_name: str | None) -> Iterator[tuple[str, bytes]]:
    """The name and the bytes of each file."""
    if combined_name is None:
        yield from ((name, tensor_records.encode(record)) for name, record in records.items())
    else:
        yield combined_name, b"".join(tensor_records.encode(records[name]) for name in sorted(records))


def read(folder: Path, names: Collection[str], combined_name: str | None) -> dict[str, TensorRecord]:
    """A combined file has no names in it, so `names` must be exactly those that were saved."""
    files = list(names) if combined_name is None else [combined_name]
    with file_sets.reading(folder, files):
        if missing := [name for name in files if not (folder / name).is_file()]:
            raise FileNotFoundError(f"{folder} lacks {len(missing)} of the files to load, such as {missing[0]!r}.")
        if combined_name is None:
            return {name: tensor_records.read(folder / name, 1)[0] for name in names}
        return dict(zip(sorted(names), tensor_records.read(folder / combined_name, len(names)), strict=True))
