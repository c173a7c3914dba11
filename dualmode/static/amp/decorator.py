"""An optimizer that casts its Program, scales the loss, and skips the steps that overflow."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.amp.casting import checked_settings
from dualmode.amp.grad_scaler import all_finite
from dualmode.core.context import state
from dualmode.core.operands import cast_to
from dualmode.core.sparse import map_entries
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import names
from dualmode.foundation.annotations import PlaceLike
from dualmode.optimizer.optimizer import Excluded, Pairs, updating
from dualmode.optimizer.slots import working_dtype
from dualmode.static.amp import rewriting
from dualmode.static.amp.rewriting import AutoMixedPrecisionLists
from dualmode.static.building import current_recorder
from dualmode.static.program import Program
from dualmode.static.recorder import Update
from dualmode.static.scope import Scope
from dualmode.static.variables import create_global_var


@dataclasses.dataclass
class _Scaling:
    start: float
    steps_to_grow: int
    overflows_to_shrink: int
    growth: float
    shrinkage: float
    is_dynamic: bool


@dataclasses.dataclass
class OptimizerWithMixedPrecision:
    """What `decorate` returns."""

    _optimizer: Any
    _lists: AutoMixedPrecisionLists
    _level: str
    _dtype: str
    _uses_guard: bool
    _scaling: _Scaling

    def __post_init__(self) -> None:
        self._program: Program | None = None
        self._scale: Tensor | None = None
        self._scaled_loss: Tensor | None = None

    def get_loss_scaling(self) -> Tensor:
        """The variable that holds the scale."""
        if self._scale is None:
            raise RuntimeError("There is no loss scale yet. Call minimize first.")
        return self._scale

    def get_scaled_loss(self) -> Tensor | None:
        """The loss times the scale."""
        return self._scaled_loss

    def _cast(self, program: Program) -> None:
        if self._level == "O2":
            rewriting.cast_model_to_fp16(program, self._lists, self._uses_guard, self._dtype)
        elif self._level != "O0":
            rewriting.cast_ops(program, self._lists, self._level, self._dtype)

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Tensor | str] | None = None,
        no_grad_set: Excluded = None,
        callbacks: Sequence[object] | None = None,
    ) -> Pairs:
        """Cast the Program, and append the gradients of the scaled loss."""
        with state.mode.building(loss, startup_program):
            self._program = Program._holding(current_recorder("static.amp.decorate"))
            self._cast(self._program)
            self._scale = create_global_var([1], self._scaling.start, "float32", name=names.generate("loss_scaling"))
            self._scaled_loss = cast_to(loss, working_dtype(loss)) * self._scale.reshape([])
            return self._optimizer.backward(self._scaled_loss, startup_program, parameter_list, no_grad_set, callbacks)

    def apply_gradients(self, params_grads: Pairs) -> list[Update]:
        """Unscale the gradients and append the updates. With a dynamic scale, an overflow leaves all as it was."""
        with updating():
            factor = 1 / self.get_loss_scaling().reshape([])
            pairs = [
                (parameter, map_entries(lambda x: cast_to(x, working_dtype(x)) * factor, gradient))
                for parameter, gradient in params_grads
                if gradient is not None
            ]
        updates = self._optimizer.apply_gradients(pairs)
        if self._scaling.is_dynamic and pairs:
            with updating():
                is_finite = all_finite(gradient for _, gradient in pairs)
                for update in updates:
                    _undo_unless(is_finite, update)
                updates = [*updates, *self._adjust_scale(is_finite)]
        return updates

    def _adjust_scale(self, is_finite: Tensor) -> list[Update]:
        rule, scale = self._scaling, self.get_loss_scaling()
        counts = [create_global_var([1], 0, "int32", name=names.generate(f"num_{x}_steps")) for x in ("good", "bad")]
        good, bad = T.where(is_finite, counts[0] + 1, 0), T.where(is_finite, 0, counts[1] + 1)
        grows, shrinks, grown = good >= rule.steps_to_grow, bad >= rule.overflows_to_shrink, scale * rule.growth
        new = T.where(shrinks, (scale * rule.shrinkage).clip(1), T.where(grows & grown.isfinite(), grown, scale))
        return state.mode.commit_update([scale, *counts], [new, T.where(grows, 0, good), T.where(shrinks, 0, bad)])

    def apply_optimize(self, loss: Tensor, startup_program: Program | None, params_grads: Pairs) -> list[Update]:
        """The second half of `minimize`."""
        with state.mode.building(loss, startup_program):
            return self.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Tensor | str] | None = None,
        no_grad_set: Excluded = None,
    ) -> tuple[list[Update], Pairs]:
        """Append the casts, gradients and updates. The gradients that it returns are the scaled ones."""
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs

    def amp_init(
        self,
        place: PlaceLike | None,
        scope: Scope | None = None,
        test_program: Program | None = None,
        use_fp16_test: bool = False,
    ) -> None:
        """After the startup program: at level O2 convert the weights, and cast `test_program` to match."""
        if self._program is None:
            raise RuntimeError("Call minimize before amp_init.")
        if self._level == "O2":
            rewriting.cast_parameters_to_fp16(place, self._program, scope, None, self._dtype)
        if test_program is not None and (use_fp16_test or self._level == "O2"):
            self._cast(test_program)


def _undo_unless(is_finite: Tensor, update: Update) -> None:
    for capture in list(current_recorder("static.amp.decorate").captures.values()):
        if (old := update.replaced.get(capture.local._value)) is not None:
            state.mode.commit([capture.handle], [T.where(is_finite, capture.local, wrap(old))])
            update.replaced[capture.local._value] = old


def _by_switches(
    optimizer: Any,
    amp_lists: AutoMixedPrecisionLists | None = None,
    init_loss_scaling: float = 2**15,
    incr_every_n_steps: int = 1000,
    decr_every_n_nan_or_inf: int = 2,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.8,
    use_dynamic_loss_scaling: bool = True,
    use_pure_fp16: bool = False,
    use_fp16_guard: bool | None = None,
    use_bf16: bool = False,
    use_promote: bool = False,
) -> OptimizerWithMixedPrecision:
    pace = incr_every_n_steps, decr_every_n_nan_or_inf, incr_ratio, decr_ratio
    return OptimizerWithMixedPrecision(
        optimizer,
        amp_lists or AutoMixedPrecisionLists(),
        "O2" if use_pure_fp16 else "O1",
        "bfloat16" if use_bf16 else "float16",
        use_fp16_guard is not False,
        _Scaling(1.0, *pace, False) if use_bf16 else _Scaling(init_loss_scaling, *pace, use_dynamic_loss_scaling),
    )


def _by_level(
    optimizer: Any,
    amp_lists: AutoMixedPrecisionLists | None = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    master_grad: bool = False,
    init_loss_scaling: float = 2**16,
    incr_every_n_steps: int = 2000,
    decr_every_n_nan_or_inf: int = 1,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.5,
    use_dynamic_loss_scaling: bool | None = None,
    use_amp_guard: bool = False,
    use_promote: bool = False,
) -> OptimizerWithMixedPrecision:
    level, low = checked_settings(level, dtype)
    if optimizer is not None:
        optimizer._multi_precision = master_weight is not False
    pace = incr_every_n_steps, decr_every_n_nan_or_inf, incr_ratio, decr_ratio
    scaling = _Scaling(init_loss_scaling, *pace, use_dynamic_loss_scaling is not False)
    if low.name == "bfloat16":  # it has the range of float32
        scaling = _Scaling(1.0, *pace, False)
    lists = amp_lists or AutoMixedPrecisionLists()
    return OptimizerWithMixedPrecision(optimizer, lists, level, low.name, use_amp_guard, scaling)


def decorate(
    optimizer: Any, amp_lists: AutoMixedPrecisionLists | None = None, *args: Any, **kwargs: Any
) -> OptimizerWithMixedPrecision:
    """An optimizer whose `minimize` trains the Program in mixed precision, with a scaled loss.

    It takes both of Paddle's forms: `init_loss_scaling`, `use_pure_fp16` and so on, or `level`, `dtype` and so on.
    Gradients are always unscaled in float32, and operands of two precisions meet in float32 below level O2.
    """
    by_level = {"level", "dtype", "master_weight", "master_grad", "use_amp_guard"}
    has_level = not by_level.isdisjoint(kwargs) or (bool(args) and isinstance(args[0], str))
    return (_by_level if has_level else _by_switches)(optimizer, amp_lists, *args, **kwargs)
