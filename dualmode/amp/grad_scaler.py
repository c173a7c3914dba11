"""Scaling the loss, so that small gradients survive in float16."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dualmode.core.context import Mode, state, using
from dualmode.core.operands import cast_to, dtype_of
from dualmode.core.sparse import map_entries, stored_entries
from dualmode.core.tensor import Tensor
from dualmode.optimizer.optimizer import Optimizer, Pairs
from dualmode.optimizer.slots import working_dtype
from dualmode.tensor import where

__all__ = ["AmpScaler", "GradScaler"]

_Result = TypeVar("_Result")

#: Attributes by their keys in a checkpoint.
_SAVED = {
    "incr_ratio": "_incr_ratio",
    "decr_ratio": "_decr_ratio",
    "incr_every_n_steps": "_incr_every_n_steps",
    "decr_every_n_nan_or_inf": "_decr_every_n_nan_or_inf",
    "use_dynamic_loss_scaling": "_use_dynamic_loss_scaling",
}


def _times(factor: Tensor, x: Tensor) -> Tensor:
    """In at least 32 bits."""
    dtype = working_dtype(x)
    return cast_to(x, dtype) * cast_to(factor, dtype)


def all_finite(gradients: Iterable[Tensor]) -> Tensor:
    """Whether none of these, of which there is at least one, has overflowed."""
    return functools.reduce(operator.and_, [stored_entries(each).isfinite().all() for each in gradients])


def _held(number: ArrayLike, dtype: type) -> Tensor:
    """State that stays on the device, so that no step waits to read it."""
    tensor = Mode.eager.constant(np.array(number, dtype))
    tensor.persistable = True
    return tensor


def _steps_plainly(optimizer: object) -> bool:
    """Whether a step does nothing but its update, so that the device can undo it."""
    own = {*vars(optimizer), *(name for cls in type(optimizer).__mro__ if cls is not Optimizer for name in vars(cls))}
    return isinstance(optimizer, Optimizer) and own.isdisjoint(("step", "minimize", "apply_gradients"))


def _getter(field: str) -> Callable[[GradScaler], Any]:
    return lambda self: getattr(self, field)


class GradScaler:
    """Multiplies the loss, divides the gradients again, and skips steps whose gradients overflow.

    The scale shrinks after `decr_every_n_nan_or_inf` such steps in a row, and grows after `incr_every_n_steps` others.
    """

    _factor: Tensor

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 65536.0,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        self._enable, self._use_dynamic_loss_scaling = enable, enable and use_dynamic_loss_scaling
        self.set_init_loss_scaling(init_loss_scaling if enable else 1.0)
        self.set_incr_ratio(incr_ratio)
        self.set_decr_ratio(decr_ratio)
        self._incr_every_n_steps, self._decr_every_n_nan_or_inf = incr_every_n_steps, decr_every_n_nan_or_inf
        self._counts = {"incr_count": _held(0, np.int32), "decr_count": _held(0, np.int32)}
        #: By optimizer: whether its latest gradients overflowed.
        self._overflowed: dict[int, Tensor] = {}
        self._found_inf = _held(False, bool)
        #: The optimizers that have been unscaled, and that have stepped, since the last `update`.
        self._unscaled: list[int] = []
        self._stepped: set[int] = set()

    @property
    def _scale(self) -> Tensor:  # training scripts log this
        return state.mode.constant(np.array([float(self._factor)], np.float32))

    @property
    def _cache_found_inf(self) -> bool:  # trainers ask this whether the last step was skipped
        return bool(self._found_inf)

    def scale(self, var: Tensor) -> Tensor:
        """`var` times the scale, in at least 32 bits."""
        if not self._enable:
            return var
        with using(autocast=None):
            return _times(self._factor, var)

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide the gradients by the scale now, to read or clip them before `step`."""
        if not self._enable:
            return
        if id(optimizer) in self._unscaled:
            raise RuntimeError("These gradients are unscaled already. Call update() after each step.")
        state.mode.require_training("GradScaler")
        found = self._unscale(state.mode.parameter_gradients(None, optimizer._parameter_list, None))
        self._found_inf = self._overflowed.setdefault(id(optimizer), _held(False, bool))
        state.mode.commit([self._found_inf], [found])
        self._unscaled.append(id(optimizer))

    def _unscale(self, pairs: Pairs) -> Tensor:
        unscaled = []
        with using(grad_enabled=False, autocast=None):
            inverse = self._factor.reciprocal()
            for parameter, scaled in pairs:
                gradient = map_entries(lambda x: cast_to(_times(inverse, x), dtype_of(x)), scaled)
                unscaled.append(gradient)
                assert parameter._edge is not None
                parameter._edge.gradient = gradient
            return ~all_finite(unscaled) if unscaled else _held(False, bool)

    def _unless_overflowed(self, optimizer: Optimizer, step: Callable[[], _Result]) -> _Result | None:
        if not self._enable:
            return step()
        if id(optimizer) in self._stepped:
            raise RuntimeError("This optimizer has stepped already. Call update() after each step.")
        if id(optimizer) not in self._unscaled:
            self.unscale_(optimizer)
        if self._use_dynamic_loss_scaling:
            self._stepped.add(id(optimizer))
        else:  # a fixed scale needs no `update`
            self._unscaled.remove(id(optimizer))
        overflowed = self._overflowed[id(optimizer)]
        if not _steps_plainly(optimizer):
            return None if overflowed else step()
        optimizer._skips = overflowed
        try:
            return step()
        finally:
            del optimizer._skips

    def step(self, optimizer: Optimizer) -> None:
        """Unscale the gradients, and step unless one of them is infinite or NaN."""
        self._unless_overflowed(optimizer, optimizer.step)

    def minimize(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> tuple[list[Any], Pairs] | tuple[None, None]:
        """`step` through `optimizer.minimize`, and then `update`."""
        result = self._unless_overflowed(optimizer, lambda: optimizer.minimize(*args, **kwargs))
        self.update()
        return result or (None, None)

    def update(self) -> None:
        """Adjust the scale, once all optimizers have stepped."""
        flags = [self._overflowed[each] for each in self._unscaled] or [_held(False, bool)]
        self._unscaled, self._stepped = [], set()
        if not self._use_dynamic_loss_scaling:
            return
        with using(grad_enabled=False, autocast=None):
            overflowed, (good, bad) = functools.reduce(operator.or_, flags), self._counts.values()
            good, bad = where(overflowed, 0, good + 1), where(overflowed, bad + 1, 0)
            is_due = (bad >= self._decr_every_n_nan_or_inf) | (good >= self._incr_every_n_steps)
            factor = where(overflowed, self._factor * self._decr_ratio, self._factor * self._incr_ratio)
            is_usable = (factor >= 2.0**-126) & (factor < 2.0**127)  # a scale of zero or infinity would never recover
            values = where(is_due & is_usable, factor, self._factor), where(is_due, 0, good), where(is_due, 0, bad)
            state.mode.commit([self._factor, *self._counts.values()], values)

    is_enable, is_use_dynamic_loss_scaling = _getter("_enable"), _getter("_use_dynamic_loss_scaling")
    get_init_loss_scaling = _getter("_init_loss_scaling")
    get_incr_ratio, get_decr_ratio = _getter("_incr_ratio"), _getter("_decr_ratio")
    get_incr_every_n_steps = _getter("_incr_every_n_steps")
    get_decr_every_n_nan_or_inf = _getter("_decr_every_n_nan_or_inf")

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Start again from this scale."""
        if not new_init_loss_scaling > 0:
            raise ValueError(f"The loss scale must be positive, not {new_init_loss_scaling}.")
        self._init_loss_scaling = float(new_init_loss_scaling)
        self._factor = _held(self._init_loss_scaling, np.float32)

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        if not new_incr_ratio > 1:
            raise ValueError(f"incr_ratio must be above 1, not {new_incr_ratio}.")
        self._incr_ratio = new_incr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        if not 0 < new_decr_ratio < 1:
            raise ValueError(f"decr_ratio must be between 0 and 1, not {new_decr_ratio}.")
        self._decr_ratio = new_decr_ratio

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        self._incr_every_n_steps = new_incr_every_n_steps

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        self._decr_every_n_nan_or_inf = new_decr_every_n_nan_or_inf

    def state_dict(self) -> dict[str, Any]:
        """The scale, its counters and the settings. Empty if the scaler is off."""
        fields = {key: getattr(self, field) for key, field in _SAVED.items()}
        fields |= {key: int(count) for key, count in self._counts.items()}
        return {"scale": self._scale.numpy(), **fields} if self._enable else {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        if not self._enable:
            return
        if missing := [key for key in ("scale", *_SAVED, *self._counts) if key not in state_dict]:
            raise RuntimeError(f"The state lacks {missing}. It may come from a scaler that was switched off.")
        self.set_init_loss_scaling(np.asarray(state_dict["scale"]).item())
        for key, field in _SAVED.items():
            setattr(self, field, state_dict[key])
        self._counts = {key: _held(state_dict[key], np.int32) for key in self._counts}

    set_state_dict = load_state_dict


class AmpScaler(GradScaler):
    """`GradScaler` with its earlier defaults."""

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 32768.0,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 1000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        pace = incr_ratio, decr_ratio, incr_every_n_steps, decr_every_n_nan_or_inf
        super().__init__(enable, init_loss_scaling, *pace, use_dynamic_loss_scaling)
