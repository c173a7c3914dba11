"""The one random stream, which eager code and Programs share."""

from __future__ import annotations

import numpy as np

from dualmode.core.context import eagerly, state
from dualmode.core.dispatch import random_state


def seed(seed: int) -> None:
    """Restart the random stream. One seed gives the same parameters and dropout masks in both modes.

    Args:
        seed: An integer. Python's and NumPy's own generators are left alone.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.seed(7)
        >>> first = paddle.rand([3]).tolist()
        >>> paddle.rand([3]).tolist() == first
        False
        >>> paddle.seed(7)
        >>> paddle.rand([3]).tolist() == first
        True
    """
    restore_stream(np.array([int(seed) % 2**63, 0], np.int64))


def stream_position() -> np.ndarray:
    with eagerly():
        return np.array(state.mode.read(random_state))


def restore_stream(position: np.ndarray) -> None:
    with state.mode.immediate():
        state.mode.commit([random_state], [state.mode.constant(np.array(position, np.int64))])
