"""The parts of detectors that only Paddle 1.x has functions for."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dualmode import tensor as T
from dualmode.core.annotations import IntLike
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.nn import functional as F
from dualmode.vision.annotations import Floats


def image_of_each_row(rows: Tensor, counts: Tensor) -> Tensor:
    """The number of the image that each row belongs to, given how many rows each image has."""
    return T.searchsorted(T.cumsum(counts.astype("int64")), T.arange(rows.shape[0]), right=True)


def _pixel_shares(start: Tensor, end: Tensor, bins: int, pixels: IntLike) -> Tensor:
    """[regions, bins, pixels]: the mean, over each bin, of each pixel's weight in linear interpolation."""
    step = (F.relu(end - start) / bins).reshape([-1, 1, 1])
    edges = start.reshape([-1, 1, 1]) + step * T.arange(bins + 1, dtype=start.dtype).unsqueeze(1)
    distance = T.clip(edges - T.arange(pixels, dtype=start.dtype), -1.0, 1.0)
    integral = distance - distance * T.abs(distance) / 2
    return (integral[:, 1:] - integral[:, :-1]) / T.where(step > 0, step, T.ones_like(step))


def precise_roi_pool(
    input: Tensor, rois: Tensor, counts: Tensor, pooled_height: int, pooled_width: int, spatial_scale: float
) -> Tensor:
    """The exact mean of the interpolated image over each bin of each region."""
    images = image_of_each_row(rois, counts)
    left, top, right, bottom = T.unstack(rois * spatial_scale, 1, 4)
    down, across = (
        _pixel_shares(top, bottom, pooled_height, input.shape[2]),
        _pixel_shares(left, right, pooled_width, input.shape[3]),
    )
    return T.matmul(T.matmul(down.unsqueeze(1), T.gather(input, images)), across.unsqueeze(1), transpose_y=True)


def anchor_generator(
    input: Tensor,
    anchor_sizes: Floats | None = None,
    aspect_ratios: Floats | None = None,
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    stride: Sequence[float] | None = None,
    offset: float = 0.5,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's anchors for each place of `input`, by ratio and then by size, and their variances."""
    if anchor_sizes is None or aspect_ratios is None or stride is None or np.shape(stride) != (2,):
        raise ValueError("anchor_generator needs anchor_sizes, aspect_ratios and a stride of [width, height].")
    halves = []
    for ratio in nests.listed(aspect_ratios):
        width = math.floor(math.sqrt(stride[0] * stride[1] / ratio) + 0.5)
        sides = np.array([width, math.floor(width * ratio + 0.5)]) / stride
        halves += [(sides * size - 1) / 2 for size in nests.listed(anchor_sizes)]
    across, down = (
        T.arange(input.shape[3 - at], dtype=input.dtype) * stride[at] + offset * (stride[at] - 1) for at in range(2)
    )
    centres, reach = (
        T.stack(T.meshgrid(down, across)[::-1], -1).unsqueeze(2),
        T.to_tensor(np.array(halves), input.dtype),
    )
    anchors = T.concat([centres - reach, centres + reach], -1)
    return anchors, T.zeros_like(anchors) + T.to_tensor(variance, input.dtype)


def iou_similarity(x: Tensor, y: Tensor, box_normalized: bool = True, name: str | None = None) -> Tensor:
    """Intersection over union of each box of `x` with each of `y`."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        return F.relu(high - low + float(not box_normalized)).prod(-1)

    (x_low, x_high), (y_low, y_high) = T.split(x.unsqueeze(1), 2, -1), T.split(y, 2, -1)
    shared = area(T.maximum(x_low, y_low), T.minimum(x_high, y_high))
    return shared / (area(x_low, x_high) + area(y_low, y_high) - shared + 1e-10)


def density_prior_box(
    x: Tensor,
    image: Tensor,
    densities: Sequence[int],
    fixed_sizes: Sequence[float],
    fixed_ratios: Sequence[float],
    variances: Sequence[float],
    clip: bool,
    steps: Sequence[float],
    offset: float,
    flatten_to_2d: bool,
) -> tuple[Tensor, Tensor]:
    """Each size and ratio is tiled `density` times each way within a cell, at whole pixels from each other."""
    extent, cells = (T.shape(each)[2:].flip(0).astype(x.dtype) for each in (image, x))
    step = T.to_tensor(list(steps), x.dtype) if all(steps) else extent / cells
    span = T.floor(step.sum() / 2)
    tiles = [
        (density, column + 0.5, row + 0.5, size * math.sqrt(ratio) / 2, size / math.sqrt(ratio) / 2)
        for size, density in zip(fixed_sizes, densities, strict=True)
        for ratio in fixed_ratios
        for row in range(density)
        for column in range(density)
    ]
    counts, places, halves = T.split(T.to_tensor(tiles, x.dtype), [1, 2, 2], 1)
    grid = T.stack(T.meshgrid(T.arange(x.shape[2]), T.arange(x.shape[3]))[::-1], -1).astype(x.dtype)
    centres = ((grid + offset) * step).unsqueeze(2) + places * T.floor(span / counts) - span / 2
    boxes = T.concat([T.clip((centres - halves) / extent, min=0), T.clip((centres + halves) / extent, max=1)], -1)
    boxes = T.clip(boxes, 0, 1) if clip else boxes
    boxes = boxes.reshape([-1, 4]) if flatten_to_2d else boxes
    return boxes, T.zeros_like(boxes) + T.to_tensor(variances, x.dtype)
