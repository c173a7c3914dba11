"""Reading images between their pixels, at positions that are themselves data."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dualmode.ops import loops
from dualmode.ops.layouts import check_rank
from dualmode.ops.registry import Fault, Kernel, register


def _widened(x: Array) -> Array:
    """Half precision cannot tell the pixels of a large image apart."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _leading_index(count: int, ndim: int) -> Array:
    return lax.broadcasted_iota(jnp.int32, (count, *[1] * (ndim - 1)), 0)


def read_between(
    x: Array, images: Array, positions: Sequence[Array], linear: bool = True, nearest: Kernel = lax.round
) -> Array:
    """The channels of `x[images, *positions]`, with zeros outside. `x` has its channels last."""
    neighbours = []
    for position, size in zip(positions, x.shape[1:-1], strict=True):
        low = jnp.floor(position) if linear else nearest(position)
        taps = [(low, 1 - (position - low)), (low + 1, position - low)] if linear else [(low, jnp.ones_like(low))]
        neighbours.append([(at.astype(jnp.int32), jnp.where((at < 0) | (at >= size), 0, share)) for at, share in taps])
    terms = []
    for corner in itertools.product(*neighbours):
        places, shares = zip(*corner, strict=True)
        share = functools.reduce(jnp.multiply, shares)[..., None]
        terms.append(x.at[images, *places].get(mode="clip", wrap_negative_indices=False) * share)
    return functools.reduce(jnp.add, terms)


def clamped(position: Array, size: int) -> Array:
    """Unlike `clip`, this passes no gradient at the edge itself."""
    return jnp.where(position <= 0, 0, jnp.where(position >= size - 1, size - 1, position))


def _pixel_position(unit: Array, size: int, padding_mode: str, align_corners: bool) -> Array:
    if padding_mode == "reflection":
        phase = (unit + 1) % 4
        unit = jnp.where(phase <= 2, phase - 1, 3 - phase)
    position = (unit + 1) * (size - 1) / 2 if align_corners else ((unit + 1) * size - 1) / 2
    return position if padding_mode == "zeros" else clamped(position, size)


@register("grid_sample")
def grid_sample(
    x: Array, grid: Array, *, linear: bool, padding_mode: str, align_corners: bool, ties_to_even: bool = False
) -> Array:
    if x.ndim not in (4, 5) or (grid.ndim, grid.shape[0], grid.shape[-1]) != (x.ndim, x.shape[0], x.ndim - 2):
        raise ValueError("the grid must be [N, H, W, 2] for a batch of N images, or [N, D, H, W, 3] for volumes.")
    units = jnp.unstack(_widened(grid), axis=-1)[::-1]
    positions = [_pixel_position(*pair, padding_mode, align_corners) for pair in zip(units, x.shape[2:], strict=True)]
    images, nearest = _leading_index(x.shape[0], x.ndim - 1), jnp.round if ties_to_even else lax.round
    y = read_between(jnp.moveaxis(x, 1, -1), images, positions, linear, nearest)
    return jnp.moveaxis(y, -1, 1).astype(x.dtype)


@register("deformed_columns")
def deformed_columns(
    x: Array,
    offset: Array,
    *mask: Array,
    window: tuple[int, int],
    strides: tuple[int, int],
    padding: tuple[int, int],
    dilations: tuple[int, int],
    groups: int,
) -> Array:
    """The windows of a deformable convolution, as `[N, C * window area, rows, columns]`."""
    check_rank(x.ndim, 2)
    (batch, channels), area = x.shape[:2], math.prod(window)
    if channels % groups:
        raise ValueError(f"the input's {channels} channels must be a multiple of deformable_groups ({groups}).")
    axes = zip(x.shape[2:], window, strides, padding, dilations, strict=True)
    sizes = [(size + 2 * pad - (width - 1) * step - 1) // stride + 1 for size, width, stride, pad, step in axes]
    for name, given, count in zip(("offset", "mask"), (offset, *mask), (2, 1), strict=False):
        if given.shape != (wanted := (batch, count * groups * area, *sizes)):
            raise ValueError(f"the {name} must have the shape {list(wanted)}.")
    moves = _widened(offset).reshape(batch * groups, area, 2, *sizes)
    taps, starts = np.indices(window).reshape(2, area, 1, 1), jnp.indices(sizes, jnp.int32, sparse=True)
    positions = [
        moves[:, :, at] + (starts[at] * strides[at] - padding[at] + taps[at] * dilations[at]).astype(moves.dtype)
        for at in range(2)
    ]
    images = jnp.moveaxis(x.reshape(batch * groups, channels // groups, *x.shape[2:]), 1, -1)
    y = read_between(images, _leading_index(batch * groups, 4), positions)
    y = y * mask[0].reshape(*y.shape[:-1], 1) if mask else y
    return jnp.moveaxis(y, -1, 1).reshape(batch, channels * area, *sizes).astype(x.dtype)


def _pixel_shares(start: Array, step: Array, count: Array, size: int) -> Array:
    """Along one axis, how much of each pixel the samples of each bin read in all, as [boxes, bins, size]."""
    start, step, count = (each.reshape(each.shape[0], math.prod(each.shape[1:]), 1) for each in (start, step, count))
    pixels = jnp.arange(size).astype(start.dtype)

    def shares(number: Array) -> Array:
        position = start + (number.astype(start.dtype) + 0.5) * step
        is_real = (number < count) & (position >= -1) & (position <= size)
        return jnp.where(is_real, jnp.maximum(1 - jnp.abs(clamped(position, size) - pixels), 0), 0)

    return sum_of_terms(shares, count)


def sum_of_terms(term: Callable[[Array], Array], counts: Array) -> Array:
    """`term(0) + term(1) + ...`, as far as the largest of `counts` needs."""
    most = jnp.where(jnp.isfinite(counts), counts, 0).max(initial=0).astype(jnp.int32)
    return loops.fori_loop(np.int32(1), most, lambda number, total: total + term(number), term(jnp.int32(0)))


def _bin_totals(x: Array, bins: Any) -> Array:
    """The number of samples depends on the boxes, and JAX cannot reverse such a loop. So `x` stays out of it."""
    images, *axes = bins
    rows, columns = (_pixel_shares(*axis) for axis in zip(*axes, x.shape[1:3], strict=True))

    def weighed(shares: Array, lines: Array) -> Array:
        """Sums over the second axis of `lines`. A pixel that is not read may be infinite."""
        shares = shares[:, None, :, None]
        return (jnp.where(shares > 0, lines, 0) * shares).sum(2)

    @jax.checkpoint
    def totals(box: tuple[Array, Array, Array]) -> Array:
        return weighed(box[1], weighed(box[2], x[box[0]]))

    return loops.map_rows(totals, (images[:, 0, 0], rows, columns))


def _images_of(x: Array, boxes: Array, boxes_num: Array) -> Array:
    check_rank(x.ndim, 2)
    if boxes.shape[1:] != (4,) or boxes_num.shape != x.shape[:1]:
        raise ValueError("boxes must be [count, 4], and boxes_num must hold one count for each image.")
    return (_leading_index(boxes.shape[0], 2) >= jnp.cumsum(boxes_num)).sum(-1, dtype=jnp.int32)


@register("roi_align")
def roi_align(
    x: Array, boxes: Array, boxes_num: Array, *, sizes: tuple[int, int], scale: float, samples: int, aligned: bool
) -> Array:
    """Without a positive number of `samples`, each bin takes about one to a pixel. The boxes get no gradient."""
    return roi_align_by(_bin_totals, x, boxes, boxes_num, sizes=sizes, scale=scale, samples=samples, aligned=aligned)


def roi_align_by(
    bin_totals: Kernel,
    x: Array,
    boxes: Array,
    boxes_num: Array,
    *,
    sizes: tuple[int, int],
    scale: float,
    samples: int,
    aligned: bool,
) -> Array:
    images = _images_of(x, boxes, boxes_num)[:, None, None]
    wide = _widened(jnp.moveaxis(x, 1, -1))
    corners = lax.stop_gradient(boxes).astype(wide.dtype)[:, :, None, None] * scale - 0.5 * aligned
    starts, steps, counts = [], [], []
    for column, size, index in zip((1, 0), sizes, jnp.indices(sizes, wide.dtype, sparse=True), strict=True):
        extent = corners[:, column + 2] - corners[:, column]
        width = (extent if aligned else jnp.maximum(extent, 1)) / size
        # Compiled division multiplies by a reciprocal, whose rounding must not add a sample to a whole number.
        needed = jnp.ceil(width * (1 - 2 * jnp.finfo(width.dtype).eps)).clip(0)
        counts.append(jnp.full_like(width, samples) if samples > 0 else needed)
        starts.append(corners[:, column] + index * width)
        steps.append(width / jnp.maximum(counts[-1], 1))
    y = bin_totals(wide, (images, starts, steps, counts)) / jnp.maximum(counts[0] * counts[1], 1)[..., None]
    return jnp.moveaxis(y, -1, 1).astype(x.dtype)


@register("roi_pool")
def roi_pool(x: Array, boxes: Array, boxes_num: Array, *, sizes: tuple[int, int], scale: float) -> Array:
    """A bin that lies outside the image gives 0."""
    images = _images_of(x, boxes, boxes_num)

    def covered(low: Array, high: Array, count: int, size: int) -> Array:
        """Whether each bin holds each pixel, as [count, size]."""
        edges, pixels = jnp.arange(count + 1)[:, None] * jnp.maximum(high - low + 1, 1), jnp.arange(size) - low
        return (pixels >= edges[:-1] // count) & (pixels < -(-edges[1:] // count))

    def winners(box: tuple[Array, Array]) -> Array:
        image, (left, top, right, bottom) = lax.stop_gradient(x)[box[0]], box[1]
        rows, columns = covered(top, bottom, sizes[0], x.shape[2]), covered(left, right, sizes[1], x.shape[3])
        strips = jnp.where(columns, image[:, :, None], -jnp.inf)
        row = lax.argmax(jnp.where(rows[..., None], strips.max(3)[:, None], -jnp.inf), 2, jnp.int32)
        column = jnp.take_along_axis(lax.argmax(strips, 3, jnp.int32), row, 1)
        return jnp.where(rows.any(1)[:, None] & columns.any(1), row * x.shape[3] + column, -1)

    # One box at a time, since each one's masks are larger than the image.
    places = loops.map_rows(winners, (images, lax.round(_widened(boxes) * scale).astype(jnp.int32)))
    planes = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return jnp.where(places < 0, 0, planes[images[:, None, None, None], _leading_index(x.shape[1], 3), places])


@register("psroi_pool")
def psroi_pool(x: Array, boxes: Array, boxes_num: Array, *, sizes: tuple[int, int], scale: float) -> Array:
    """Each bin averages channels of its own."""
    images = _images_of(x, boxes, boxes_num)
    if x.shape[1] % math.prod(sizes):
        raise ValueError(f"the input's {x.shape[1]} channels must be a multiple of the {math.prod(sizes)} bins.")
    planes = _widened(x).reshape(x.shape[0], x.shape[1] // math.prod(sizes), *sizes, *x.shape[2:])

    def shares(low: Array, high: Array, count: int, size: int) -> Array:
        edges, pixels = low + jnp.arange(count + 1)[:, None] * jnp.maximum(high - low, 0.1) / count, jnp.arange(size)
        slack = 4 * jnp.finfo(edges.dtype).eps * jnp.abs(edges)  # rounding must not move a whole edge by a pixel
        inside = ((pixels >= jnp.floor(edges + slack)[:-1]) & (pixels < jnp.ceil(edges - slack)[1:])).astype(
            planes.dtype
        )
        return inside / jnp.maximum(inside.sum(1, keepdims=True), 1)

    @jax.checkpoint
    def averages(box: tuple[Array, Array]) -> Array:
        left, top, right, bottom = box[1]
        rows, columns = shares(top, bottom, sizes[0], x.shape[2]), shares(left, right, sizes[1], x.shape[3])
        return jnp.einsum("cijhw,ih,jw->cij", planes[box[0]], rows, columns, precision="highest")

    corners = (lax.round(_widened(lax.stop_gradient(boxes))) + np.array([0, 0, 1, 1], np.float32)) * scale
    return loops.map_rows(averages, (images, corners)).astype(x.dtype)


@psroi_pool.checks
@roi_pool.checks
@roi_align.checks
def _every_box_counted(x: Array, boxes: Array, boxes_num: Array, **attrs: object) -> Fault:
    total = boxes_num.sum(dtype=jnp.int64)
    message = f"boxes_num must hold counts that add up to the {boxes.shape[0]} boxes, but its sum is {{value}}."
    return Fault((total != boxes.shape[0]) | (boxes_num < 0).any(), total, message)
