"""What a Paddle variable holds during translation, and the forms in which a translation can ask for it.

A variable holds a Tensor, a TensorList, a Python list of values, or a NumPy array if it is a small constant. Paddle 3
passes most attributes as such constants, and they must reach our ops as plain numbers again.
"""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from dualmode.core.context import state
from dualmode.core.frame import Frame
from dualmode.core.operands import sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.formats.tensor_records import DTYPE_NAMES
from dualmode.ir.graph import Aval


class Unsupported(NotImplementedError):
    """A use of an op that has no translation. The message completes "<op> with ..."."""


def aval_of(tensor: Tensor) -> Aval:
    """The forecast of a tensor's type. Unlike reading `shape`, this does not bind the model to it."""
    return state.mode.peek(tensor)._value.aval


def as_tensor(value: Any) -> Any:
    return state.mode.constant(value) if isinstance(value, np.ndarray) else value


def as_tensors(value: object) -> list[Tensor]:
    return [as_tensor(item) for item in (value if isinstance(value, list) else [value])]


def as_number(value: object) -> Any:
    if isinstance(value, Tensor):
        return value.reshape([]) if aval_of(value).ndim else value
    return value.item() if isinstance(value, np.ndarray) else value


def as_numbers(value: object) -> list[Any]:
    if isinstance(value, list):
        return [number for item in value for number in as_numbers(item)]
    if isinstance(value, Tensor):
        if not aval_of(value).is_fixed:
            raise Unsupported("a list of sizes whose length is known only at run time")
        return list(sizes_attr(value if aval_of(value).ndim < 2 else value.flatten()))
    return value.ravel().tolist() if isinstance(value, np.ndarray) else [value]


def as_fixed(value: object) -> Any:
    if not isinstance(value, Tensor):
        return as_number(value)
    assert isinstance(state.mode, Frame)
    if not state.mode.knows(value):
        raise Unsupported("an axis or a setting that is known only at run time")
    return state.mode.read(value).item()


def as_dtype(value: Any) -> str | None:
    if value == -1 or "undefined" in str(value).lower():
        return None
    if (name := DTYPE_NAMES.get(value, value)) not in DTYPE_NAMES.values():
        raise Unsupported(f"the dtype {value!r}")
    return name


Tensors = Annotated[list[Tensor], as_tensors]
#: A Python number, or a tensor without axes if it is known only at run time.
Number = Annotated[Any, as_number]
Numbers = Annotated[Any, as_numbers]
#: Like `int` and `float` parameters, these must be known while translating.
Ints = Annotated[Any, lambda value: [int(as_fixed(item)) for item in as_numbers(value)]]
Dtype = Annotated[Any, as_dtype]
