"""Options for a parameter, and making one."""

from __future__ import annotations

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from dualmode.core import aliasing
from dualmode.core.context import state, using
from dualmode.core.tape import Edge
from dualmode.core.tensor import Parameter, Tensor, wrap
from dualmode.core.value import Value
from dualmode.foundation import dtypes, legacy, names
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.errors import NoValueError
from dualmode.ir.graph import Aval
from dualmode.nn.initializer import Assign, Constant, Initializer, XavierUniform, global_initializers

if TYPE_CHECKING:
    from dualmode.regularizer import WeightDecayRegularizer


class ParamAttr:
    """A parameter's name, initializer and treatment by optimizers. `learning_rate` multiplies the optimizer's.

    Args:
        name: By default, one is made from the layer's. In a Program, parameters of one name are one parameter.
        initializer: Wins over the layer's default and over `set_global_initializer`.
        learning_rate: A factor on the optimizer's rate.
        regularizer: An `L1Decay` or `L2Decay`, in place of the optimizer's.
        trainable: If false, optimizers leave the parameter alone.
        do_model_average: Whether fluid's `ModelAverage` includes it.
        need_clip: Whether the optimizer's `grad_clip` applies to it.

    Examples:
        >>> import dualmode as paddle
        >>> frozen = paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(3.0), trainable=False)
        >>> layer = paddle.nn.Linear(1, 2, weight_attr=frozen)
        >>> layer.weight.tolist(), layer.weight.trainable
        ([[3.0, 3.0]], False)
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: bool | None = True,
        need_clip: bool = True,
    ) -> None:
        self.name, self.initializer, self.learning_rate = name, initializer, learning_rate
        self.regularizer, self.trainable = regularizer, trainable
        self.do_model_average, self.need_clip = do_model_average, need_clip

    @staticmethod
    def _to_attr(arg: AttrLike | Sequence[AttrLike]) -> Any:
        """A ParamAttr from any short form: a name, an initializer, None or True. False stays, as "no parameter"."""
        if arg is False or isinstance(arg, ParamAttr):
            return arg
        if arg is None or arg is True:
            return ParamAttr()
        if isinstance(arg, (list, tuple)):
            return [ParamAttr._to_attr(each) for each in arg]
        if isinstance(arg, (str, Initializer)):
            return ParamAttr(name=arg) if isinstance(arg, str) else ParamAttr(initializer=arg)
        raise TypeError(f"Expected a ParamAttr, a name, an initializer or False, not a {type(arg).__name__}.")


#: A ParamAttr or a short form of one: a name, an initializer, None for the defaults, or False for no parameter.
AttrLike: TypeAlias = ParamAttr | str | Initializer | bool | None
#: An initializer, or a function that fills a tensor in place.
Fill: TypeAlias = Callable[[Tensor], object]


class WeightNormParamAttr(ParamAttr):
    """In a Program, makes a weight of a direction `<name>_v` and a length `<name>_g` for each slice along `dim`."""

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: bool | None = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip)
        self.dim = dim


class Untrained(ParamAttr):
    """For a layer's own state that Paddle lists among its parameters, such as running statistics."""

    def __init__(self, name: str | None = None, initializer: Initializer | None = None) -> None:
        super().__init__(name, initializer, trainable=False)


class LazyGuard(contextlib.ContextDecorator):
    """Parameters made inside have no values until their `initialize()` is called or a state dict is loaded."""

    _depth = 0

    def __enter__(self) -> None:
        LazyGuard._depth += 1

    def __exit__(self, *error: object) -> None:
        LazyGuard._depth -= 1


def _initialize(initializer: Fill, tensor: Tensor) -> None:
    with state.mode.setup(), state.mode.apart(), using(grad_enabled=False, autocast=None):
        if type(initializer).__module__ != Initializer.__module__:
            Constant()(tensor)  # a user's own code may read the tensor, or write only part of it
        initializer(tensor, None) if isinstance(initializer, Initializer) else initializer(tensor)


def create_state(
    name: str, shape: Sequence[int], dtype: DTypeLike | None, initializer: Fill, handle: Any = None
) -> Any:
    """A named tensor that outlives a run: made now in eager mode, and by the startup program in static mode."""
    sizes = tuple(int(size) for size in shape)
    if any(size < 0 for size in sizes):
        raise ValueError(f"{name} needs a known shape, not {list(sizes)}.")
    handle = wrap(None) if handle is None else handle
    handle._name, handle.persistable = name, True
    declared = state.mode.declare(handle, Aval(sizes, dtypes.numpy_dtype(dtype)))
    if LazyGuard._depth and isinstance(handle, Parameter) and isinstance(handle._value, Value):
        handle._value = Value(handle._value.aval)
        handle._value.fault = NoValueError(f"{name} was made under LazyGuard and has no value. Call its initialize().")
        handle._init_func = functools.partial(_initialize, initializer)
    elif declared is handle:
        _initialize(initializer, handle)
    return declared


def new_parameter(
    stem: str,
    shape: Sequence[int],
    dtype: DTypeLike | None,
    attr: AttrLike,
    is_bias: bool,
    default_initializer: Fill | None,
) -> Any:
    """A Parameter named `<stem>.w_<n>` or `<stem>.b_<n>` unless `attr` names it. None if `attr` is False."""
    attr = ParamAttr._to_attr(attr)
    if attr is False:
        return None
    starts_at_zero = is_bias or not dtypes.is_floating(dtypes.numpy_dtype(dtype))
    chosen = attr.initializer or global_initializers[bool(is_bias)] or default_initializer
    initializer = chosen or (Constant(0.0) if starts_at_zero else XavierUniform())
    name = attr.name or names.generate(f"{stem}.{'b' if is_bias else 'w'}")
    make = _normalised_weight if isinstance(attr, WeightNormParamAttr) else _parameter
    return make(name, shape, dtype, attr, initializer)


def _normalised_weight(
    name: str, shape: Sequence[int], dtype: DTypeLike | None, attr: WeightNormParamAttr, initializer: Fill
) -> Tensor:
    if not state.mode.reads_stop_gradient_late:
        raise RuntimeError("WeightNormParamAttr is for Programs. In eager mode, use nn.utils.weight_norm(layer).")
    if attr.dim is not None and not -len(shape) <= attr.dim < len(shape):
        raise ValueError(f"dim {attr.dim} is out of range for {name}, whose shape is {list(shape)}.")
    others = [axis for axis in range(len(shape)) if attr.dim is None or axis != attr.dim % len(shape)]

    def norm(v: Tensor) -> Tensor:
        return (v * v).sum(others, keepdim=True).sqrt() if others else v.abs()

    direction = _parameter(f"{name}_v", shape, dtype, attr, initializer)
    sizes = [1 if axis in others else size for axis, size in enumerate(shape)]
    length = _parameter(f"{name}_g", sizes, dtype, attr, lambda new: aliasing.store(new, norm(direction)))
    return direction * (length / norm(direction))


def _parameter(
    name: str, shape: Sequence[int], dtype: DTypeLike | None, attr: ParamAttr, initializer: Fill
) -> Parameter:
    parameter: Any = wrap(None, Edge(), Parameter)
    parameter.trainable, parameter.regularizer, parameter.need_clip = attr.trainable, attr.regularizer, attr.need_clip
    parameter.optimize_attr, parameter.do_model_average = {"learning_rate": attr.learning_rate}, attr.do_model_average
    if legacy.is_on and not attr.trainable and not isinstance(attr, Untrained):
        parameter.stop_gradient, parameter._is_held = state.mode.reads_stop_gradient_late, True
    if isinstance(initializer, Assign) and initializer._array.size != math.prod(shape):
        asked, shape = list(shape), initializer._array.shape
        warnings.warn(f"{name} takes the shape of Assign's values, {list(shape)}, and not {asked}.", stacklevel=4)
    return create_state(name, shape, dtype, initializer, parameter)


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike,
    name: str | None = None,
    attr: AttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Tensor:
    """A parameter outside any layer.

    Args:
        shape: Its sizes, all known.
        dtype: Its dtype.
        name: Its name if there is no `attr`. Otherwise the stem of one, unless `attr` names it.
        attr: A `ParamAttr`, a name or an initializer.
        is_bias: With no initializer, a bias starts as zeros and a weight by `XavierUniform`.
        default_initializer: Used unless `attr` or `set_global_initializer` gives one.

    Examples:
        >>> import dualmode as paddle
        >>> scale = paddle.create_parameter([2], "float32", default_initializer=paddle.nn.initializer.Constant(3.0))
        >>> (scale * scale).sum().backward()
        >>> scale.grad.tolist()
        [6.0, 6.0]
    """
    attr = ParamAttr(name=name) if attr is None else attr
    return new_parameter(name or names.generate("create_parameter"), shape, dtype, attr, is_bias, default_initializer)
