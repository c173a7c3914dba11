"""Checkpoints of which each trainer writes only its own parts.

A folder holds safetensors files and `index.json`, which names them. Replacing the index is what commits a save.
"""

from __future__ import annotations

import functools
import json
import os
import secrets
import zlib
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import jax
import numpy as np

from dualmode.core import aliasing, sharding
from dualmode.core.context import Mode, eagerly
from dualmode.core.tensor import Tensor, wrap
from dualmode.core.value import Value
from dualmode.distributed.collective import all_gather_object, barrier, broadcast_object_list
from dualmode.distributed.groups import Group, get_rank, init_parallel_env
from dualmode.foundation.errors import FileFormatError
from dualmode.io.paths import replacing

__all__ = ["load_state_dict", "save_state_dict"]

_INDEX, _FORMAT, _PARTS = "index.json", 1, "part-*.safetensors"
_Key = tuple[str, ...]


class _Part(TypedDict):
    """A block of a tensor, and the file and the name under which its bytes are."""

    file: str
    name: str
    start: Sequence[int]
    shape: Sequence[int]
    crc32: int


class _Entry(TypedDict, total=False):
    """An item of the index: a `key` with either a plain `value`, or a tensor's other three fields."""

    key: Sequence[str]
    value: object
    dtype: str
    shape: list[int]
    parts: list[_Part]


def _entries(nest: Mapping[str, object], above: _Key = ()) -> Iterator[tuple[_Key, object]]:
    if not isinstance(nest, Mapping):
        raise TypeError(f"A state dict maps names to tensors, and is not a {type(nest).__name__}.")
    for key, value in nest.items():
        if isinstance(value, Mapping):
            yield from _entries(value, (*above, str(key)))
        else:
            yield (*above, str(key)), value


def _own_parts(value: Tensor | np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """The starts and contents of the parts that fall to this trainer."""
    if isinstance(value, Tensor) and sharding.mesh_of(value) is not None:
        array = Mode.eager.current(value)._value.resolved()
        if isinstance(array, jax.Array):
            shards = [shard for shard in array.addressable_shards if shard.replica_id == 0]
            yield from (([each.start or 0 for each in shard.index], np.asarray(shard.data)) for shard in shards)
            return
    if get_rank() == 0:
        yield [0] * len(value.shape), Mode.eager.read(value) if isinstance(value, Tensor) else value


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _refuse_options(process_group: Group | None, **others: object) -> None:
    if given := [name for name, value in {"process_group": process_group, **others}.items() if value is not None]:
        raise NotImplementedError(f"Sharded checkpoints do not support {given[0]}. Leave it out.")


def save_state_dict(
    state_dict: Mapping[str, object],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    async_save: bool = False,
    safetensors: bool = False,
) -> None:
    """Save nested dicts of tensors and plain data to the folder `path`, which all trainers must see and all must call.

    It has finished when it returns. If it fails, the checkpoint that was there stays whole.
    """
    from safetensors.numpy import save_file

    _refuse_options(process_group, unique_id=unique_id)
    init_parallel_env()
    folder, token = Path(path), [secrets.token_hex(6)]
    broadcast_object_list(token, 0)
    name = _PARTS.replace("*", f"{token[0]}-{get_rank()}")
    arrays: dict[str, np.ndarray] = {}
    entries: list[_Entry] = []
    for key, value in _entries(state_dict):
        if not isinstance(value, (Tensor, np.ndarray)):
            entries.append({"key": key, "value": json.loads(json.dumps(value, default=_plain))})
            continue
        dtype, parts = (value._value.aval if isinstance(value, Tensor) else value).dtype, list[_Part]()
        for start, array in _own_parts(value):
            data = arrays[slot := str(len(arrays))] = _bytes_of(array)
            parts.append(
                {"file": name, "name": slot, "start": start, "shape": array.shape, "crc32": zlib.crc32(data.data)}
            )
        entries.append({"key": key, "dtype": dtype.name, "shape": list(value.shape), "parts": parts})
    folder.mkdir(parents=True, exist_ok=True)
    save_file(arrays, folder / name)
    with (folder / name).open("rb+") as file:
        os.fsync(file.fileno())
    everyones: list[list[_Entry]] = []
    all_gather_object(everyones, entries)
    if get_rank() == 0:
        _commit(folder, everyones, token[0])
    barrier()


def _plain(value: object) -> object:
    if not isinstance(value, np.generic):
        raise TypeError(f"A checkpoint holds tensors, numbers, strings and lists, not a {type(value).__name__}.")
    return value.item()


def _commit(folder: Path, everyones: list[list[_Entry]], token: str) -> None:
    entries, *others = everyones
    if any([each["key"] for each in other] != [each["key"] for each in entries] for other in others):
        raise ValueError("The trainers' state dicts have different keys. Each must pass the same one.")
    for entry, *twins in zip(*everyones, strict=True):
        entry.get("parts", []).extend(part for twin in twins for part in twin.get("parts", ()))
    with replacing(folder / _INDEX) as file:
        file.write(json.dumps({"format": _FORMAT, "entries": entries}).encode())
    for old in folder.glob(_PARTS):
        if token not in old.name:
            old.unlink()


def _read_index(folder: Path) -> dict[_Key, _Entry]:
    if not (folder / _INDEX).is_file():
        raise FileNotFoundError(f"There is no checkpoint in {folder}: it has no {_INDEX}. Use save_state_dict.")
    try:
        index = json.loads((folder / _INDEX).read_bytes())
        if index["format"] > _FORMAT:
            raise FileFormatError(f"{folder} is in format {index['format']}. Upgrade dualmode to open it.")
        return {tuple(entry["key"]): entry for entry in index["entries"]}
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise FileFormatError(f"{folder / _INDEX} is damaged ({error!r}). Load an earlier checkpoint.") from None


def _region(folder: Path, entry: _Entry, index: tuple[slice, ...]) -> np.ndarray:
    """Some of a saved tensor, for which only the parts that overlap it are read."""
    import safetensors

    spans = [range(size)[each] for size, each in zip(entry["shape"], index, strict=True)]
    region, filled = np.empty([len(span) for span in spans], entry["dtype"]), 0
    for part in entry["parts"]:
        own = [range(start, start + size) for start, size in zip(part["start"], part["shape"], strict=True)]
        shared = [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(spans, own, strict=True)]
        if not all(shared):
            continue
        file = folder / Path(part["file"]).name
        try:
            with safetensors.safe_open(file, "np") as opened:
                data = opened.get_tensor(part["name"])
        except (safetensors.SafetensorError, FileNotFoundError) as error:
            raise FileFormatError(f"{file} is missing or damaged ({error}). Load an earlier checkpoint.") from None
        if zlib.crc32(data) != part["crc32"]:
            raise FileFormatError(f"{file} is damaged: its checksum is wrong. Load an earlier checkpoint.")
        into, out_of = (
            tuple(
                slice(both.start - base.start, both.stop - base.start) for both, base in zip(shared, each, strict=True)
            )
            for each in (spans, own)
        )
        region[into] = piece = data.view(entry["dtype"]).reshape(part["shape"])[out_of]
        filled += piece.size
    if filled != region.size:
        raise FileFormatError(f"{folder} lacks parts of {'/'.join(entry['key'])}. Load an earlier checkpoint.")
    return region


def _loaded(folder: Path, entry: _Entry, like: Any) -> Any:
    if "value" in entry:
        return entry["value"]
    shape, layout = tuple(entry["shape"]), like._layout if isinstance(like, Tensor) else None
    if isinstance(like, Tensor) and (tuple(like.shape), like._value.aval.dtype.name) != (shape, entry["dtype"]):
        name = "/".join(entry["key"])
        raise ValueError(f"{name} is {like._value.aval}, but the checkpoint holds {entry['dtype']}{list(shape)}.")
    if layout is None:
        return Mode.eager.constant(_region(folder, entry, (slice(None),) * len(shape)))
    with jax.enable_x64(True):
        array = jax.make_array_from_callback(shape, layout.sharding, functools.partial(_region, folder, entry))
    return wrap(sharding.on_target(Value(like._value.aval, array), layout.target))


def load_state_dict(
    state_dict: MutableMapping[str, Any],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    offload: bool = False,
    safetensors: bool = False,
) -> None:
    """Fill `state_dict` from a checkpoint that was saved on any mesh: all of it, or after an error none.

    Tensors change in place and keep their placements. A dict that holds no tensor yet, as that of an optimizer which
    has not stepped, gets all that was saved under it. Pass an optimizer's dict on to `set_state_dict`.
    """
    _refuse_options(process_group, unique_id=unique_id)
    folder = Path(path)
    saved, wanted = _read_index(folder), dict(_entries(state_dict))
    if missing := [key for key in wanted if key not in saved]:
        raise KeyError(f"{folder} has no {'/'.join(missing[0])}, one of {len(missing)} names that it lacks.")
    for above in _unfilled(state_dict):
        wanted |= {key: None for key in saved if key[: len(above)] == above}
    values = {key: _loaded(folder, saved[key], like) for key, like in wanted.items()}
    with eagerly():
        for key, value in values.items():
            if isinstance(held := wanted[key], Tensor):
                aliasing.store(held, value)
            else:
                functools.reduce(lambda nest, name: nest.setdefault(name, {}), key[:-1], state_dict)[key[-1]] = value


def _unfilled(nest: Mapping[str, object], above: _Key = ()) -> Iterator[_Key]:
    if not any(isinstance(value, Tensor) for _, value in _entries(nest)):
        yield above
        return
    for key, value in nest.items():
        if isinstance(value, Mapping):
            yield from _unfilled(value, (*above, str(key)))
