"""Checkpoints in Paddle's pickle form, and in safetensors."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import datetime
import io
import operator
import os
import pathlib
import pickle
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from dualmode.core.context import Mode, eagerly
from dualmode.core.operands import host_array
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, legacy
from dualmode.foundation.errors import FileFormatError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io import containers, foreign, safe_pickle, safetensors_file
from dualmode.io.paths import PathLike, replacing, require_file_name

if TYPE_CHECKING:
    from typing_extensions import TypeIs

_NAME_TABLE = "StructuredToParameterName@@"
_SPLIT_TABLE = "UnpackBigParamInfor@@"
#: In a `.pdopt`, the checksum of the parameters that were saved with it.
COMPANION_KEY = "ParametersChecksum@@"
_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, bytearray, set, frozenset})
_VALUES = (np.generic, np.dtype, pathlib.PurePath, datetime.date, datetime.time, datetime.timedelta)
_ARRAYS = (np.ndarray, np.memmap, legacy.OneElement)
_TENSOR_DTYPES = {
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("bfloat16", "float16", "float32", "float64", "complex64", "complex128"),
}


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: object) -> Any:
        """NumPy 2 would name its module `numpy._core`, which the NumPy beside an older Paddle lacks."""
        if type(obj) is np.ndarray:
            return np.ndarray, ((0,),), obj.__reduce__()[2]
        return (operator.getitem, (np.asarray(obj), ())) if isinstance(obj, np.generic) else NotImplemented


class _OutlinePickler(_Pickler):
    """Leaves out the elements of arrays."""

    def reducer_override(self, obj: object) -> Any:
        return super().reducer_override(np.zeros((), obj.dtype) if type(obj) is np.ndarray else obj)


def is_path(target: object) -> TypeIs[PathLike]:
    return isinstance(target, (str, os.PathLike))


def writing(target: PathLike | BinaryIO) -> contextlib.AbstractContextManager[BinaryIO]:
    return replacing(require_file_name(target)) if is_path(target) else contextlib.nullcontext(target)


def save(obj: object, path: PathLike | BinaryIO, protocol: int = 4, safetensors: bool = False) -> None:
    """Nothing is written unless `load` can give it back, but for a dataclass by itself."""
    if safetensors or (isinstance(path, (str, os.PathLike)) and os.fspath(path).endswith(safetensors_file.SUFFIX)):
        with eagerly():
            data = safetensors_file.to_bytes(obj)
        with writing(path) as file:
            file.write(data)
        return
    if not isinstance(protocol, int) or protocol not in (2, 3, 4):
        raise ValueError(f"protocol must be 2, 3 or 4, not {protocol!r}.")
    if dataclasses.is_dataclass(obj) and not isinstance(obj, (type, dict)):
        _save_settings(obj, path, protocol)
        return
    try:
        with eagerly():
            stored = _as_state_dict(obj) if _is_state_dict(obj) else _stored(obj, "obj")
    except RecursionError:
        raise TypeError("A checkpoint cannot hold a container that is inside itself, or nested so deeply.") from None
    _require_loadable(stored, protocol)
    with writing(path) as file:
        _Pickler(file, protocol).dump(stored)


def _save_settings(settings: object, path: PathLike | BinaryIO, protocol: int) -> None:
    """Trainers leave their arguments beside each checkpoint, as a record that they never read."""
    with eagerly():
        data = pickle.dumps(settings, protocol)
    warn_at_user_line(
        f"A {type(settings).__name__} is saved as a plain pickle. `load` runs no code from a file, so read it with "
        "pickle.load, or save it as a dict."
    )
    with writing(path) as file:
        file.write(data)


def _is_state_dict(obj: Any) -> bool:
    """Whether the tensors are bare arrays in the file, with a table of their names. No other array then becomes one."""
    if type(obj) not in containers.MAPPINGS:
        return False
    others = [value for value in obj.values() if not isinstance(value, Tensor)]
    if any(isinstance(item, Tensor) for item in containers.walk(others)):
        return False
    return len(others) < len(obj) or all(isinstance(value, dict) for value in others)


def _as_state_dict(state: Any) -> dict[object, object]:
    names = {key: value.name for key, value in state.items() if isinstance(value, Tensor)}
    stored = containers.mapped(
        lambda key, value: np.asarray(value.numpy()) if key in names else _stored(value, f"obj[{key!r}]"),
        dict(state) if type(state) is collections.OrderedDict else state,
    )
    stored[_NAME_TABLE] = names
    return stored


def _stored(item: Any, place: str) -> object:
    if type(item) in _PLAIN or isinstance(item, _VALUES):
        return item
    if isinstance(item, Tensor):
        return item.name, np.asarray(item.numpy())
    if hasattr(item, "recursive_sequence_lengths"):  # a scope's DenseTensor, whose class is in a layer above
        return np.array(item)
    if type(item) in containers.KINDS:
        stored = containers.mapped(lambda key, each: _stored(each, f"{place}[{key!r}]"), item)
        return containers.Pair(stored) if containers.is_named_array(stored) else stored
    if type(item) in _ARRAYS and item.dtype.kind in "biufcUS":
        return np.asarray(item)
    what = f"an array of {item.dtype}" if type(item) in _ARRAYS else f"a {type(item).__name__}"
    raise TypeError(
        f"A checkpoint cannot hold {what}, found at {place}, because loading builds only arrays and plain "
        "containers. Save its state_dict(), or its contents as a dict or a list."
    )


def _require_loadable(stored: object, protocol: int) -> None:
    outline = io.BytesIO()
    try:
        _OutlinePickler(outline, protocol).dump(stored)
        outline.seek(0)
        safe_pickle.load(outline)
    except (FileFormatError, pickle.PicklingError, AttributeError, TypeError, RecursionError) as error:
        raise TypeError(
            f"This checkpoint was not written, because it could not be loaded again: {error}. Keys, the members of "
            "sets and the factory of a defaultdict must be plain too."
        ) from None


@contextlib.contextmanager
def reading(source: PathLike | BinaryIO) -> Iterator[BinaryIO]:
    """A file in which one can seek, even if the source is a pipe."""
    if is_path(source) and (not os.path.exists(source) or os.path.isdir(source)):
        raise FileNotFoundError(f"There is no checkpoint at {source}.")
    with open(source, "rb") if is_path(source) else contextlib.nullcontext(source) as file:
        yield file if file.seekable() else io.BytesIO(file.read())


def peek(file: BinaryIO) -> bytes:
    position, start = file.tell(), file.read(foreign.START_BYTES)
    file.seek(position)
    return start


def load(path: PathLike | BinaryIO, return_numpy: bool = False, keep_name_table: bool = False) -> Any:
    with reading(path) as file:
        return read(file, str(path) if is_path(path) else "the checkpoint", return_numpy, keep_name_table)


def read(file: BinaryIO, label: str, return_numpy: bool, keep_name_table: bool, safetensors: bool = False) -> Any:
    """No code in the file is ever run. Errors name the `label`."""
    try:
        foreign.refuse_foreign(start := peek(file))
        if foreign.is_saved_model(start):
            raise FileFormatError("it is a saved model, and not a checkpoint. Open it with jit.load")
        if safetensors_file.is_safetensors(start):
            arrays = safetensors_file.from_bytes(file.read())
            return arrays if return_numpy else {key: _tensor_or_array(each, None) for key, each in arrays.items()}
        if safetensors:
            raise FileFormatError("it is not a safetensors file. Leave out safetensors=True")
        return _rebuilt(safe_pickle.load(file), return_numpy, keep_name_table)
    except (ValueError, TypeError, KeyError, AttributeError, IndexError) as error:
        cause = error if isinstance(error, FileFormatError) else f"its contents are damaged or malformed ({error!r})"
        raise FileFormatError(f"Cannot load {label}: {cause}.") from None


def _rebuilt(stored: Any, as_numpy: bool, keep_name_table: bool) -> object:
    """As in Paddle, bare arrays become tensors only if nothing in the file is marked as one."""
    names = None
    if isinstance(stored, dict):
        for key, split in stored.pop(_SPLIT_TABLE, {}).items():
            pieces = [stored.pop(piece) for piece in split["slices"]]
            stored[key] = np.concatenate(pieces).reshape(split["OriginShape"])
        if not keep_name_table:
            stored.pop(COMPANION_KEY, None)
        names = stored.get(_NAME_TABLE) if keep_name_table else stored.pop(_NAME_TABLE, None)
    has_marks = names is not None or any(
        containers.is_named_array(item) or type(item) is containers.Pair for item in containers.walk(stored)
    )

    def restored(item: Any, name: str | None = None) -> object:
        if type(item) is containers.Pair:
            return tuple(item)
        if containers.is_named_array(item):
            name, item = item
        elif type(item) in containers.KINDS:
            return containers.mapped(lambda _, each: restored(each), item)
        if as_numpy or not isinstance(item, np.ndarray) or (has_marks and name is None):
            return item
        return _tensor_or_array(item.view(dtypes.BFLOAT16) if item.dtype == np.uint16 else item, name)

    if names is None:
        return restored(stored)
    return containers.mapped(lambda key, item: restored(item, names.get(key)), stored)


def _tensor_or_array(array: np.ndarray, name: str | None) -> Tensor | np.ndarray:
    """An array of a dtype that no tensor has, such as a NumPy generator's uint32, stays as it is."""
    if array.dtype.name not in _TENSOR_DTYPES:
        return array
    tensor = Mode.eager.constant(host_array(array))
    tensor._name = name
    return tensor
