"""Features of regions that are not upright boxes."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.capture.lod.batches import size_of
from dualmode.capture.lod.levels import require_levels, with_levels
from dualmode.core.context import using
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Ints
from dualmode.nn.functional.windows import per_axis
from dualmode.static.nn.common import declared_sizes
from dualmode.vision.early import image_of_each_row

__all__ = ["deformable_roi_pooling", "polygon_box_transform", "roi_perspective_transform"]

#: A point this near to an edge is on it.
_SLACK = 1e-4


def _is_in_image(image: Tensor, x: Tensor, y: Tensor, slack: float = 0.0) -> Tensor:
    width, height = (size_of(image, axis).astype(x.dtype) - 0.5 + slack for axis in (3, 2))
    return (x >= -0.5 - slack) & (x <= width) & (y >= -0.5 - slack) & (y <= height)


def _sampled(image: Tensor, planes: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Bilinear samples of `planes`, which count through images and channels. Points outside read the border."""

    def neighbours(place: Tensor, count: Tensor) -> list[tuple[Tensor, Tensor]]:
        place = T.minimum(place.clip(0), (count - 1).astype(place.dtype))
        before = place.detach().floor()
        first = before.astype("int64")
        return [(first, 1 - (place - before)), (T.minimum(first + 1, count - 1), place - before)]

    height, width, pixels = size_of(image, 2), size_of(image, 3), image.reshape([-1])
    across = neighbours(x, width)
    return T.add_n(
        [
            pixels[(planes * height + row) * width + column] * (row_share * column_share)
            for row, row_share in neighbours(y, height)
            for column, column_share in across
        ]
    )


def _homographies(corners: Tensor, height: int, width: int) -> Tensor:
    """[regions, 3, 3], from an output pixel to the image. A region is as many pixels wide as keeps its proportions."""
    first, second, third, fourth = T.unstack(corners, 1, 4)
    top, right, bottom, left = T.unstack((corners - corners.roll(-1, 1)).square().sum(2, keepdim=True).sqrt(), 1, 4)
    down = max(height - 1, 1)
    across = T.floor((top + bottom) * down / (left + right).clip(1e-12) + 0.5).clip(1, max(width - 1, 1))

    def cross(a: Tensor, b: Tensor) -> Tensor:
        return a[:, :1] * b[:, 1:] - a[:, 1:] * b[:, :1]

    skew, area = first - second + third - fourth, cross(second - third, fourth - third) + 1e-5
    leans = cross(skew, fourth - third) / area, cross(second - third, skew) / area
    columns = [
        T.concat([corner - first + lean * corner, lean], 1) / steps
        for corner, lean, steps in zip((second, fourth), leans, (across, down), strict=True)
    ]
    return T.stack([*columns, T.concat([first, T.ones_like(area)], 1)], 2)


def _is_in_outline(corners: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """For points [regions, count]: on an edge, or with an odd number of edges to their right."""
    x, y = x.unsqueeze(2), y.unsqueeze(2)
    (x0, y0), (x1, y1) = (T.unstack(each.unsqueeze(1), 3, 2) for each in (corners, corners.roll(-1, 1)))
    is_level, top, bottom = (y0 - y1).abs() < _SLACK, T.minimum(y0, y1), T.maximum(y0, y1)
    ahead = (y - y0) * (x1 - x0) / T.where(is_level, 1, y1 - y0) + x0 - x
    is_along = (x > T.minimum(x0, x1) - _SLACK) & (x < T.maximum(x0, x1) + _SLACK)
    is_on = (y > top - _SLACK) & (y < bottom + _SLACK) & T.where(is_level, is_along, ahead.abs() < _SLACK)
    crosses = ~is_level & (y >= top + _SLACK) & (y <= bottom + _SLACK) & (ahead > _SLACK)
    return is_on.any(2) | (crosses.astype("int32").sum(2) % 2 == 1)


def roi_perspective_transform(
    input: Tensor,
    rois: Tensor,
    transformed_height: int,
    transformed_width: int,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Straighten each region, given as four corners clockwise from the top left.

    Returns the features, a mask of the pixels that come from inside the region, and each region's nine coefficients.
    """
    levels, sizes = require_levels(rois, "roi_perspective_transform"), [transformed_height, transformed_width]
    with using(grad_enabled=False, autocast=None):
        corners = rois.reshape([-1, 4, 2]) * spatial_scale
        matrices = _homographies(corners, *sizes)
        rows, columns = (each.flatten() for each in T.meshgrid(*(T.arange(n, dtype=rois.dtype) for n in sizes)))
        x, y, depth = T.unstack(matrices[..., :1] * columns + matrices[..., 1:2] * rows + matrices[..., 2:], 1, 3)
        x, y = x / depth, y / depth
        is_inside = (_is_in_outline(corners, x, y) & _is_in_image(input, x, y, _SLACK)).unsqueeze(1)
        x, y = (T.where(is_inside, each.unsqueeze(1), 0) for each in (x, y))
        channels = declared_sizes(input, 1)[0]
        planes = (
            image_of_each_row(rois, levels[-1].lengths).reshape([-1, 1, 1]) * channels + T.arange(channels)[:, None]
        )
    features = T.where(is_inside, _sampled(input, planes, x, y), 0).reshape([-1, channels, *sizes])
    return with_levels(features, levels), is_inside.astype("int32").reshape([-1, 1, *sizes]), matrices.flatten(1)


def deformable_roi_pooling(
    input: Tensor,
    rois: Tensor,
    trans: Tensor,
    no_trans: bool = False,
    spatial_scale: float = 1.0,
    group_size: Sequence[int] = (1, 1),
    pooled_height: int = 1,
    pooled_width: int = 1,
    part_size: Ints | None = None,
    sample_per_part: int = 1,
    trans_std: float = 0.1,
    position_sensitive: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean of samples in each bin of each region, which `trans` [regions, 2 * classes, *part_size] moves."""
    bins, groups = (pooled_height, pooled_width), per_axis(group_size, 2)
    channels = declared_sizes(input, 1)[0]
    outputs = channels // (pooled_height * pooled_width) if position_sensitive else channels
    if not 0 < outputs * groups[0] * groups[1] <= channels:
        raise ValueError(f"{channels} channels are too few for bins {bins} in groups {groups}.")
    images = image_of_each_row(rois, require_levels(rois, "deformable_roi_pooling")[-1].lengths)
    # The axes are region, channel, row of bins, column of bins, and a sample's row and column in its bin.
    rows, columns = T.arange(bins[0]).reshape([-1, 1, 1, 1]), T.arange(bins[1]).reshape([-1, 1, 1])
    own = T.arange(outputs).reshape([-1, 1, 1, 1, 1])
    planes = (own * groups[0] + rows * groups[0] // bins[0]) * groups[1] + columns * groups[1] // bins[1]
    samples = T.arange(sample_per_part, dtype=input.dtype) / sample_per_part
    shares = [
        (columns.astype(input.dtype) + samples) / bins[1],
        (rows.astype(input.dtype) + samples[:, None]) / bins[0],
    ]
    if not no_trans:
        parts = bins if part_size is None else per_axis(part_size, 2)
        pairs = own // (outputs // (declared_sizes(trans, 1)[0] // 2)) * 2
        part = (pairs * parts[0] + rows * parts[0] // bins[0]) * parts[1] + columns * parts[1] // bins[1]
        shares = [
            share + trans.flatten(1)[:, part + at * parts[0] * parts[1]] * trans_std for at, share in enumerate(shares)
        ]
    whole = (rois.detach().abs() + 0.5).floor() * rois.detach().sign()
    left, top, right, bottom = (each.reshape([-1, 1, 1, 1, 1, 1]) * spatial_scale for each in T.unstack(whole, 1, 4))
    x, y = (
        low - 0.5 + share * (high + spatial_scale - low).clip(0.1)
        for low, high, share in zip((left, top), (right, bottom), shares, strict=True)
    )
    counted = _is_in_image(input, x, y).astype(input.dtype)
    values = _sampled(input, images.reshape([-1, 1, 1, 1, 1, 1]) * channels + planes, x, y)
    return (values * counted).sum([4, 5]) / counted.sum([4, 5]).clip(1)


def polygon_box_transform(input: Tensor, name: str | None = None) -> Tensor:
    """From EAST's offsets, in channels of x and y by turns, to the corners' places in an image four times as large."""
    is_x = (T.arange(size_of(input, 1)) % 2 == 0).reshape([-1, 1, 1])
    places = T.where(is_x, T.arange(size_of(input, 3)), T.arange(size_of(input, 2)).unsqueeze(1))
    return 4 * places.astype(input.dtype) - input
