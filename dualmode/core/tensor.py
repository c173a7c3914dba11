"""The one Tensor class: a mutable handle over an immutable value."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dualmode.core.context import state
from dualmode.core.methods import TensorMethods
from dualmode.core.tape import Edge, Record
from dualmode.foundation.dtypes import DType
from dualmode.ir.graph import Attrs
from dualmode.ops.registry import Op

if TYPE_CHECKING:
    from dualmode.core.aliasing import View
    from dualmode.core.annotations import TensorLike
    from dualmode.core.value import Contents
    from dualmode.foundation.meshes import Layout

_temporary_names = itertools.count()
_new = object.__new__


class Tensor(TensorMethods):
    """An n-dimensional array with autograd. While a Program is being built, it is a variable of that Program.

    `to_tensor` is the usual way to make one. Most functions of tensors are also its methods.

    Args:
        value: A number, nested lists, an array, or a tensor whose storage it then shares.
        place: The device, by default the current one.
        **options: `dtype`, `stop_gradient`, `name` and `persistable`.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([1.0, 2.0, 3.0], stop_gradient=False)
        >>> isinstance(x, paddle.Tensor)
        True
        >>> (x * x).sum().backward()
        >>> x.grad.tolist()
        [2.0, 4.0, 6.0]
    """

    #: An eager Value, a graph's Var, or a Literal.
    _value: Any
    _edge: Edge | None
    _stop: bool
    _view: View | None = None
    #: Handles that share this one's storage through `detach`, by id, this one included.
    _aliases: weakref.WeakValueDictionary[int, Tensor] | None = None
    #: What its views share; see `View.heir`.
    _heir: list[Tensor] | None = None
    #: It was made to be the base of one view, and no user holds it.
    _is_unseen = False
    #: How it stays spread over a mesh, if that was asked for.
    _layout: Layout | None = None
    _name: str | None = None
    persistable = False

    # NumPy must leave `array * tensor` to us, or the gradient would be lost.
    __array_priority__ = 100

    @property
    def shape(self) -> list[Any]:
        """The size of each axis. An open size is symbolic while capturing, and shows as -1 in a Program.

        Examples:
            >>> import dualmode as paddle
            >>> paddle.zeros([2, 5]).shape
            [2, 5]
            >>> paddle.to_tensor(1.5).shape
            []
        """
        return state.mode.shape_of(self)

    @property
    def ndim(self) -> int:
        """The number of axes.

        Examples:
            >>> import dualmode as paddle
            >>> paddle.zeros([2, 5]).ndim, paddle.to_tensor(1.5).ndim
            (2, 0)
        """
        return state.mode.rank_of(self)

    @property
    def dtype(self) -> DType:
        """The element type. Compare it with an object such as `float32`, and not with a string.

        Examples:
            >>> import dualmode as paddle
            >>> paddle.to_tensor([1, 2]).dtype
            paddle.int64
            >>> paddle.to_tensor([0.5]).dtype == paddle.float32
            True
        """
        return self._value.aval.public_dtype

    @property
    def name(self) -> str:
        """What the tensor is called. One that has no name gets a numbered one when it is first asked.

        Examples:
            >>> import dualmode as paddle
            >>> x = paddle.ones([2])
            >>> x.name.startswith("generated_tensor_")
            True
            >>> x.name = "mask"
            >>> x.name
            'mask'
        """
        if self._name is None:
            self._name = getattr(self._value, "name", "") or f"generated_tensor_{next(_temporary_names)}"
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def stop_gradient(self) -> bool:
        """Whether gradients stop here.

        It is True for a new tensor, and False for a parameter and for what is computed from one.

        Examples:
            >>> import dualmode as paddle
            >>> x, w = paddle.to_tensor([3.0]), paddle.to_tensor([2.0])
            >>> w.stop_gradient = False
            >>> (x * w).backward()
            >>> x.grad, w.grad.tolist()
            (None, [3.0])
        """
        return self._stop

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        self._stop = bool(stop)
        if self._edge is None and not stop:
            self._edge = Edge()
        if self._edge is not None:
            self._edge.is_cut = self._stop
            if isinstance(self, Parameter):
                self._edge.parameter = weakref.ref(self)

    @property
    def is_leaf(self) -> bool:
        return self._edge is None or self._edge.record is None

    def __hash__(self) -> int:
        return id(self)


class Parameter(Tensor):
    """A tensor that a Layer owns and an optimizer updates."""

    persistable = True
    regularizer: Any = None
    need_clip = True
    do_model_average: bool | None = None
    is_distributed = False
    optimize_attr: dict[str, Any]
    #: As in Paddle 1.8, it gets a gradient, and optimizers leave it alone.
    _is_held = False
    #: Fills a parameter that was made under `LazyGuard`.
    _init_func: Callable[[Parameter], object] | None = None

    def __init__(self, data: TensorLike = (), requires_grad: bool = True) -> None:
        super().__init__(data)
        self.trainable, self.optimize_attr = requires_grad, {"learning_rate": 1.0}

    @classmethod
    def from_tensor(cls, tensor: Tensor, *, trainable: bool = True, name: str | None = None) -> Parameter:
        """A parameter with the tensor's value."""
        parameter = cls(tensor, trainable)
        if name is not None:
            parameter.name = name
        return parameter

    def initialize(self) -> None:
        """Give a parameter that was made under `LazyGuard` its first value."""
        if self._init_func is None:
            raise RuntimeError(f"{self.name} has its first value already: initialize() is for use after LazyGuard.")
        self._init_func(self)
        self._init_func = None

    @property
    def trainable(self) -> bool:
        return not (self._stop or self._is_held)

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient, self._is_held = not trainable, False


def wrap(value: object, edge: Edge | None = None, kind: type[Tensor] = Tensor) -> Tensor:
    tensor = _new(kind)
    tensor._value, tensor._edge, tensor._stop = value, edge, edge is None
    return tensor


def snapshot(tensor: Tensor) -> Tensor:
    """A new handle with the tensor's present value and history, which later writes to the tensor do not reach."""
    tensor = state.mode.current(tensor)
    copy = wrap(tensor._value, tensor._edge)
    copy._stop = tensor._stop
    return copy


def wrap_results(
    op: Op, attrs: Attrs, values: Sequence[Contents], edges: Sequence[Edge | None], results: Sequence[Contents]
) -> list[Tensor]:
    """Tensors for an op's results, linked on the tape to the `edges` of its inputs."""
    record = Record(op, attrs, values, edges)
    if len(results) == 1 and op.reach is None:
        return [wrap(results[0], Edge(record) if results[0].aval.inexact else None)]
    linked = [result.aval.inexact and index < len(results) - len(op.writes) for index, result in enumerate(results)]
    if op.reach is not None:
        present = sum(1 << position for position, edge in enumerate(edges) if edge is not None)
        linked = [link and bool(mask & present) for link, mask in zip(linked, op.reach(**dict(attrs)), strict=True)]
    return [wrap(result, Edge(record, index) if linked[index] else None) for index, result in enumerate(results)]
