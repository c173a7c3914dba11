"""Limited-memory BFGS (Nocedal and Wright, Numerical Optimization, chapters 3 and 7), driven from the host."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dualmode.core.context import state, using
from dualmode.core.operands import dtype_of
from dualmode.core.tensor import Tensor
from dualmode.optimizer.optimizer import Clip, Decay, Optimizer, Pairs, Parameters

__all__ = ["LBFGS"]

_DECREASE, _CURVATURE, _SEARCH_LIMIT = 1e-4, 0.9, 25


class _Trial(NamedTuple):
    """The objective at a step of some size along a direction."""

    size: float
    loss: float
    slope: float
    gradient: np.ndarray


def _cubic_minimum(a: _Trial, b: _Trial, low: float, high: float) -> float:
    """Where the cubic through both trials is least within the bounds, or else their middle."""
    if a.size != b.size:
        mixed = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.size - b.size)
        if (square := mixed * mixed - a.slope * b.slope) >= 0:
            root = math.copysign(math.sqrt(square), b.size - a.size)
            if (divisor := b.slope - a.slope + 2 * root) and math.isfinite(divisor):
                return min(max(b.size - (b.size - a.size) * (b.slope + root - mixed) / divisor, low), high)
    return (low + high) / 2


def _strong_wolfe(attempt: Callable[[float], _Trial], start: _Trial, size: float, resolution: float) -> _Trial:
    """A step that lowers the loss enough and flattens the slope: grow until one is bracketed, then close in."""
    best, bound = start, None
    for _ in range(_SEARCH_LIMIT):
        trial, previous = attempt(size), best
        if not (trial.loss <= start.loss + _DECREASE * size * start.slope and trial.loss < best.loss):
            bound = trial
        elif abs(trial.slope) <= -_CURVATURE * start.slope:
            return trial
        else:
            if trial.slope * (1 if bound is None else bound.size - best.size) >= 0:
                bound = best
            best = trial
        if bound is None:
            size = _cubic_minimum(previous, trial, size + 0.01 * (size - previous.size), 10 * size)
            continue
        low, high = sorted((best.size, bound.size))
        if high - low < resolution:
            break
        size = _cubic_minimum(best, bound, low + 0.1 * (high - low), high - 0.1 * (high - low))
    return best


class LBFGS(Optimizer):
    """A quasi-Newton method for eager mode. `line_search_fn` is None for fixed steps, or "strong_wolfe"."""

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        if line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(f"line_search_fn must be None or 'strong_wolfe', not {line_search_fn!r}.")
        if weight_decay or grad_clip or any(len(group) > 1 for group in self._group_of.values()):
            raise NotImplementedError(
                "LBFGS has no weight_decay, grad_clip or group options. Add a penalty to the loss."
            )
        self.max_iter, self.max_eval = max_iter, max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad, self.tolerance_change = tolerance_grad, tolerance_change
        self.history_size, self.line_search_fn = history_size, line_search_fn
        #: Pairs of a move and the change of gradient that it caused, and the last move with the gradient before it.
        self._history: list[tuple[np.ndarray, np.ndarray]] = []
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._counts = collections.Counter(func_evals=0, n_iter=0)

    def _direction(self, gradient: np.ndarray) -> np.ndarray:
        if self._last is not None:
            move, change = self._last[0], gradient - self._last[1]
            if move @ change > 1e-10:
                self._history = [*self._history, (move, change)][-self.history_size :]
        direction, weights = -gradient, []
        for move, change in reversed(self._history):
            weights.append(move @ direction / (move @ change))
            direction = direction - weights[-1] * change
        for move, change in self._history[-1:]:
            direction = direction * (move @ change / (change @ change))
        for move, change in self._history:
            direction = direction + (weights.pop() - change @ direction / (move @ change)) * move
        return direction

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """Take up to `max_iter` steps. `closure` clears the gradients, calls `backward()` and returns the loss."""
        state.mode.require_training("LBFGS.step()")
        parameters, losses = [each for each in self._parameter_list or () if not each.stop_gradient], []

        def evaluate() -> tuple[float, np.ndarray]:
            with using(grad_enabled=True):
                losses.append(closure())
            self._counts["func_evals"] += 1
            return float(losses[-1]), _joined([np.zeros(p.shape) if p.grad is None else p.grad for p in parameters])

        def attempt(size: float) -> _Trial:
            _place(parameters, point + size * direction)
            value, found = evaluate()
            return _Trial(size, value, float(found @ direction), found)

        loss, gradient = evaluate()
        for remaining in reversed(range(self.max_iter)):
            if np.abs(gradient).max() <= self.tolerance_grad:
                break
            self._counts["n_iter"] += 1
            point, direction = _joined(parameters), self._direction(gradient)
            start = _Trial(0.0, loss, float(gradient @ direction), gradient)
            size = self.get_lr() * (min(1.0, 1 / float(np.abs(gradient).sum())) if self._last is None else 1)
            self._last = np.zeros_like(gradient), gradient
            if start.slope > -self.tolerance_change:
                break
            resolution = self.tolerance_change / np.abs(direction).max()
            if self.line_search_fn:
                size, loss, _, gradient = _strong_wolfe(attempt, start, size, resolution)
            self._last = size * direction, start.gradient
            _place(parameters, point + size * direction)
            if remaining and not self.line_search_fn:
                loss, gradient = evaluate()
            if len(losses) >= self.max_eval or size <= resolution or abs(loss - start.loss) < self.tolerance_change:
                break
        return losses[0]

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        raise NotImplementedError("LBFGS evaluates the loss several times, so it cannot minimize. Use step(closure).")

    def state_dict(self) -> dict[str, Any]:
        """The history of moves, and the counts of iterations and of calls of the closure."""
        return {"state": {"history": list(self._history), "last": self._last, **self._counts}}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        history, last = state_dict["state"]["history"], state_dict["state"]["last"]
        self._counts = collections.Counter({key: state_dict["state"].get(key, 0) for key in self._counts})
        self._history = [(np.asarray(move), np.asarray(change)) for move, change in history]
        self._last = None if last is None else (np.asarray(last[0]), np.asarray(last[1]))

    set_dict = load_state_dict = set_state_dict


def _joined(parts: Sequence[ArrayLike]) -> np.ndarray:
    return np.concatenate([np.asarray(each).ravel() for each in parts], dtype=np.float64)


def _place(parameters: list[Tensor], point: np.ndarray) -> None:
    parts = np.split(point, np.cumsum([math.prod(each.shape) for each in parameters])[:-1])
    values = [part.reshape(each.shape).astype(dtype_of(each)) for part, each in zip(parts, parameters, strict=True)]
    state.mode.commit(parameters, [state.mode.constant(each) for each in values])
