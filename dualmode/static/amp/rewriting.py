"""Half precision, as a rewrite of a Program."""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Collection, Iterable, Iterator

from dualmode.amp.casting import Policy, half_dtype, op_names, require_disjoint
from dualmode.core.context import eagerly, state, using
from dualmode.core.operands import cast_to, dtype_of
from dualmode.core.replay import replay_node
from dualmode.core.tensor import Parameter, Tensor
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import FLOAT32, DTypeLike
from dualmode.ir.graph import Aval, Literal, Node, Role, Var
from dualmode.static import cloning
from dualmode.static.program import Program
from dualmode.static.recorder import Recorder, StateVar
from dualmode.static.scope import Scope, global_scope

__all__ = ["AutoMixedPrecisionLists", "CustomOpLists", "cast_model_to_fp16", "cast_parameters_to_fp16", "fp16_guard"]

#: The names of the results that were recorded under `fp16_guard`.
_guarded: weakref.WeakKeyDictionary[Recorder, set[str]] = weakref.WeakKeyDictionary()


class AutoMixedPrecisionLists:
    """Ops in the black list stay in float32, as do those that read or give a variable in `custom_black_varnames`.

    Ops in the white list compute in half precision even where they would accumulate in float32.
    """

    def __init__(
        self,
        custom_white_list: Iterable[str] | None = None,
        custom_black_list: Iterable[str] | None = None,
        custom_black_varnames: Iterable[str] | None = None,
        dtype: str = "float16",
    ) -> None:
        self.white_list, self.black_list = set(custom_white_list or ()), set(custom_black_list or ())
        self.black_varnames, self.amp_dtype = set(custom_black_varnames or ()), dtype
        require_disjoint(self.white_list, self.black_list)


CustomOpLists = AutoMixedPrecisionLists


@contextlib.contextmanager
def fp16_guard() -> Iterator[None]:
    """Mark the block's ops as those that `cast_model_to_fp16` converts. Outside a Program it does nothing."""
    recorder = state.mode
    if not isinstance(recorder, Recorder):
        yield
        return
    start = len(recorder.nodes)
    yield
    _guarded.setdefault(recorder, set()).update(var.name for node in recorder.nodes[start:] for var in node.outputs)


def _policy(lists: AutoMixedPrecisionLists, level: str, dtype: DTypeLike) -> Policy:
    return Policy(level, half_dtype(dtype, "dest_type"), op_names(lists.white_list), op_names(lists.black_list), True)


def _stays_as_recorded(node: Node, kept_names: Collection[str]) -> bool:
    return bool(node.op.staged or node.op.on_host) or any(
        var.name in kept_names for var in (*node.reads, *node.outputs)
    )


def _require_forward_only(program: Program, advice: str) -> None:
    if any(node.role is Role.BACKWARD for node in program._recorder.nodes):
        raise RuntimeError(f"This Program has its gradients already. {advice}")


@dataclasses.dataclass
class _Conversion:
    """Stores weights and results in the policy's dtype. The ops that it keeps wide cast up and back."""

    policy: Policy
    kept_names: Collection[str]
    schedules: set[Var]
    #: None if the whole Program is converted.
    guarded: Collection[str] | None

    def converts(self, node: Node) -> bool:
        if node.op.name in self.policy.raised or node.op.reads_shapes_only or _stays_as_recorded(node, self.kept_names):
            return False
        is_guarded = self.guarded is None or any(var.name in self.guarded for var in node.outputs)
        return is_guarded and self.schedules.isdisjoint(node.outputs)

    def lowered_inputs(self, node: Node) -> list[Var | Literal]:
        """Normalizations take their scales and statistics in float32, whatever the precision of the data."""
        return list(node.inputs[:1] if node.op.has_wide_weights else node.inputs)

    def replay(self, node: Node, values: dict[Var, Tensor]) -> None:
        converts, low = self.converts(node), self.policy.dtype
        lowered = self.lowered_inputs(node) if converts and not self.policy.keeps_wide(node.op) else []
        local = {var: values[var] for var in node.reads}
        inputs = []
        for atom in node.inputs:
            wanted = low if atom in lowered and atom.aval.dtype == FLOAT32 else atom.aval.dtype
            if isinstance(atom, Literal):
                atom = Literal(atom.value, wanted)
            elif not node.op.reads_shapes_only:
                local[atom] = cast_to(values[atom], wanted)
            inputs.append(atom)
        replay_node(dataclasses.replace(node, inputs=tuple(inputs)), local)
        count = len(node.outputs) - len(node.op.writes)
        for index, var in enumerate(node.outputs):
            narrows = converts and index < count and dtype_of(local[var]) == FLOAT32 and self.is_data(node)
            values[var] = cast_to(local[var], low) if narrows else local[var]

    @staticmethod
    def is_data(node: Node) -> bool:
        """False for a cast to float32, which is meant, and for what has no float operand, such as a constant."""
        return not node.op.sets_dtype and any(isinstance(atom, Var) and atom.aval.inexact for atom in node.inputs)


def _schedules(recorder: Recorder) -> set[Var]:
    """What follows from a step counter, such as a learning rate, which half precision would ruin."""
    derived: set[Var] = set()
    data = {
        *recorder.feeds.values(),
        *(each.var for each in recorder.captures.values() if isinstance(each.handle, Parameter)),
    }
    for node in recorder.nodes:
        if not data.isdisjoint(node.reads):
            data.update(node.outputs)
        elif node.role is Role.OPTIMIZE or not derived.isdisjoint(node.reads):
            derived.update(node.outputs)
    return derived


def cast_model_to_fp16(
    program: Program,
    amp_lists: AutoMixedPrecisionLists | None = None,
    use_fp16_guard: bool = True,
    dest_type: DTypeLike = "float16",
) -> set[str]:
    """Make the Program's weights and results float16, and return the weights' names. Call it before `minimize`.

    With `use_fp16_guard`, a Program that has an `fp16_guard` is converted only inside it. Feeds keep their dtypes.
    """
    recorder, lists = program._recorder, amp_lists or AutoMixedPrecisionLists()
    policy = _policy(lists, "O2", dest_type)
    low = policy.dtype
    _require_forward_only(program, "Call cast_model_to_fp16 before minimize.")
    guarded = {name for each in (recorder, *recorder.originals) for name in _guarded.get(each, ())}
    conversion = _Conversion(
        policy, lists.black_varnames, _schedules(recorder), guarded if use_fp16_guard and guarded else None
    )
    read_low = {
        atom for node in recorder.nodes if conversion.converts(node) for atom in conversion.lowered_inputs(node)
    }
    weights = [
        capture.handle
        for capture in recorder.captures.values()
        if isinstance(capture.handle, Parameter) and isinstance(capture.handle._value, StateVar)
        if capture.var in read_low and capture.var.aval.dtype in (FLOAT32, low) and not capture.is_written
    ]
    before = [weight._value for weight in weights]
    try:
        for weight in weights:
            weight._value = StateVar(Aval(weight._value.aval.shape, low), weight._value.name)
        cloning.rewrite(recorder, conversion.replay)
    except BaseException:
        for weight, value in zip(weights, before, strict=True):
            weight._value = value
        raise
    return {weight.name for weight in weights}


def cast_parameters_to_fp16(
    place: PlaceLike | None,
    program: Program,
    scope: Scope | None = None,
    to_fp16_var_names: Collection[str] | None = None,
    dest_type: DTypeLike = "float16",
) -> None:
    """After the startup program, convert the values of the weights that `cast_model_to_fp16` made float16."""
    scope, low = scope or global_scope(), half_dtype(dest_type, "dest_type")
    for weight in program.all_parameters():
        if dtype_of(weight) == low and (to_fp16_var_names is None or weight.name in to_fp16_var_names):
            with eagerly():
                held = scope._require(weight.name)
                state.mode.commit([held], [cast_to(held, low)])


def cast_ops(program: Program, lists: AutoMixedPrecisionLists, level: str, dtype: DTypeLike) -> None:
    """Give the Program the casts that `auto_cast` would make. Its weights stay as they are."""
    _require_forward_only(program, "Let the decorated optimizer append the first.")
    policy = _policy(lists, level, dtype)

    def replay(node: Node, values: dict[Var, Tensor]) -> None:
        if _stays_as_recorded(node, lists.black_varnames):
            local = {var: cast_to(values[var], var.aval.dtype) for var in node.reads}
            replay_node(node, local)
            values.update({var: local[var] for var in node.outputs})
        else:
            with using(autocast=policy):
                replay_node(node, values)

    cloning.rewrite(program._recorder, replay)
