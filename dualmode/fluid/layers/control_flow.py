"""Branches and loops written as `with` blocks. What a block writes to variables from outside it is its result."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.core.blocks import BlockFrame, emit_cond, emit_while
from dualmode.core.context import state, using
from dualmode.core.dispatch import apply, random_state
from dualmode.core.frame import Frame
from dualmode.core.function import write_back
from dualmode.core.replay import replay
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.arrays import array_length, array_read, array_write, create_array, tensor_array_to_tensor
from dualmode.fluid.layers.elementwise import equal, greater_equal, greater_than, less_equal, less_than, not_equal
from dualmode.fluid.layers.results import at_least_1d, written
from dualmode.foundation import sizes
from dualmode.ir.row_independence import follow_rows
from dualmode.ops import ragged
from dualmode.static import variables
from dualmode.static.nn import control_flow as functional
from dualmode.static.nn.control_flow import case, switch_case, while_loop

__all__ = [
    "ConditionalBlock",
    "IfElse",
    "Print",
    "Switch",
    "While",
    "array_length",
    "array_read",
    "array_write",
    "case",
    "cond",
    "create_array",
    "equal",
    "greater_equal",
    "greater_than",
    "increment",
    "is_empty",
    "less_equal",
    "less_than",
    "merge_lod_tensor",
    "not_equal",
    "split_lod_tensor",
    "switch_case",
    "tensor_array_to_tensor",
    "while_loop",
]


def new_block(owner: str, repeats: bool = False) -> BlockFrame:
    if not isinstance(state.mode, Frame):
        raise RuntimeError(f"{owner} builds part of a Program. In dygraph mode, use Python's own if and while.")
    return BlockFrame(repeats)


def _require_mask(condition: object, owner: str) -> None:
    if not isinstance(condition, Tensor) or condition._value.aval.dtype != bool:
        raise TypeError(f"The condition of {owner} must be a boolean variable, as less_than gives.")


def cond(
    pred: Tensor,
    true_fn: Callable[[], object] | None = None,
    false_fn: Callable[[], object] | None = None,
    name: str | None = None,
) -> Any:
    """What `true_fn()` returns if `pred` holds, else what `false_fn()` does. Only the branch that is taken runs."""
    return functional.cond(pred, true_fn, false_fn)


def increment(x: Tensor, value: float = 1.0, in_place: bool = True) -> Tensor:
    """`x + value`, which overwrites `x` if `in_place`."""
    return written(x + (value if x._value.aval.inexact else int(value)), x if in_place else None)


def is_empty(x: Tensor, cond: Tensor | None = None) -> Tensor:
    """Whether `x` has no elements. The result overwrites `cond`, if given."""
    return written(at_least_1d(T.numel(x) == 0), cond)


def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """Print up to `summarize` elements of `input` in each of the first `first_n` runs."""
    shown = print_tensor_name, print_tensor_type, print_tensor_shape, True, print_tensor_lod
    return variables.Print(input, first_n, message, summarize, *shown, print_phase)


class While:
    """Runs its block for as long as `cond` holds. The block must overwrite `cond`, as `less_than(cond=)` does."""

    def __init__(self, cond: Tensor, is_test: bool = False, name: str | None = None) -> None:
        _require_mask(cond, "While")
        self.cond_var = cond

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        frame = new_block("While", repeats=True)
        with using(mode=frame):
            yield
        if frame.capture_key(self.cond_var) not in frame.written():
            raise ValueError(
                "The block of this While never changes its condition, so the loop could not end. "
                "Overwrite the condition in the block, as with less_than(i, limit, cond=condition)."
            )
        emit_while(self.cond_var, [], frame, self.cond_var, [])


class ConditionalBlock:
    """Runs its block if all `inputs` have elements, or with `is_scalar_condition` if the one input is true."""

    def __init__(self, inputs: Sequence[Tensor], is_scalar_condition: bool = False, name: str | None = None) -> None:
        self.inputs, self.is_scalar_condition = list(inputs), is_scalar_condition
        if is_scalar_condition:
            _require_mask(self.inputs[0] if len(self.inputs) == 1 else None, "a scalar ConditionalBlock")

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        frame = new_block("ConditionalBlock")
        with using(mode=frame):
            yield
        if self.is_scalar_condition:
            condition = self.inputs[0]
        elif _run_in_line(frame):
            return
        else:
            condition = T.stack([T.numel(each) > 0 for each in self.inputs]).all()
        emit_cond(condition, (frame, BlockFrame()), ([], []))


def _run_in_line(frame: BlockFrame) -> bool:
    """A block that only fills empty variables, row by row, leaves them without rows if it has none to work on.

    Such a block needs no condition, and without one its rows can be padded like any others.
    """
    handles = list(frame.written().values())
    filled = [each for each in handles if each is not random_state]
    if any(each.persistable or frame.outer.peek(each)._value.aval.shape != (0,) for each in filled):
        return False
    outputs, captures = frame.atoms(handles), list(frame.captures.values())
    graph = frame.graph([each.var for each in captures], outputs)
    rows = follow_rows(graph, [var for var in graph.inputs if any(map(sizes.is_unknown, var.aval.shape[:1]))])
    if rows.mixing or not rows.batched.issuperset(frame.atoms(filled)):
        return False
    write_back(handles, replay(graph, [each.handle for each in captures]))
    return True


class Switch:
    """Runs the block of the first `case` whose condition holds, or else that of `default`."""

    def __init__(self, name: str | None = None) -> None:
        self._is_inside = False
        self._none_so_far: Tensor | None = None

    def __enter__(self) -> Switch:
        self._is_inside = True
        return self

    def __exit__(self, *error: object) -> None:
        self._is_inside = False

    def case(self, condition: Tensor) -> contextlib.AbstractContextManager[None]:
        if not self._is_inside:
            raise ValueError("Switch.case belongs inside `with Switch() as switch`.")
        _require_mask(condition, "Switch.case")
        earlier = self._none_so_far
        self._none_so_far = ~condition if earlier is None else earlier & ~condition
        return ConditionalBlock([T.assign(condition) if earlier is None else earlier & condition], True).block()

    def default(self) -> contextlib.AbstractContextManager[None]:
        if self._none_so_far is None:
            raise ValueError("Switch.default needs at least one case before it.")
        return ConditionalBlock([self._none_so_far], True).block()


def _chosen_rows(x: Tensor, mask: Tensor, count: Tensor) -> Tensor:
    return apply(ragged.split_rows, x, mask, rows=count)


def _sides(mask: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The mask and its opposite, each with its number of rows."""
    return [(each, each.astype("int64").sum()) for each in (T.assign(mask), ~mask)]


def _require_level_0(level: int) -> None:
    if level:
        raise NotImplementedError("Rows are split and merged one by one, so `level` must be 0.")


def split_lod_tensor(input: Tensor, mask: Tensor, level: int = 0) -> tuple[Tensor, Tensor]:
    """The rows where the [N, 1] `mask` holds, and the others."""
    _require_level_0(level)
    _require_mask(mask, "split_lod_tensor")
    first, second = (_chosen_rows(input, *side) for side in _sides(mask))
    return first, second


def merge_lod_tensor(in_true: Tensor, in_false: Tensor, x: Tensor, mask: Tensor, level: int = 0) -> Tensor:
    """Rows from both branches, back in the order from which `mask` split them."""
    _require_level_0(level)
    return apply(ragged.interleave_rows, in_true, in_false, mask)


class IfElse:
    """Sends each row of the batch through one of two blocks, as the [N, 1] `cond` says. A block sees only its rows."""

    def __init__(self, cond: Tensor, name: str | None = None) -> None:
        _require_mask(cond, "IfElse")
        self.cond, self._sides = cond, _sides(cond)
        self._outputs: tuple[list[Tensor], list[Tensor]] = [], []
        self._side: int | None = None

    @contextlib.contextmanager
    def _block(self, side: int) -> Iterator[None]:
        if self._side is not None:
            raise ValueError("The blocks of one IfElse cannot be nested.")
        self._side = side
        try:
            yield
        finally:
            self._side = None
        if not self._outputs[side]:
            raise ValueError("A block of IfElse must call output().")

    def true_block(self) -> contextlib.AbstractContextManager[None]:
        return self._block(0)

    def false_block(self) -> contextlib.AbstractContextManager[None]:
        return self._block(1)

    def _current(self, method: str) -> int:
        if self._side is None:
            raise ValueError(f"IfElse.{method} belongs inside true_block() or false_block().")
        return self._side

    def input(self, x: Tensor) -> Tensor:
        """This block's rows of `x`."""
        return _chosen_rows(x, *self._sides[self._current("input")])

    def output(self, *outs: Tensor) -> None:
        """Add results, which have a row for each of this block's rows."""
        self._outputs[self._current("output")].extend(map(T.assign, outs))

    def __call__(self) -> list[Tensor]:
        """The results in the rows' first order. If only one block was written, they have its rows alone."""
        if_true, if_false = self._outputs
        if self._side is not None or not (if_true or if_false):
            raise ValueError("Call an IfElse after its blocks, at least one of which gives an output.")
        if not (if_true and if_false):
            return list(if_true or if_false)
        if len(if_true) != len(if_false):
            raise ValueError(f"One block of this IfElse has {len(if_true)} outputs and the other {len(if_false)}.")
        return [apply(ragged.interleave_rows, *pair, self._sides[0][0]) for pair in zip(if_true, if_false, strict=True)]
