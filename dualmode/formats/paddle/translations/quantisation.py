"""Quantisation, simulated in floating point as Paddle's plain kernels do it."""

from __future__ import annotations

from typing import Literal

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.program import Release
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Ints, Tensors
from dualmode.nn.functional import early

#: 0 rounds ties to the even side and then clips. 1 clips, and then rounds ties away from zero.
Rounding = Literal[0, 1]
_RUNNING = "x:X scale:InScale total:InAccum count:InState"


def _largest(bit_length: int) -> int:
    return (1 << bit_length - 1) - 1


def _along(scale: Tensor, x: Tensor, axis: int) -> Tensor:
    """One scale for each position on `axis`, or one for all if that is negative. Training leaves it alone."""
    return scale.detach().reshape([-1, *[1] * (x.ndim - axis - 1)] if axis >= 0 else [])


def _range_of(x: Tensor, axis: int) -> Tensor:
    sizes, others = T.abs(x.detach()), [each for each in range(x.ndim) if each != axis]
    return (sizes.max(others) if others else sizes).reshape([-1])


def _quantised(x: Tensor, scale: Tensor, largest: int, round_type: int, release: Release, training: bool) -> Tensor:
    """Whole numbers, of which `largest` stands for `scale`. In training, gradients pass the rounding unchanged."""
    factor = largest * (1 / T.where(scale <= 1e-30, scale + 1e-6, scale))
    if round_type == 0:
        whole = T.clip(T.round(factor * x), -largest - 1, largest)
    else:
        rounded = early.rounded_in_packets if release < (2, 0) else early.rounded_away
        whole = rounded(factor * T.minimum(T.maximum(x, -scale), scale))
    return whole.detach() + factor * (x - x.detach()) if training else whole


def _by_own_range(name: str, is_by_channel: bool, restores: bool) -> None:
    @translates(name, "x:X stored:OutScale", "Out OutScale")
    def translation(
        x: Tensor,
        release: Release,
        training: bool,
        stored: Tensor | None = None,
        bit_length: int = 8,
        round_type: Rounding = 1,
        quant_axis: int = 0,
    ) -> tuple[Tensor, Tensor]:
        axis, largest = quant_axis if is_by_channel else -1, _largest(bit_length)
        ranges = _range_of(x, axis) if stored is None else stored
        scale = _along(ranges, x, axis)
        whole = _quantised(x, scale, largest, round_type, release, training)
        return whole * scale / largest if restores else whole, ranges


_by_own_range("fake_quantize_abs_max", is_by_channel=False, restores=False)
_by_own_range("fake_quantize_dequantize_abs_max", is_by_channel=False, restores=True)
_by_own_range("fake_channel_wise_quantize_abs_max", is_by_channel=True, restores=False)
_by_own_range("fake_channel_wise_quantize_dequantize_abs_max", is_by_channel=True, restores=True)


def _by_stored_range(name: str, inputs: str, restores: bool) -> None:
    @translates(name, inputs, ignored="moving_rate window_size")
    def translation(
        x: Tensor,
        scale: Tensor,
        release: Release,
        training: bool,
        bit_length: int = 8,
        round_type: Rounding = 1,
        is_test: Literal[True] = True,
    ) -> Tensor:
        scale, largest = _along(scale, x, -1), _largest(bit_length)
        whole = _quantised(x, scale, largest, round_type, release, training)
        return whole * scale / largest if restores else whole


_by_stored_range("fake_quantize_range_abs_max", "x:X scale:InScale step:Iter", restores=False)
_by_stored_range("fake_quantize_moving_average_abs_max", _RUNNING, restores=False)
_by_stored_range("fake_quantize_dequantize_moving_average_abs_max", _RUNNING, restores=True)


@translates("moving_average_abs_max_scale", "x:X total:InAccum count:InState", ignored="moving_rate")
def observed(x: Tensor) -> Tensor:
    return x


@translates("fake_dequantize_max_abs dequantize_abs_max", "x:X scale:Scale")
def dequantize(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    return x.astype(scale.dtype) * _along(scale, x, -1) / max_range


@translates("fake_channel_wise_dequantize_max_abs", "x:X scales:Scales")
def dequantize_channels(
    x: Tensor, scales: Tensors, quant_bits: Ints = (8,), quant_axis: int = 0, x_num_col_dims: int = 1
) -> Tensor:
    """Two scales are those of a layer's weight and of its input, and `x` is then the layer's result."""
    if len(scales) == 1:
        return x * _along(scales[0], x, quant_axis) / _largest(quant_bits[0])
    axis = x.ndim - 1 if x_num_col_dims > 1 else 1
    steps = _largest(quant_bits[0]) * _largest(quant_bits[1])
    return x * _along(scales[0], x, axis) * _along(scales[1], x, -1) / steps


# Paddle's kernels take a zero point and never read it.
_LINEAR = "x:X scale:Scale zero_point:ZeroPoint total:InAccum count:InState"
#: A `qmax` above these stands for a float of 8 bits.
Limit = Literal[None, 1, 3, 7, 15, 31, 63, 127, 32767]


@translates("quantize_linear", _LINEAR, "Y", ignored="moving_rate qmin")
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    release: Release,
    training: bool,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: Limit = None,
    round_type: Rounding = 0,
    only_observer: bool = False,
    is_test: Literal[True] = True,
) -> Tensor:
    if only_observer:
        return x
    return _quantised(x, _along(scale, x, quant_axis), qmax or _largest(bit_length), round_type, release, training)


@translates("dequantize_linear", _LINEAR, "Y", ignored="moving_rate qmin round_type")
def dequantize_linear(
    x: Tensor, scale: Tensor, quant_axis: int = 0, bit_length: int = 8, qmax: Limit = None, only_observer: bool = False
) -> Tensor:
    x = x.astype(scale.dtype)
    return x if only_observer else x * _along(scale, x, quant_axis) / (qmax or _largest(bit_length))
