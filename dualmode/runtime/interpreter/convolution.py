"""Convolution as patches and a matrix product.

Results are laid out channel by channel with the batch inside. That needs no weight to be transposed, and gives what
follows (a bias, a batch norm) long rows. In this file an input is `[groups, channels, batch, *space]`, and a weight
`[groups, outputs, channels, *window]`. A weight's gradient is one more convolution, with an image for its window.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
from jax import lax
from numpy.lib.stride_tricks import as_strided

from dualmode.runtime.interpreter import threads
from dualmode.runtime.interpreter.equations import Equation
from dualmode.runtime.interpreter.primitives import Margins, primitive
from dualmode.runtime.interpreter.products import LEAST_SHARE, matmul
from dualmode.runtime.interpreter.windows import padded, taps

#: Patches are made this many elements at a time, to stay in cache, but in no fewer columns than BLAS needs to be quick.
_PATCH_ELEMENTS, _LEAST_COLUMNS = 2**18, 768
#: Starting to copy a row takes NumPy about as long as this many multiplications.
_PRODUCTS_A_ROW = 256
_MOST_INPUTS_A_RESULT = 4


def _multiplications(equation: Equation) -> list[object]:
    outputs = equation.params["dimension_numbers"].rhs_spec[0]
    weight = [size for axis, size in enumerate(equation.inputs[1].shape) if axis != outputs]
    return [*equation.outputs[0].shape, *weight]


@primitive("conv_general_dilated", is_arithmetic=True, products=_multiplications, nanoseconds=2.0)
def _convolve(
    x: np.ndarray,
    weight: np.ndarray,
    *,
    window_strides: Sequence[int],
    padding: Margins,
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: lax.ConvDimensionNumbers,
    feature_group_count: int,
    batch_group_count: int,
    result_shape: Sequence[int],
) -> np.ndarray:
    if not (x.size and weight.size and math.prod(result_shape)):
        return np.zeros(result_shape, x.dtype)
    x_order, weight_order, result_order = dimension_numbers
    x, weight, groups = x.transpose(x_order), weight.transpose(weight_order), feature_group_count * batch_group_count
    batch, channels, *space = [result_shape[axis] for axis in result_order]
    if batch_group_count > 1:
        x = x.reshape(groups, batch, *x.shape[1:]).swapaxes(1, 2)
    else:
        x = np.moveaxis(x.reshape(batch, groups, -1, *x.shape[2:]), 0, 2)
    weight = weight.reshape(groups, -1, *weight.shape[1:])
    # An input's gradient comes with its weight flipped, or with zeros between its elements. Neither need be made.
    is_dear_to_flip = weight.strides[-1] < 0 and weight.size > x.size
    # Spreading makes the results that negative margins then cut off: nearly all, for a transposed convolution's weight.
    can_spread = max(window_strides) == 1 and math.prod(x.shape[3:]) <= _MOST_INPUTS_A_RESULT * math.prod(space)
    if can_spread and (max(lhs_dilation) > 1 or is_dear_to_flip):
        y = _spread(x, weight, lhs_dilation, rhs_dilation, padding)
    elif max(window_strides) == 1 and _gains_from_long_rows(weight, space):
        # Each row runs on into the next, so a patch is copied in one piece. The columns that this adds are cut off.
        (top, bottom), sides = padding
        x = padded(x, 0, [(0, 0)] * 3 + [(top, bottom + 1), sides], (1,) * x.ndim)
        x = x if x.strides[-2:] == (x.shape[-1] * x.itemsize, x.itemsize) else np.ascontiguousarray(x)
        y = _gathered(x, weight, window_strides, rhs_dilation, (space[0], x.shape[-1]))
        y = y.reshape(channels, batch, space[0], -1)[..., : space[1]]
    else:
        x = padded(x, 0, [(0, 0)] * 3 + list(padding), (1, 1, 1, *lhs_dilation))
        y = _gathered(x, weight, window_strides, rhs_dilation, space)
    y = y.reshape(channels, batch, *space).swapaxes(0, 1)
    return y.transpose([result_order.index(axis) for axis in range(y.ndim)])


def _gains_from_long_rows(weight: np.ndarray, space: Sequence[int]) -> bool:
    overhang = weight.shape[-1] - 1
    return len(space) == 2 and 0 < overhang < space[1] and overhang * weight.shape[1] <= _PRODUCTS_A_ROW


def _gathered(
    x: np.ndarray, weight: np.ndarray, strides: Sequence[int], gaps: Sequence[int], space: Sequence[int]
) -> np.ndarray:
    """Each result is the product of the weight with its patch."""
    (groups, channels, batch), window, rank = x.shape[:3], weight.shape[3:], len(space)
    steps = x.strides[3:]
    patches = as_strided(
        x,
        (groups, channels, *window, batch, *space),
        (*x.strides[:2], *map(int.__mul__, steps, gaps), x.strides[2], *map(int.__mul__, steps, strides)),
    )
    if weight.strides[2] < weight.strides[-1]:  # channels are innermost in the weight, so they are in a patch too
        weight, patches = np.moveaxis(weight, 2, -1), np.moveaxis(patches, 1, rank + 1)
    depth, line = channels * math.prod(window), math.prod(space[1:])
    matrix = weight.reshape(groups, -1, depth)
    result = np.empty((groups, matrix.shape[1], batch * space[0] * line), x.dtype)
    shares = max(1, min(threads.count(), result.size * max(depth, 64) // LEAST_SHARE))
    columns = max(_LEAST_COLUMNS if matrix.shape[1] > 4 else 1, _PATCH_ELEMENTS // depth)
    columns = result.shape[2] if depth == channels and matrix.shape[1] > 4 else columns
    together = _even_part(groups, _PATCH_ELEMENTS // (depth * result.shape[2]), shares)
    shares = -(-shares * together // groups)
    images = _even_part(batch, columns // (space[0] * line), shares)
    # A part is one run of the result's columns, so it is either whole images or some rows of one.
    rows = space[0] if images > 1 else _even_part(space[0], columns // line, -(-shares // batch))
    # NumPy copies quickly only in long runs, so the longer of the window and the result's row goes innermost.
    is_turned, window_axes = window[-1] > space[-1], (slice(None),) * (rank + 1)

    def fill(corner: tuple[int, int, int]) -> None:
        group, image, row = corner
        chosen = slice(group, group + together)
        part = patches[(chosen, *window_axes, slice(image, image + images), slice(row, row + rows))]
        if is_turned:
            part = part.transpose(0, *range(rank + 2, part.ndim), *range(1, rank + 2)).reshape(len(part), -1, depth).mT
        else:
            part = part.reshape(len(part), depth, -1)
        first = (image * space[0] + row) * line
        matmul(matrix[chosen], part, result[chosen, :, first : first + part.shape[2]])

    corners = itertools.product(range(0, groups, together), range(0, batch, images), range(0, space[0], rows))
    threads.for_each(fill, list(corners))
    return result


def _even_part(total: int, most: int, least_parts: int) -> int:
    """The size of equal parts that are no larger than `most`, and whose number `least_parts` divides."""
    parts = -(-total // max(1, most))
    return -(-total // (parts + -parts % least_parts))


def _spread(
    x: np.ndarray, weight: np.ndarray, spacings: Sequence[int], gaps: Sequence[int], padding: Margins
) -> np.ndarray:
    """Each input adds its product with the weight to a patch of the results."""
    (groups, channels, batch, *sources), window = x.shape, weight.shape[3:]
    outputs = weight.shape[1]
    matrix = np.moveaxis(np.flip(weight, tuple(range(3, weight.ndim))), 2, 1).reshape(groups, channels, -1).mT
    reaches = [(width - 1) * gap for width, gap in zip(window, gaps, strict=True)]
    whole = [(size - 1) * step + 1 + reach for size, step, reach in zip(sources, spacings, reaches, strict=True)]
    result = np.zeros((groups, outputs, batch, *whole), x.dtype)
    area = math.prod(sources)
    shares = max(1, min(threads.count(), x.size * max(matrix.shape[1], 64) // LEAST_SHARE))
    images = _even_part(batch, max(_LEAST_COLUMNS, _PATCH_ELEMENTS // (groups * matrix.shape[1])) // area, shares)

    def add(image: int) -> None:
        part, place = x[:, :, image : image + images], result[:, :, image : image + images]
        products = matmul(matrix, part.reshape(groups, channels, -1)).reshape(groups, outputs, -1, *part.shape[2:])
        for element, tap in enumerate(taps(window, gaps, spacings, sources)):
            place[(..., *tap)] += products[:, :, element]

    threads.for_each(add, range(0, batch, images))
    margins = [(before - reach, after - reach) for (before, after), reach in zip(padding, reaches, strict=True)]
    return padded(result, 0, [(0, 0)] * 3 + margins, (1,) * result.ndim)
