"""Declaring a Program's inputs."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.core.spec import open_aval
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.static.building import current_recorder
from dualmode.static.lod import declare_levels

__all__ = ["data"]


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: DTypeLike = "float32",
    lod_level: int = 0,
    type: object = None,
    stop_gradient: bool = True,
) -> Tensor:
    """An input with a batch axis in front, unless a size is open already. Its sizes are hints, and are not checked.

    Args:
        name: The input's key in `feed`.
        shape: The sizes of one sample, or of a batch if one is None or -1.
        append_batch_size: Whether to put the batch axis in front.
        dtype: The dtype that fed arrays are converted to.
        lod_level: How many levels of sequences the rows are grouped in.
        type: Ignored.
        stop_gradient: False lets gradients reach the input.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> with fluid.program_guard(fluid.Program(), fluid.Program()):
        ...     image = fluid.layers.data("image", [3, 8, 8])
        >>> image.shape
        [-1, 3, 8, 8]
        >>> paddle.disable_static()
    """
    if append_batch_size and all(size is not None and size >= 0 for size in shape):
        shape = [-1, *shape]
    variable = current_recorder("layers.data").add_feed(name, open_aval(shape, dtype), is_hint=True)
    declare_levels(current_recorder("layers.data"), name, lod_level)
    variable.stop_gradient = stop_gradient
    return variable
