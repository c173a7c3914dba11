"""A tensor as a Python object: reading it, writing it and copying it."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dualmode.core import aliasing, placing
from dualmode.core.context import Mode, eagerly, state
from dualmode.core.operands import host_array
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import dtypes, legacy, names
from dualmode.foundation.annotations import NumpyDType, PlaceLike
from dualmode.ir.graph import Var
from dualmode.tensor.argument_types import TensorData
from dualmode.tensor.binding import bind, method
from dualmode.tensor.creation import to_tensor

__all__ = ["tolist"]


@method
def numpy(x: Tensor) -> np.ndarray:
    """A copy as a NumPy array. As in Paddle, bfloat16 comes as its bits, in uint16.

    Returns:
        A new array on the host. Reading it runs the deferred ops that the tensor waits for.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([1, 2], dtype="int32")
        >>> array = x.numpy()
        >>> array[0] = 7
        >>> array, x.tolist()
        (array([7, 2], dtype=int32), [1, 2])
    """
    array = np.array(state.mode.read(x))
    if legacy.is_on or state.keeps_all_gradients:
        array = legacy.convertible(array)
    return array.view(np.uint16) if array.dtype == dtypes.BFLOAT16 else array


def _numbers(x: Tensor) -> np.ndarray:
    array = state.mode.read(x)
    return array.astype(np.float32) if array.dtype == dtypes.BFLOAT16 else array


@method
def item(x: Tensor, *position: int) -> Any:
    """The only element, or the one at a flat or a full position, as a Python number.

    Args:
        *position: Nothing, one index into the flattened tensor, or one index for each axis.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.sum().item(), x.item(4), x.item(0, 2)
        (21, 5, 3)
    """
    array = _numbers(x)
    if not position and array.size != 1:
        raise ValueError(f"A tensor of shape {list(array.shape)} is not one number. Reduce it first, as with any().")
    return array.item(*position)


@method
def tolist(x: Tensor) -> Any:
    """The contents as nested lists.

    Args:
        x: The tensor to read.

    Returns:
        Lists of Python numbers, one level for each axis. A 0-d tensor gives a bare number.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.eye(2).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        >>> paddle.to_tensor(3).tolist()
        3
    """
    return _numbers(x).tolist()


@method
def get_value(x: Tensor, scope: object = None) -> Tensor:
    """The value that a Program's persistable variable has in a scope."""
    return wrap(state.mode.stored(x, scope)._value)


@method
def set_value(x: Tensor, value: TensorData, scope: object = None) -> None:
    """Replace the contents, unseen by autograd. Shape and dtype must match.

    Args:
        value: A tensor, an array or nested lists.
        scope: Where a Program's parameter is held. None is the global scope.

    Examples:
        >>> import dualmode as paddle
        >>> layer = paddle.nn.Linear(2, 1)
        >>> layer.weight.set_value([[1.0], [2.0]])
        >>> layer(paddle.to_tensor([3.0, 4.0])).tolist()
        [11.0]
    """
    if not isinstance(getattr(value, "_value", None), Var) and (held := state.mode.stored(x, scope)) is not x:
        with eagerly():
            return set_value(held, value)
    source = value if isinstance(value, Tensor) else state.mode.constant(host_array(value))
    own, given = x._value.aval, source._value.aval
    if own.dtype != given.dtype or (own.is_fixed and given.is_fixed and own is not given):
        raise ValueError(f"{x.name} is {own}, so set_value cannot give it a value that is {given}.")
    aliasing.store(x, source)


def _initialise(x: Tensor, value: TensorData = (), place: PlaceLike | None = None, **options: Any) -> None:
    name, persistable = options.pop("name", None), options.pop("persistable", False)
    options.pop("zero_copy", None)
    vars(x).update(vars(to_tensor(value, place=place, **options)))
    if isinstance(value, Tensor) and x._value.aval is value._value.aval and place is None:
        aliasing.share(x, value)
    x._name, x.persistable = name, persistable or x.persistable


def _attributes(x: Tensor) -> dict[str, Any]:
    storage = ("_value", "_edge", "_view", "_aliases", "_heir", "_layout")
    return {key: value for key, value in vars(x).items() if key not in storage}


def _with_attributes(value: object, kind: type[Tensor], attributes: dict[str, Any]) -> Tensor:
    tensor = wrap(value, kind=kind)
    vars(tensor).update(attributes)
    tensor.stop_gradient = attributes["_stop"]
    return tensor


def _deep_copy(x: Tensor, memo: dict[int, object]) -> Tensor:
    twin = _with_attributes(state.mode.current(x)._value, type(x), copy.deepcopy(_attributes(x), memo))
    suffix = names.generate("_deepcopy")  # Paddle counts the copies of all tensors together
    twin._name = x._name and x._name + suffix
    return twin


def _unpickle(array: np.ndarray, kind: type[Tensor], attributes: dict[str, Any]) -> Tensor:
    return _with_attributes(Mode.eager.constant(host_array(array))._value, kind, attributes)


def _as_array(x: Tensor, dtype: NumpyDType | None = None, copy: bool | None = None) -> np.ndarray:
    return numpy(x) if dtype is None else _numbers(x).astype(dtype)


def _format(x: Tensor, specification: str) -> str:
    is_number = specification or (not x._value.aval.shape and not isinstance(x._value, Var))
    return format(item(x), specification) if is_number else str(x)


bind("__init__", _initialise)
bind("__format__", _format)
bind("__array__", _as_array)
bind("__bool__", lambda x: bool(item(x)))
bind("__int__", lambda x: int(item(x)))
bind("__float__", lambda x: float(item(x)))
bind("__complex__", lambda x: complex(item(x)))
bind("__index__", lambda x: operator.index(item(x)))
bind("__deepcopy__", _deep_copy)
bind("__reduce__", lambda x: (_unpickle, (numpy(x), type(x), _attributes(x))))
bind("place", property(placing.place_of))


@method
def apply(x: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """`func(x)`, for a tensor that needs no gradient."""
    if not x.stop_gradient:
        raise RuntimeError("apply cannot take a tensor that needs a gradient. Detach it first.")
    return func(x)


@method
def apply_(x: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """`apply`, in place."""
    return aliasing.overwrite(x, apply(x, func))
