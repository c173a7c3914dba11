"""Element types: the public `dtype` objects, their NumPy twins, and the default float type."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from dualmode.foundation.annotations import NumpyDType


class DType:
    """An element type such as `float32`. There is one object for each.

    Wherever a dtype is asked for, its name or NumPy's type will do as well.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.to_tensor([1.7], paddle.float32).astype(paddle.int32).tolist()
        [1]
        >>> paddle.zeros([2], "int64").dtype is paddle.int64, paddle.int64.itemsize
        (True, 8)
    """

    def __init__(self, name: str) -> None:
        self._label = name
        self._numpy: NumpyDType = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)

    @property
    def name(self) -> str:
        return self._label.upper()

    @property
    def itemsize(self) -> int:
        return self._numpy.itemsize

    def __repr__(self) -> str:
        return f"paddle.{self._label}"

    def __reduce__(self) -> tuple[object, ...]:
        return public_dtype, (self._label,)


DTypeLike = DType | str | type | NumpyDType

_NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
BY_NAME = {name: DType(name) for name in _NAMES.split()}
C_NAMES = {
    "byte": "uint8",
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
_BY_NUMPY = {dtype._numpy: dtype for dtype in BY_NAME.values()}

BOOL, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = (
    BY_NAME[name]._numpy
    for name in ("bool", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128")
)
_FLOATS = frozenset((FLOAT16, BFLOAT16, FLOAT32, FLOAT64))

# Paddle spells bfloat16 as uint16, since NumPy has no such type.
_SPELLINGS: dict[object, NumpyDType] = {"uint16": BFLOAT16, np.dtype("uint16"): BFLOAT16}
for _name, _dtype in BY_NAME.items():
    _SPELLINGS.update({_name: _dtype._numpy, _dtype: _dtype._numpy, _dtype._numpy: _dtype._numpy})

_default_float = FLOAT32


def numpy_dtype(dtype: DTypeLike | None) -> NumpyDType:
    """The NumPy type for any spelling of a dtype; None gives the default float type."""
    if dtype is None:
        return _default_float
    try:
        return _SPELLINGS[dtype] if dtype in _SPELLINGS else _SPELLINGS[np.dtype(dtype)]  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError, SyntaxError):  # NumPy parses a string with commas as Python
        raise TypeError(f"{dtype!r} is not a supported dtype. Use one of: {', '.join(BY_NAME)}.") from None


def public_dtype(dtype: DTypeLike | None) -> DType:
    return _BY_NUMPY[numpy_dtype(dtype)]


def dtype_name(dtype: DTypeLike | None) -> str:
    """The plain name, such as "float32", which is how op attributes hold a dtype."""
    return public_dtype(dtype)._label


def is_floating(dtype: NumpyDType) -> bool:
    return dtype in _FLOATS


def is_inexact(dtype: NumpyDType) -> bool:
    """Whether values of this type can carry a gradient."""
    return dtype in _FLOATS or dtype.kind == "c"


def is_integer(dtype: NumpyDType) -> bool:
    return dtype.kind in "iu"


def get_default_dtype() -> str:
    """The name of the float type that new tensors and parameters take.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.get_default_dtype()
        'float32'
        >>> paddle.set_default_dtype("float64")
        >>> paddle.get_default_dtype(), paddle.ones([1]).dtype
        ('float64', paddle.float64)
        >>> paddle.set_default_dtype("float32")
    """
    return dtype_name(None)


def set_default_dtype(d: DTypeLike) -> None:
    """Choose the float type that new tensors and parameters take."""
    global _default_float
    chosen = numpy_dtype(d)
    if not is_floating(chosen):
        raise TypeError(f"The default dtype must be float16, bfloat16, float32 or float64, not {chosen}.")
    _default_float = chosen
