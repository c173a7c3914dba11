"""Fleet's named random streams, from which model code draws its dropout masks whether or not it is distributed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dualmode.core.context import eagerly, state
from dualmode.core.dispatch import random_state
from dualmode.core.eager_switch import in_dynamic_mode
from dualmode.core.tensor import Tensor, snapshot

__all__ = ["RNGStatesTracker", "get_rng_state_tracker"]


def _held(position: Sequence[int] | np.ndarray) -> Tensor:
    with eagerly():
        return state.mode.constant(np.array(position, np.int64).reshape(2))


class RNGStatesTracker:
    """Random streams by name, each with its own seed and position."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget every stream."""
        self.states_: dict[str, Tensor] = {}
        self.seeds_: set[int] = set()

    def add(self, name: str, seed: int) -> None:
        """Start a stream."""
        if name in self.states_ or seed in self.seeds_:
            raise ValueError(f"A stream has the name {name!r} or the seed {seed} already. Each needs its own.")
        self.seeds_.add(seed)
        self.states_[name] = _held([int(seed) % 2**63, 0])

    def get_states_tracker(self) -> dict[str, list[np.ndarray]]:
        """Each stream's position, for a checkpoint."""
        return {name: [position.numpy()] for name, position in self.states_.items()}

    def set_states_tracker(self, states: Mapping[str, Sequence[np.ndarray]]) -> None:
        """Go back to the positions from `get_states_tracker`."""
        self.states_ = {name: _held(position) for name, (position,) in states.items()}

    @contextlib.contextmanager
    def rng_state(self, name: str = "model_parallel_rng") -> Iterator[None]:
        """A context that draws from the named stream. As in Paddle, a recorded op draws from the main one."""
        if name not in self.states_:
            raise ValueError(f"There is no stream {name!r}, only {sorted(self.states_)}. Start it with add().")
        if not in_dynamic_mode():
            yield
            return
        main = snapshot(random_state)  # swapped as tensors, since reading a position would end the deferred batch
        state.mode.commit([random_state], [self.states_[name]])
        try:
            yield
        finally:
            self.states_[name] = snapshot(random_state)
            state.mode.commit([random_state], [main])


_tracker = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    """This process's streams."""
    return _tracker
