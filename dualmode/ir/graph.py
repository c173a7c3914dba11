"""The data structures: a Graph is a pure function, given as nodes in single-assignment form."""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, final

import numpy as np

from dualmode.foundation import dtypes, sizes
from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.sites import Site
from dualmode.ops.registry import Op

if TYPE_CHECKING:
    from dualmode.foundation.targets import Target

#: An op's attributes as hashable (name, value) pairs. A value may hold Vars, whose contents the host must know
#: before the kernel is traced, and Graphs, which are the op's blocks.
Attrs = tuple[tuple[str, Any], ...]


class Aval:
    """A shape and a dtype. Equal ones are the same object, which makes them cheap as cache keys."""

    __slots__ = ("__weakref__", "dtype", "inexact", "is_fixed", "public_dtype", "shape")
    _interned: weakref.WeakValueDictionary[Hashable, Aval] = weakref.WeakValueDictionary()  # noqa: RUF012

    shape: tuple[sizes.Size, ...]
    dtype: NumpyDType
    public_dtype: dtypes.DType
    inexact: bool
    is_fixed: bool

    def __new__(cls, shape: tuple[sizes.Size, ...], dtype: NumpyDType) -> Aval:
        aval = cls._interned.get((shape, dtype))
        if aval is None:
            aval = object.__new__(cls)
            aval.shape = tuple(size if sizes.is_unknown(size) else int(size) for size in shape)
            aval.dtype, aval.public_dtype = np.dtype(dtype), dtypes.public_dtype(dtype)
            aval.inexact = dtypes.is_inexact(aval.dtype)
            aval.is_fixed = all(type(size) is int for size in aval.shape)
            cls._interned[shape, dtype] = aval
        return aval

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"{self.dtype}{sizes.describe(self.shape)}"


class Reliance(enum.IntEnum):
    """How much of a Var's recorded shape Python read while capturing. That much is checked when the graph runs."""

    NONE = 0
    RANK = 1
    SHAPE = 2


class Var:
    """A graph input or a node's result. Its shape is a forecast: lowering infers the real one."""

    __slots__ = ("aval", "is_hint", "name", "reliance", "sizes")

    def __init__(self, aval: Aval, name: str = "", is_hint: bool = False) -> None:
        self.aval, self.name = aval, name
        #: Even the fixed sizes are only what the user expects, and may not be relied on.
        self.is_hint = is_hint
        self.reliance = Reliance.NONE
        #: The contents, as an object array of sizes, where they follow from shapes alone.
        self.sizes: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"{self.name}: {self.aval}"


@final
class Literal:
    """A Python number used as an operand, with the dtype that it takes there."""

    __slots__ = ("aval", "value")
    _avals = {each._numpy: Aval((), each._numpy) for each in dtypes.BY_NAME.values()}  # noqa: RUF012

    def __init__(self, value: complex, dtype: NumpyDType) -> None:
        self.value, self.aval = value, self._avals[dtype]

    @property
    def array(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.array(self.value).astype(self.aval.dtype)

    def __repr__(self) -> str:
        return repr(self.value)


Atom = Var | Literal


class Role(enum.Enum):
    FORWARD = "forward"
    BACKWARD = "backward"
    OPTIMIZE = "optimize"


@dataclasses.dataclass(eq=False)
class Node:
    op: Op
    inputs: tuple[Atom, ...]
    attrs: Attrs
    outputs: tuple[Var, ...]
    site: Site | None = None
    #: The attribute path of the layer that made the node.
    layer: str = ""
    role: Role = Role.FORWARD
    #: Where `device_guard` has put it. It is never saved.
    target: Target | None = None
    #: Nodes that share one are computed again for their gradients. It is never saved either.
    stretch: object = None

    @functools.cached_property
    def attr_vars(self) -> tuple[Var, ...]:
        return tuple(attr_leaves(self.attrs, Var))

    @functools.cached_property
    def blocks(self) -> tuple[Graph, ...]:
        return tuple(attr_leaves(self.attrs, Graph))

    @property
    def reads(self) -> list[Var]:
        return [atom for atom in self.inputs if isinstance(atom, Var)] + list(self.attr_vars)


class Graph:
    """Immutable once made, and compared by identity."""

    def __init__(self, inputs: Sequence[Var], nodes: Sequence[Node], outputs: Sequence[Atom]) -> None:
        self.inputs, self.nodes, self.outputs = tuple(inputs), tuple(nodes), tuple(outputs)

    def __deepcopy__(self, memo: dict[int, object]) -> Graph:
        return self

    def walk(self) -> Iterator[Node]:
        """Every node, those inside blocks included."""
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()

    @functools.cached_property
    def is_placed(self) -> bool:
        return any(node.target is not None for node in self.nodes)

    @functools.cached_property
    def has_sparse_gradients(self) -> bool:
        return any(node.op.sparse_gradient and dict(node.attrs).get("sparse") for node in self.walk())

    @functools.cached_property
    def reach(self) -> tuple[int, ...]:
        """For each output, a bit mask of the inputs to which its gradient may flow."""
        return self._reach(lambda op: op.reach)

    @functools.cached_property
    def sure_reach(self) -> tuple[int, ...]:
        """And of those to which it flows on every path."""
        return self._reach(lambda op: op.sure_reach or op.reach)

    def _reach(self, rule_of: Callable[[Op], Callable[..., Sequence[int]] | None]) -> tuple[int, ...]:
        masks: dict[Atom, int] = {var: 1 << position for position, var in enumerate(self.inputs)}
        for node in self.nodes:
            if not node.op.differentiable:
                continue
            incoming = [masks.get(atom, 0) for atom in node.inputs]
            own = rule(**dict(node.attrs)) if (rule := rule_of(node.op)) else None
            for index, var in enumerate(node.outputs[: len(node.outputs) - len(node.op.writes)]):
                if var.aval.inexact:
                    flowing = (mask for at, mask in enumerate(incoming) if own is None or own[index] >> at & 1)
                    masks[var] = functools.reduce(int.__or__, flowing, 0)
        return tuple(masks.get(atom, 0) for atom in self.outputs)


def attr_leaves(value: object, kind: type) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from attr_leaves(item, kind)
    elif isinstance(value, kind):
        yield value


def map_attrs(function: Callable[[Any], Any], value: object) -> Any:
    """Apply `function` to each leaf. Lists come back as tuples."""
    if isinstance(value, (tuple, list)):
        return tuple([map_attrs(function, item) for item in value])
    return function(value)


def as_attr(array: object) -> Any:
    """The contents of an array as plain data."""
    return map_attrs(lambda leaf: leaf, np.asarray(array).tolist())
