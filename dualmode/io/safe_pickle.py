"""Reading a pickle without running anything that it names."""

from __future__ import annotations

import collections
import datetime
import io
import pathlib
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

from dualmode.foundation.errors import FileFormatError
from dualmode.io import containers, pickle_scan


class _Dtype:
    """Stands in for `numpy.dtype`, whose own `__setstate__` lets a file forge object pointers."""

    def __init__(self, code: object, *flags: object) -> None:
        self.dtype = np.dtype(code) if isinstance(code, str) else np.dtype(object)
        if self.dtype.kind not in "biufcUS":
            raise FileFormatError(f"it holds an array of type {code!r}, and only numbers and text are read")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _from_buffer(data: bytes | str, dtype: _Dtype, shape: Sequence[int], order: str = "C") -> np.ndarray:
    raw = data.encode("latin1") if isinstance(data, str) else data
    array = np.frombuffer(raw, dtype.dtype).reshape(shape, order="F" if order == "F" else "C")
    return array.astype(dtype.dtype.newbyteorder("="), order="C")


class _Array:
    """An array under construction. `_finished` swaps it for the real one."""

    array: np.ndarray | None = None

    def __init__(self, *placeholder: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, is_fortran, data = state[-4:]
        self.array = _from_buffer(data, dtype, shape, "F" if is_fortran else "C")


def _encode(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise FileFormatError(f"it uses the encoding {encoding!r}, which no checkpoint needs")
    return text.encode("latin1")


def _raw_tensor(source: object, namespace: object) -> object:
    """Paddle pickles a raw tensor as `eval("data", {"data": array})`. That one form is matched, never evaluated."""
    if source != "data" or not isinstance(namespace, dict):
        raise FileFormatError("it asks to evaluate Python code, which loading never does")
    return namespace["data"]


def _scalar(array: _Array, index: object) -> object:
    return array.array.reshape(())[()]  # type: ignore[union-attr]


def _tuple(items: Iterable[object] = ()) -> tuple[object, ...]:
    is_pair = type(items) is list and len(items) == 2 and isinstance(items[0], str) and isinstance(items[1], _Array)
    return containers.Pair(items) if is_pair else tuple(items)


class _Namespace:
    """Stands in for a namespace of the kind `kind`, whose class a file could otherwise change."""

    kind: type


class _Builder:
    """What a file is handed for a name. It has no attribute that the file could set."""

    __slots__ = ("key",)
    key: tuple[str, str]

    def __call__(self, *arguments: object) -> object:
        return _BUILDERS[self.key](*arguments)

    def __setstate__(self, state: object) -> None:
        raise FileFormatError("it asks to change a class, which loading never does")


def _defaultdict(factory: _Builder | None = None) -> collections.defaultdict[object, object]:
    if factory is not None and factory.key not in _FACTORIES:
        raise FileFormatError(f"it holds a defaultdict of {'.'.join(factory.key)}")
    return collections.defaultdict(factory and _FACTORIES[factory.key])


def _by_name(*kinds: type) -> dict[tuple[str, str], type]:
    return {(kind.__module__.partition(".")[0], kind.__name__): kind for kind in kinds}


_FACTORIES = _by_name(bool, int, float, complex, str, tuple, list, dict, set, frozenset)
_FACTORIES |= _by_name(collections.OrderedDict, collections.Counter, collections.deque)
_FACTORIES |= {("builtins", "long"): int, ("builtins", "unicode"): str}  # their names in protocol 2
_NAMESPACES = _by_name(*containers.NAMESPACES)
_BUILDERS: dict[tuple[str, str], Callable[..., object]] = {
    **_FACTORIES,
    **_by_name(datetime.date, datetime.time, datetime.datetime, datetime.timedelta, datetime.timezone),
    **_by_name(pathlib.PurePosixPath, pathlib.PureWindowsPath),
    ("pathlib", "PosixPath"): pathlib.Path,
    ("pathlib", "WindowsPath"): pathlib.Path,
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _Dtype,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: _from_buffer(data, dtype, ())[()],
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("operator", "getitem"): _scalar,
    ("_codecs", "encode"): _encode,
    ("collections", "defaultdict"): _defaultdict,
    ("builtins", "eval"): _raw_tensor,
    ("builtins", "tuple"): _tuple,
    ("builtins", "bytes"): lambda: b"",
    ("builtins", "bytearray"): lambda data=b"": bytearray(memoryview(data)),
}
_MODULE_ALIASES = {"__builtin__": "builtins", "_operator": "operator", "pathlib._local": "pathlib"}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        key = _MODULE_ALIASES.get(module, module.replace("numpy._core", "numpy.core")), name
        if key in _NAMESPACES:  # pickle wants a class for these, so it gets one of its own
            return type(name, (_Namespace,), {"kind": _NAMESPACES[key]})
        if key not in _BUILDERS:
            raise FileFormatError(
                f"it refers to {module}.{name}. Loading builds only arrays and plain containers, and runs no code; "
                "save a state_dict, not the object itself"
            )
        builder = _Builder()
        builder.key = key
        return builder


def _finished(item: object, seen: dict[int, object]) -> Any:
    if id(item) not in seen:
        seen[id(item)] = _convert(item, seen)
    return seen[id(item)]


def _convert(item: object, seen: dict[int, object]) -> object:
    if isinstance(item, _Array):
        if item.array is None:
            raise FileFormatError("it holds an array with no contents")
        return item.array
    if isinstance(item, _Dtype):
        return item.dtype
    if isinstance(item, _Namespace):
        namespace = next(kind for kind in containers.NAMESPACES if kind is type(item).kind)()
        vars(namespace).update(_finished(vars(item), seen))
        return namespace
    if type(item) in containers.KINDS or type(item) is containers.Pair:
        return containers.mapped(lambda _, each: _finished(each, seen), item)
    if callable(item):
        raise FileFormatError("it holds a class or a function, and only data is read")
    return item


def load(file: BinaryIO) -> Any:
    try:
        file = file if file.seekable() else io.BytesIO(file.read())
        pickle_scan.scan(file)
        return _finished(_Unpickler(file, encoding="latin1").load(), {})
    except (FileFormatError, OSError):
        raise
    except EOFError:
        raise FileFormatError("it is empty or truncated") from None
    except Exception as error:  # a damaged pickle can fail in any way
        raise FileFormatError(f"it is truncated, damaged or not a checkpoint ({error})") from None
