"""What all optimizers share: groups, the rate, clipping, decay and the step itself."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from dualmode.core import gradients
from dualmode.core.context import Mode, state, using
from dualmode.core.dispatch import apply, apply_many
from dualmode.core.operands import cast_to, dtype_of, number_attr
from dualmode.core.sparse import SparseGradient, is_sparse, merged
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import NumpyDType
from dualmode.ir.graph import Role
from dualmode.ops import arithmetic, sparse_rows
from dualmode.ops.registry import Op
from dualmode.optimizer.lr import LRScheduler
from dualmode.optimizer.slots import Slots, Starts, working_dtype
from dualmode.regularizer import L2Decay, WeightDecayRegularizer

if TYPE_CHECKING:
    from dualmode.static.program import Program

__all__ = ["Optimizer"]

Pairs = Sequence[tuple[Tensor, Tensor]]
Group = Mapping[str, Any]
Rate = float | LRScheduler | Tensor
Parameters = Iterable[Tensor] | Iterable[dict[str, Any]] | None
Decay = float | WeightDecayRegularizer | None
#: A rule such as `nn.ClipGradByGlobalNorm`.
Clip = Callable[[Pairs], Pairs] | None
#: The variables that get no gradient, or their names.
Excluded = Collection[Tensor | str] | None
_Coefficient = TypeVar("_Coefficient", bound=float | Tensor)


def fraction(name: str, value: _Coefficient) -> _Coefficient:
    """A coefficient of a running mean, checked."""
    if not isinstance(value, Tensor) and not 0 <= value < 1:
        raise ValueError(f"{name} must be in [0, 1), not {value}.")
    return value


def updating() -> contextlib.AbstractContextManager[None]:
    """The ops of the block belong to the optimizer: they have no gradients and no automatic casts."""
    return using(grad_enabled=False, autocast=None, role=Role.OPTIMIZE)


def _as_regularizer(decay: Decay) -> WeightDecayRegularizer | None:
    if decay is None or callable(decay):
        return decay
    return L2Decay(decay)


@dataclasses.dataclass
class _PendingStep:
    """What a step has worked out so far. To Paddle's hooks it is the block, and that block's program."""

    base_rate: Callable[[NumpyDType], Tensor]
    handles: list[Tensor] = dataclasses.field(default_factory=list)
    values: list[Tensor] = dataclasses.field(default_factory=list)

    @property
    def program(self) -> _PendingStep:
        return self

    def _optimized_guard(self, param_and_grads: Sequence[Tensor]) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()  # the whole step already has the optimizer's role


class Optimizer:
    """The base class. `parameters` may be a list of groups: dicts of "params" and the options that differ for them.

    A group's "learning_rate" multiplies the optimizer's, and each group is clipped by itself.
    """

    #: A subclass gives its update op, and names the options that are attributes of it. It holds each as `_<name>`.
    _op: ClassVar[Op]
    _options: ClassVar[tuple[str, ...]] = ()
    _multi_precision = False
    #: While a GradScaler steps: whether the update is to change nothing.
    _skips: Tensor | None = None

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        if isinstance(parameters, (Tensor, Mapping)):
            raise TypeError("`parameters` must be a list of tensors, such as layer.parameters(), or a list of groups.")
        if parameters is None and state.mode is Mode.eager:
            raise ValueError("In eager mode an optimizer needs `parameters`, such as layer.parameters().")
        if not isinstance(learning_rate, (numbers.Real, LRScheduler, Tensor)):
            raise TypeError(f"learning_rate must be a number or a scheduler, not a {type(learning_rate).__name__}.")
        if grad_clip is not None and not callable(grad_clip):
            raise TypeError(f"grad_clip must be an object such as nn.ClipGradByGlobalNorm(1.0), not {grad_clip!r}.")
        self._learning_rate: Any = float(learning_rate) if isinstance(learning_rate, numbers.Real) else learning_rate
        self.regularization, self._grad_clip, self._name = _as_regularizer(weight_decay), grad_clip, name
        self._slots = Slots()
        self._params_name: set[str] = set()  # where subclasses of Paddle's AdamW note what they have decayed
        self._parameter_list: list[Any] | None = None if parameters is None else []
        self._param_groups: list[Any] = []
        self._group_of: dict[int, Group] = {}
        given: list[Any] = list(parameters or ())
        if given and isinstance(given[0], Mapping):
            for group in given:
                self._add_param_group(group)
        elif parameters is not None:
            self._parameter_list = self._param_groups = list(dict.fromkeys(given))

    def _add_param_group(self, param_group: Group) -> None:
        members = param_group["params"]
        group = {**param_group, "params": [members] if isinstance(members, Tensor) else list(dict.fromkeys(members))}
        known = set(map(id, self._parameter_list or ()))
        for parameter in group["params"]:
            if id(parameter) in known:
                raise ValueError(f"{parameter.name} is in more than one parameter group.")
            self._group_of[id(parameter)] = group
            if "learning_rate" in group:
                parameter.optimize_attr = {"learning_rate": group["learning_rate"]}
        self._parameter_list = [*(self._parameter_list or ()), *group["params"]]
        self._param_groups.append(group)

    # What a subclass defines

    def _slot_starts(self, parameter: Tensor, group: Group) -> Starts:
        """The shape and the starting value of each slot, by name. None is the parameter's shape."""
        return {}

    def _attrs(self, parameter: Tensor, group: Group) -> dict[str, object]:
        return {name: self._option(name, group) for name in self._options}

    def _update(self, weight: Tensor, gradient: Tensor, rate: Tensor, *slots: Tensor, **attrs: object) -> list[Tensor]:
        """New values of the weight and then of its slots."""
        return apply_many(self._op, weight, gradient, rate, *slots, **attrs)

    def _updates_by_row(self, group: Group) -> bool:
        """Whether rows that a sparse gradient does not touch stay as they are, with their slots."""
        return False

    def _option(self, name: str, group: Group) -> Any:
        return number_attr(group[name] if name in group else getattr(self, f"_{name}"))

    def _regularizer(self, group: Group) -> WeightDecayRegularizer | None:
        return _as_regularizer(group.get("weight_decay", self.regularization))

    # The rate

    def get_lr(self) -> float:
        """The learning rate."""
        rate = self._learning_rate
        return float(rate._peek() if isinstance(rate, LRScheduler) else rate)

    def set_lr(self, value: float) -> None:
        """Change the learning rate. Nothing is compiled again."""
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("This optimizer follows a scheduler, which would override set_lr. Step the scheduler.")
        self._learning_rate = float(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Follow this scheduler from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"Expected an LRScheduler, not a {type(scheduler).__name__}. For a number, use set_lr.")
        self._learning_rate = scheduler

    def _current_rate(self) -> Tensor | None:
        """The rate of this step if it is a tensor. None has `get_lr` read on each run. Called once per step."""
        if isinstance(self._learning_rate, LRScheduler):
            return self._learning_rate._take_rate()
        return self._learning_rate if isinstance(self._learning_rate, Tensor) else None

    def _rate_factor(self, parameter: Tensor) -> float | Tensor:
        return getattr(parameter, "optimize_attr", {}).get("learning_rate", 1.0)

    # Stepping

    def step(self) -> None:
        """Update every parameter that has a gradient: all of them, or after an error none."""
        state.mode.require_training("Optimizer.step()")
        self.apply_gradients(state.mode.parameter_gradients(None, self._parameter_list, None))

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Excluded = None,
        callbacks: Sequence[object] | None = None,
    ) -> Pairs:
        """The first half of `minimize`: the (parameter, gradient) pairs."""
        if callbacks:
            raise NotImplementedError("Optimizer.backward does not support callbacks.")
        with state.mode.building(loss, startup_program):
            return state.mode.parameter_gradients(loss, parameters or self._parameter_list, no_grad_set)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Excluded = None,
    ) -> tuple[list[Any], Pairs]:
        """In a Program, append the gradients of `loss` and the updates. In eager mode, step after `backward()`."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        return self._apply_optimize(loss, startup_program, pairs), pairs

    def _apply_optimize(self, loss: Tensor, startup_program: Program | None, params_grads: Pairs) -> list[Any]:
        with state.mode.building(loss, startup_program):
            return self.apply_gradients(params_grads)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Clip the gradients, add the decay, and update each parameter."""
        updates = self._append_updates(params_grads)
        state.mode.flush(waits=False)  # by now nothing refers to the old values, so their buffers can be reused
        return updates

    def _append_updates(self, pairs: Pairs) -> list[Any]:
        with updating():
            given = self._current_rate()

            @functools.cache
            def base_rate(dtype: NumpyDType) -> Tensor:
                if given is not None:
                    return cast_to(given, dtype).reshape([])
                return state.mode.live(lambda: np.array(self.get_lr(), dtype))

            pending = self._pending = _PendingStep(base_rate)
            try:
                for group, members in self._grouped(pairs):
                    clip = group.get("grad_clip", self._grad_clip)
                    for pair in members if clip is None else clip(members):
                        self._append_optimize_op(pending, pair)
            finally:
                del self._pending
            if (skips := self._skips) is not None:
                olds_and_news = zip(pending.handles, pending.values, strict=True)
                pending.values = [apply(arithmetic.where, skips, old, new) for old, new in olds_and_news]
            return state.mode.commit_update(pending.handles, pending.values)

    # Paddle's hooks, which optimizers with a rate for each layer override

    def _append_optimize_op(self, block: object, param_and_grad: tuple[Tensor, Tensor]) -> None:
        """Add one parameter's update to the step."""
        (parameter, gradient), pending = param_and_grad, self._pending
        group, rate = self._group_of.get(id(parameter), {}), self._scaled_rate(parameter, self._rate_factor(parameter))
        held = self._slots.of(parameter, lambda: self._slot_starts(parameter, group), self._multi_precision)
        values = self._new_values(parameter, gradient, rate, held, group)
        pending.handles += held
        pending.values += values
        if held[0] is not parameter:  # a master weight
            pending.handles.append(parameter)
            pending.values.append(cast_to(values[0], dtype_of(parameter)))

    def _create_param_lr(self, param_and_grad: tuple[Tensor, Tensor]) -> Tensor:
        return self._scaled_rate(param_and_grad[0], Optimizer._rate_factor(self, param_and_grad[0]))

    def _scaled_rate(self, parameter: Tensor, factor: float | Tensor) -> Tensor:
        rate = self._pending.base_rate(working_dtype(parameter))
        return rate * number_attr(factor) if isinstance(factor, Tensor) or factor != 1 else rate

    def _grouped(self, pairs: Pairs) -> Iterable[tuple[Group, Pairs]]:
        groups: dict[int, tuple[Group, list[tuple[Tensor, Tensor]]]] = {}
        for pair in pairs:
            if pair[1] is not None:
                group = self._group_of.get(id(pair[0]))
                groups.setdefault(id(group), (group or {}, []))[1].append(pair)
        return groups.values()

    def _new_values(
        self, parameter: Tensor, gradient: Tensor, rate: Tensor, held: Sequence[Tensor], group: Group
    ) -> list[Tensor]:
        (weight, *slots), attrs, dtype = held, self._attrs(parameter, group), dtype_of(rate)
        regularizer = getattr(parameter, "regularizer", None) or self._regularizer(group)
        if isinstance(regularizer, L2Decay):
            if regularizer._coeff:
                attrs["decay"] = regularizer._coeff
        elif regularizer is not None:
            gradient = cast_to(gradient, dtype) + regularizer(weight, gradient, None)
        if not is_sparse(gradient) or "decay" in attrs or not self._updates_by_row(group):
            return self._update(weight, cast_to(gradient, dtype), rate, *slots, **attrs)
        return self._new_rows(gradient, rate, held, attrs)

    def _new_rows(
        self, gradient: Tensor, rate: Tensor, held: Sequence[Tensor], attrs: dict[str, object]
    ) -> list[Tensor]:
        gradient = merged(gradient)
        assert isinstance(gradient, SparseGradient)
        touched, shape = gradient._rows, held[0].shape
        first, *rest = (apply(sparse_rows.read_rows, each, touched) if each.shape == shape else each for each in held)
        results = self._update(first, cast_to(gradient._values, dtype_of(rate)), rate, *rest, **attrs)
        return [
            apply(sparse_rows.write_rows, old, touched, new) if old.shape == shape else new
            for old, new in zip(held, results, strict=True)
        ]

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Reset the gradients of the parameters to zeros, or to None."""
        for parameter in self._parameter_list or ():
            gradients.clear_gradient(parameter, set_to_zero)

    clear_gradients = clear_grad

    # Checkpoints

    def state_dict(self) -> dict[str, Any]:
        """The slots, master weights and the scheduler's position, under Paddle's keys."""
        for parameter in self._parameter_list or ():  # sharded state is loaded in place, so it must exist
            if isinstance(parameter, Tensor) and not parameter._stop and (parameter._layout or self._slots.place):
                group = self._group_of.get(id(parameter), {})
                self._slots.of(parameter, functools.partial(self._slot_starts, parameter, group), self._multi_precision)
        saved = self._slots.state_dict()
        if isinstance(self._learning_rate, LRScheduler):
            saved["LR_Scheduler"] = self._learning_rate.state_dict()
        return saved

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`. Slots are matched by the names of the parameters."""
        expected = [
            (each, self._slot_starts(each, self._group_of.get(id(each), {})))
            for each in self._parameter_list or ()
            if isinstance(each, Tensor)
        ]
        self._slots.load({key: value for key, value in state_dict.items() if key != "LR_Scheduler"}, expected)
        if isinstance(self._learning_rate, LRScheduler) and "LR_Scheduler" in state_dict:
            self._learning_rate.set_state_dict(state_dict["LR_Scheduler"])

    set_dict = load_state_dict = set_state_dict
