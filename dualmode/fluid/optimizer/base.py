"""What sets a fluid optimizer apart from a modern one."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode import optimizer as modern
from dualmode.core import gradients
from dualmode.core.context import Mode, eagerly, state
from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.tensor import Tensor
from dualmode.fluid.clip import append_gradient_clip_ops
from dualmode.foundation import dtypes, names
from dualmode.optimizer.optimizer import Clip, Decay, Excluded, Pairs, Rate
from dualmode.optimizer.slots import working_dtype
from dualmode.static.building import current_recorder
from dualmode.static.program import Program
from dualmode.static.recorder import Recorder
from dualmode.static.scope import global_scope
from dualmode.static.variables import create_global_var

ParameterList = Iterable[Tensor] | None


class Optimizer(modern.Optimizer):
    """The base class. Without a `parameter_list`, `minimize` updates the parameters that the loss reaches."""

    def __init__(
        self,
        learning_rate: Rate,
        parameter_list: ParameterList = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        modern.Optimizer.__init__(
            self, learning_rate, [] if parameter_list is None else parameter_list, regularization, grad_clip, name
        )
        if parameter_list is None:
            self._parameter_list = None
        self._stepped: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self._applied_rate: Tensor | None = None
        self._rate_variables: weakref.WeakKeyDictionary[Recorder, Tensor] = weakref.WeakKeyDictionary()
        self._rate_dtype = dtypes.FLOAT32

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Any] | None = None,
        no_grad_set: Excluded = None,
        callbacks: Sequence[object] | None = None,
    ) -> Pairs:
        """The first half of `minimize`: the (parameter, gradient) pairs."""
        if in_dynamic_mode() and not parameter_list and self._parameter_list is None:
            parameter_list = sorted(gradients.reached_parameters(loss), key=lambda each: each.name)
        return super().backward(loss, startup_program, parameter_list, no_grad_set, callbacks)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Any] | None = None,
        no_grad_set: Excluded = None,
    ) -> tuple[list[Any], Pairs]:
        """In a Program, append the gradients of `loss` and the updates. In dygraph mode, step after `backward()`."""
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs

    def apply_optimize(self, loss: Tensor, startup_program: Program | None, params_grads: Pairs) -> list[Any]:
        """The second half of `minimize`."""
        return self._apply_optimize(loss, startup_program, params_grads)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        for parameter, _ in params_grads:
            self._stepped[id(parameter)] = parameter
            self._rate_dtype = max(self._rate_dtype, working_dtype(parameter))
        return super().apply_gradients(params_grads if self._grad_clip else append_gradient_clip_ops(params_grads))

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Reset the gradients of the listed parameters, and of those that have been updated."""
        for parameter in (*(self._parameter_list or ()), *self._stepped.values()):
            gradients.clear_gradient(parameter, set_to_zero)

    clear_grad = clear_gradients

    def _current_rate(self) -> Tensor | None:
        rate = super()._current_rate()
        if isinstance(self._learning_rate, float) and not in_dynamic_mode():
            rate = self._rate_variable()
        self._applied_rate = rate
        return rate

    def _rate_variable(self) -> Tensor:
        """In a Program a fixed rate is state, which users fetch, set and save by its name."""
        recorder = current_recorder("An optimizer")
        if recorder not in self._rate_variables:
            name = names.generate("learning_rate")
            self._rate_variables[recorder] = create_global_var([1], self._learning_rate, self._rate_dtype, name=name)
        return self._rate_variables[recorder]

    def _global_learning_rate(self, program: Program | None = None) -> Tensor:
        """The rate last applied, as a variable of shape [1]."""
        if program is not None and program._recorder in self._rate_variables:
            return self._rate_variables[program._recorder]
        if self._applied_rate is not None:
            return self._applied_rate
        if isinstance(self._learning_rate, Tensor):
            return self._learning_rate
        return state.mode.live(lambda: np.array([self.get_lr()], self._rate_dtype))

    def current_step_lr(self) -> float:
        """The rate last applied, or before any step the first one."""
        with eagerly():
            return self.get_lr() if self._applied_rate is None else float(self._applied_rate)

    def set_lr(self, value: float) -> None:
        """Change a fixed learning rate, in the global scope too."""
        super().set_lr(value)
        for variable in self._rate_variables.values():
            if held := global_scope().find_var(variable.name):
                held.get_tensor().set(np.array([self._learning_rate], variable._value.aval.dtype))
        if not self._rate_variables:
            self._applied_rate = None

    def state_dict(self) -> dict[str, Any]:
        """The slots and the schedule's position, which Paddle 1.8 reads from `global_step`."""
        saved = super().state_dict()
        if (step := getattr(self._learning_rate, "step_num", None)) is not None:
            saved["global_step"] = Mode.eager.constant(np.array([step], np.int32))
        return saved

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`, ours or Paddle 1.8's, which holds the schedule's step as `global_step`."""
        saved = dict(state_dict)
        if (step := saved.pop("global_step", None)) is not None and hasattr(self._learning_rate, "step_num"):
            saved.setdefault("LR_Scheduler", {"step_num": np.asarray(step).item()})
        super().set_state_dict(saved)

    set_state_dict = set_dict
