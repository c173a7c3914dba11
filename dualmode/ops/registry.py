"""What an op is: one pure function, and the facts about it that the rest of the framework reads.

A kernel's positional parameters are arrays and its keyword-only parameters are attributes. Attributes are plain
data: None, booleans, numbers, strings (a dtype is its name) and tuples of those. Names and attributes of ops are
written to saved models, so both are permanent.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import jax
import numpy as np
from jax.typing import ArrayLike

from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.sizes import Size
from dualmode.ops import loops

if TYPE_CHECKING:
    from dualmode.ir.graph import Node

Kernel = Callable[..., Any]
#: The shape and the dtype of each result. None is a size that depends on data.
ResultShapes = Sequence[tuple[Sequence[Size | None], DTypeLike]]
ShapeRule = Callable[..., ResultShapes]


class Shaped(Protocol):
    """An array, or what stands for one where only its shape and its dtype are known."""

    @property
    def shape(self) -> tuple[Size, ...]: ...

    @property
    def dtype(self) -> NumpyDType: ...


class Fault(NamedTuple):
    """What a check returns: which elements are `bad`, their integer `values`, and a message with `{value}` in it."""

    bad: ArrayLike
    values: ArrayLike
    message: str


class Operand(NamedTuple):
    """An input as the rules about rows see it. With `has_rows`, its first axis is the batch."""

    shape: tuple[Any, ...]
    has_rows: bool


@dataclasses.dataclass(eq=False)
class PaddedForm:
    """How an op that looks across rows works on inputs whose last rows are padding, and may hold anything.

    `kernel` and `check` take, before the op's own arguments, the number of real rows of each input, or None.
    """

    accepts: Callable[..., bool]
    kernel: Kernel
    check: Callable[..., Fault] | None = None
    #: The input whose padding the first result shares. Other results have none.
    rows_like: int | None = None
    #: The padded inputs have the same real rows, and so are cut to one length.
    is_aligned: bool = True
    #: By platform, as for an op.
    tuned: dict[str, Kernel] = dataclasses.field(default_factory=dict)

    def tunes(self, platform: str) -> Callable[[Kernel], Kernel]:
        return functools.partial(self.tuned.setdefault, platform)

    def kernel_for(self, platform: str | None) -> Kernel:
        return _form_for(self, platform)


@dataclasses.dataclass(eq=False, repr=False)
class Op:
    name: str
    kernel: Kernel
    #: False if no gradient ever flows through the op. Integer and boolean results never carry one anyway.
    differentiable: bool = True
    #: The kernel takes and returns NumPy arrays and runs between compiled segments. It needs a `shapes` rule.
    on_host: bool = False
    #: The kernel reads only the shapes of its inputs, so its result is known as soon as they are.
    reads_shapes_only: bool = False
    #: The result is a selection or rearrangement of the first input and shares its storage.
    is_view: bool = False
    #: And it has the same elements in the same order.
    only_reshapes: bool = False
    #: The kernel's first parameter is a fresh JAX key, or a NumPy Generator if `on_host`.
    random: bool = False
    #: Input positions that the op's last outputs replace, in order. Callers never see those outputs.
    writes: tuple[int, ...] = ()
    #: The boolean attribute that a test clone turns off.
    training_attr: str | None = None
    #: Under `auto_cast`, whether inputs are cast down ("low"), up ("full") or not at all ("kept").
    precision: Literal["low", "full", "kept"] | None = None
    #: Where a Program is converted to half precision, the inputs after the first stay in float32.
    has_wide_weights: bool = False
    #: The result's dtype is what the caller asked for, so mixed precision must leave it alone.
    sets_dtype: bool = False
    #: The result has the value of the one input.
    is_identity: bool = False
    #: Given an `Operand` for each input, and the attributes: has each result the batch's rows, and does row i depend
    #: on no other row of the batch, nor on their number? Results that replace state must not depend on the batch.
    rows_independent: Callable[..., bool] | None = None
    padded_form: PaddedForm | None = None
    #: The result's rows are never those of an input, even if they are as many.
    regroups_rows: bool = False
    #: The attribute that is, or starts with, the result's number of rows. If it is that number, None means the most.
    rows_attr: str | None = None
    #: The attribute that lists the processes with which the op communicates.
    ranks_attr: str | None = None
    #: The kernel is a user's code. It is traced as it would be by itself, and only ever run at the sizes of its trace.
    is_foreign: bool = False
    #: JAX's own rules for it ask whether a size equals a number, to which a symbol silently answers no.
    needs_real_sizes: bool = False
    #: Why no file can hold the op, if so.
    save_refusal: str | None = None
    #: The kernel's first parameter is the `Stage` being lowered, and it returns `(outputs, fault)`.
    staged: bool = False
    #: Each element of the results follows from that element of the broadcast inputs alone, whatever their shapes.
    is_elementwise: bool = False
    #: A compiler cannot merge it with arithmetic on either side, so `exact.sealed` is not needed.
    is_opaque: bool = False
    #: It is the one gradient op, whose attributes name the op that it differentiates.
    is_gradient: bool = False
    #: By platform, a faster kernel with the same parameters and results.
    tuned: dict[str, Kernel] = dataclasses.field(default_factory=dict)

    check: Callable[..., Fault] | None = None
    shapes: ShapeRule | None = None
    on_sizes: Kernel | None = None
    #: For when the attribute `sparse` is set: an op from the other inputs and the cotangent to the touched rows of
    #: the first input and their gradients.
    sparse_gradient: Op | None = None
    #: How the host runs an op that owns blocks when XLA cannot.
    drive: Callable[..., Any] | None = None
    #: Given a node and the positions of the results that are used, a node that computes little else.
    trim: Callable[..., Node] | None = None
    #: Given the attributes: for each output, a bit mask of the inputs that its gradient reaches. By default, all.
    reach: Callable[..., Sequence[int]] | None = None
    #: Likewise, those that it reaches whichever of its blocks run. By default, the same.
    sure_reach: Callable[..., Sequence[int]] | None = None

    def checks(self, rule: Callable[..., Fault]) -> Callable[..., Fault]:
        """Declare the values that the kernel cannot take. The rule has the kernel's parameters."""
        self.check = rule
        return rule

    def infers(self, rule: ShapeRule) -> ShapeRule:
        """Declare `[(shape, dtype), ...]` of the results, for when tracing the kernel cannot tell.

        The rule gets objects with `shape` and `dtype` in place of arrays. None is a size that depends on data.
        """
        self.shapes = _with_random_state(rule) if self.random else rule
        return rule

    def folds(self, rule: Kernel) -> Kernel:
        """Declare the op on short NumPy object arrays of sizes, so that arithmetic on shapes stays on the host."""
        self.on_sizes = rule
        return rule

    def tunes(self, *platforms: str) -> Callable[[Kernel], Kernel]:
        """Declare a form of the kernel for these platforms: JAX's names, or "numpy" for the interpreter."""

        def declare(kernel: Kernel) -> Kernel:
            self.tuned.update(dict.fromkeys(platforms, _drawing(self, kernel) if self.random else kernel))
            return kernel

        return declare

    def kernel_for(self, platform: str | None) -> Kernel:
        return _form_for(self, platform)

    @functools.cached_property
    def attributes(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.kernel).parameters
        return {name: each for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY}

    def __repr__(self) -> str:
        return f"<op {self.name}>"


OPS: dict[str, Op] = {}


def _form_for(owner: Op | PaddedForm, platform: str | None) -> Kernel:
    if platform is None:
        return owner.kernel
    importlib.import_module("dualmode.ops.tuned")  # a program that runs nothing need not load these
    return owner.tuned.get(platform, owner.kernel)


def register(name: str, **facts: Any) -> Callable[[Kernel], Op]:
    """Decorate a kernel to make it an op. `facts` are fields of `Op`."""

    def decorate(kernel: Kernel) -> Op:
        if name in OPS:
            raise ValueError(f"An op named {name!r} is registered already.")
        kernel = loops.with_jit(kernel) if facts.get("is_foreign") else kernel
        op = OPS[name] = Op(name, kernel, **facts)
        if op.is_elementwise:
            op.rows_independent = always
        if op.random:
            op.kernel, op.writes = _drawing(op, kernel), (*op.writes, -1)
        return op

    return decorate


def as_outputs(result: object) -> list[Any]:
    return list(result) if isinstance(result, (tuple, list)) else [result]


def _drawing(op: Op, kernel: Kernel) -> Kernel:
    """Give a random kernel the generator's `[seed, draws so far]` as its last input and last output."""

    @functools.wraps(kernel)
    def draw(*arguments: Any, **attrs: Any) -> list[Any]:
        *inputs, state = arguments
        source: Any
        if op.on_host:
            source = np.random.default_rng([int(word) % 2**64 for word in state])
        else:
            # jax.random.key would narrow the seed, with a warning, under a caller's jit with x64 off.
            words = (state[0] >> np.array([32, 0], np.int64)).astype(np.uint32)
            source = jax.random.fold_in(jax.random.wrap_key_data(words, impl="threefry2x32"), state[1])
        draws = int(op.training_attr is None or attrs[op.training_attr])
        return [*as_outputs(kernel(source, *inputs, **attrs)), state + np.array([0, draws], np.int64)]

    return draw


def _with_random_state(rule: ShapeRule) -> ShapeRule:
    return lambda *inputs, **attrs: [*rule(*inputs[:-1], **attrs), ((2,), np.int64)]


def always(*operands: Operand, **attrs: object) -> bool:
    """For `rows_independent` of an op that works element by element: broadcasting must keep the batch first."""
    rank = max(len(each.shape) for each in operands)
    return all(
        len(each.shape) == rank if each.has_rows else len(each.shape) < rank or each.shape[:1] == (1,)
        for each in operands
    )
