"""Sampling images at computed positions."""

from __future__ import annotations

from dualmode.core.annotations import ShapeLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import sizes_attr
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.ops import warping
from dualmode.tensor import linspace

__all__ = ["affine_grid", "grid_sample"]


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Read `x` at the points of `grid`, which are (x, y) or (x, y, z), with -1 and 1 at the edges."""
    if mode not in ("bilinear", "nearest"):
        raise ValueError(f"mode must be 'bilinear' or 'nearest', not {mode!r}.")
    if padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(f"padding_mode must be 'zeros', 'border' or 'reflection', not {padding_mode!r}.")
    linear = mode == "bilinear"
    return apply(
        warping.grid_sample,
        x,
        grid,
        linear=linear,
        padding_mode=padding_mode,
        align_corners=bool(align_corners),
        ties_to_even=True,
    )


def affine_grid(theta: Tensor, out_shape: ShapeLike, align_corners: bool = True, name: str | None = None) -> Tensor:
    """The grid with which `grid_sample` applies the matrices `theta`, for a result of `out_shape`."""
    sizes = sizes_attr(out_shape)[2:]
    count = len(sizes)
    if count not in (2, 3) or theta.ndim != 3 or (is_fixed(*theta.shape[1:]) and theta.shape[1:] != [count, count + 1]):
        raise ValueError("theta must be [N, 2, 3] for an out_shape of 4 sizes, or [N, 3, 4] for one of 5.")
    *columns, grid = theta.reshape([theta.shape[0], *[1] * count, count, count + 1]).unbind(-1)
    for at, (size, column) in enumerate(zip(reversed(sizes), columns, strict=True)):
        units = linspace(-1, 1, size, theta.dtype)
        units = units if align_corners else units * (size - 1) / size
        grid = grid + column * units.reshape([-1, *[1] * (at + 1)])
    return grid
