"""The ops for which ONNX has one of its own, which runtimes do faster than the portable form."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control
from dualmode.formats.export.rules import elementwise, layers, resizing, shaping
from dualmode.formats.export.rules.windows import with_channels_first
from dualmode.formats.export.values import Dim, Dims, Margins, Unwritable, Value, constant
from dualmode.formats.onnx.builder import OnnxBuilder, integers, node, nodes, opset, prefer_opset

writes = OnnxBuilder.rules.writes


def only_if(condition: object) -> None:
    if not condition:
        raise Unwritable("ONNX's own op means something else")


def like(x: Value) -> Value:
    return Value(x.shape, x.dtype)


@writes("relu")
def _relu(x: Value) -> Value:
    return node("Relu", [x], like(x))


@writes("leaky_relu")
def _leaky_relu(x: Value, *, slope: float) -> Value:
    return node("LeakyRelu", [x], like(x), alpha=float(slope))


@writes("elu")
def _elu(x: Value, *, alpha: float) -> Value:
    return node("Elu", [x], like(x), alpha=float(alpha))


@writes("prelu")
def _prelu(x: Value, slopes: Value, *, channels_last: bool) -> Value:
    return node("PRelu", [x, elementwise.channel_slopes(x, slopes, channels_last)], like(x))


@writes("gelu")
def _gelu(x: Value, *, approximate: bool) -> Value:
    prefer_opset(20)
    return node("Gelu", [x], like(x), approximate="tanh" if approximate else "none")


@writes("hardswish")
def _hardswish(x: Value) -> Value:
    return x * node("HardSigmoid", [x], like(x), alpha=1 / 6, beta=0.5)


@writes("clip")
def _clip(x: Value, low: Value, high: Value) -> Value:
    only_if(x.is_float and not low.ndim and not high.ndim and (x.dtype != np.float64 or opset() >= 12))
    only_if(low.known is not None and high.known is not None and low.known <= high.known)
    return node("Clip", [x, low, high], like(x))


@writes("hardtanh")
def _hardtanh(x: Value, *, low: float, high: float) -> Value:
    return _clip(x, ops.as_value(low, x.dtype), ops.as_value(high, x.dtype))


@writes("linear")
def _linear(x: Value, weight: Value, *bias: Value) -> Value:
    only_if(x.ndim == weight.ndim == 2 and bias and bias[0].ndim == 1 and bias[0].dtype == x.dtype)
    return node("Gemm", [x, weight, *bias], Value((x.shape[0], weight.shape[1]), x.dtype))


@writes("einsum")
def _einsum(*operands: Value, equation: str) -> Value:
    prefer_opset(12)
    terms, arrow, result = equation.replace(" ", "").partition("->")
    only_if(arrow and "." not in equation and equation == equation.lower() and len({x.dtype for x in operands}) == 1)
    labelled = [
        pair for term, x in zip(terms.split(","), operands, strict=True) for pair in zip(term, x.shape, strict=True)
    ]
    sizes = {label: {size for each, size in labelled if each == label} for label, _ in labelled}
    only_if(all(len(each) == 1 or 1 not in each for each in sizes.values()))  # ONNX does not broadcast a letter
    shape = [next(iter(sizes[label] - {None}), None) for label in result]
    return node("Einsum", operands, Value(shape, operands[0].dtype), equation=f"{terms}->{result}")


@writes("tile")
def _tile(x: Value, *, times: tuple[Dim, ...]) -> Value:
    x = ops.unsqueeze(x, range(len(times) - x.ndim))
    times = (1,) * (x.ndim - len(times)) + times
    only_if(times and x.dtype.itemsize >= 4)
    shape = [
        size * count if type(size) is type(count) is int else None for size, count in zip(x.shape, times, strict=True)
    ]
    return node("Tile", [x, ops.pack(times)], Value(shape, x.dtype))


@writes("split")
def _split(x: Value, *, sections: Dim | tuple[Dim, ...], axis: int) -> list[Value]:
    axis = operator.index(axis) % x.ndim
    lengths = list(map(operator.index, shaping.piece_sizes(operator.index(ops.size(x, axis)), sections)))
    pieces = [Value((*x.shape[:axis], each, *x.shape[axis + 1 :]), x.dtype) for each in lengths]
    if opset() < 13:
        return nodes("Split", [x], pieces, axis=axis, split=lengths)
    return nodes("Split", [x, integers(lengths)], pieces, axis=axis)


@writes("pad")
def _pad(x: Value, value: Value, *, amounts: Margins, mode: str) -> Value:
    widths = [operator.index(each) for side in zip(*amounts, strict=True) for each in side]
    only_if(mode in ("reflect", "replicate") and min(widths) >= 0)
    shape = [size and size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)]
    return node("Pad", [x, integers(widths)], Value(shape, x.dtype), mode="edge" if mode == "replicate" else mode)


@writes("batch_norm")
def _batch_norm(
    x: Value, *state: Value, training: bool, momentum: float, epsilon: float, channels_last: bool
) -> Value | tuple[Value, ...]:
    only_if(not training and all(each.dtype == x.dtype for each in state))

    def normalized(x: Value) -> Value:
        return node("BatchNormalization", [x, *state], like(x), epsilon=float(epsilon))

    return with_channels_first(x, channels_last, normalized), *state[2:]


@writes("layer_norm")
def _layer_norm(x: Value, *affine: Value, scaled: bool, shape: Dims, epsilon: float, centered: bool) -> Value:
    prefer_opset(17)
    only_if(centered and x.dtype != np.float64 and all(each.dtype == x.dtype for each in affine))
    parts = [ops.reshape(each, shape) for each in affine]
    parts = parts if scaled and parts else [ops.full(shape, 1, x.dtype), *parts]
    return node("LayerNormalization", [x, *parts], like(x), axis=-len(shape), epsilon=float(epsilon))


@writes("group_norm")
def _group_norm(x: Value, *affine: Value, epsilon: float, **attrs: Any) -> Value:
    def standardized(grouped: Value) -> Value:
        ones, zeros = (ops.full([ops.size(grouped, 1)], each, grouped.dtype) for each in (1, 0))
        return node("InstanceNormalization", [grouped, ones, zeros], like(grouped), epsilon=float(epsilon))

    return layers.group_norm(x, *affine, epsilon=epsilon, by=standardized, **attrs)


def _rounds_alike(count: int, scale: Any, step: float, align_corners: bool) -> bool:
    """ONNX divides a position by the scale, where the op multiplies it by the step."""
    numbers = np.arange(count, dtype=np.float32)
    theirs = numbers / np.float32(scale)
    return not align_corners and np.array_equal(np.floor(theirs), np.floor(numbers * np.float32(step)))


@writes("resize")
def _resize(
    x: Value,
    *,
    sizes: Any,
    scales: Any,
    mode: str,
    align_corners: bool,
    half_pixel: bool,
    channels_last: bool,
    recompute_scales: bool = False,
    antialias: bool = False,
    lone_at_start: bool = False,
) -> Value:
    only_if(
        mode != "area" and not antialias and x.is_float and not (align_corners and half_pixel and mode != "nearest")
    )
    only_if(x.ndim == 4 or mode != "cubic")

    def resized(x: Value) -> Value:
        old = ops.sizes(x)[2:]
        new = resizing.new_sizes(old, sizes, scales)
        is_whole = scales and all(not isinstance(each, Value) and each == int(each) for each in scales)
        by_scale = is_whole or (scales and not (recompute_scales or align_corners))
        factors = [float(each) for each in scales] if by_scale else []
        # The runtime finds the sizes in float32, which is surely right only for short fractions.
        only_if(all((each * 64).is_integer() for each in factors))
        is_lone = [count == 1 or isinstance(count, Value) for count in new]
        only_if(mode != "cubic" or is_whole or not (lone_at_start and any(is_lone)))
        if mode == "nearest" and by_scale:
            only_if(all(_rounds_alike(2**14, each, 1 / each, align_corners) for each in factors))
        elif mode == "nearest":
            pairs = zip(map(operator.index, old), map(operator.index, new), strict=True)
            only_if(all(_rounds_alike(b, np.float32(b) / np.float32(a), a / b, align_corners) for a, b in pairs))
        places = "pytorch_half_pixel" if lone_at_start else "half_pixel"
        places = "align_corners" if align_corners else places if half_pixel and mode != "nearest" else "asymmetric"
        nothing = None if opset() >= 13 else constant([], np.float32)
        target = (
            [constant([1, 1, *factors], np.float32)] if by_scale else [nothing, ops.pack([*ops.sizes(x)[:2], *new])]
        )
        settings = {"mode": mode, "coordinate_transformation_mode": places, "nearest_mode": "floor"}
        return node("Resize", [x, nothing, *target], Value((*x.shape[:2], *new), x.dtype), **settings)

    return with_channels_first(x, channels_last, resized)


@writes("grid_sample")
def _grid_sample(
    x: Value, grid: Value, *, linear: bool, padding_mode: str, align_corners: bool, ties_to_even: bool = False
) -> Value:
    prefer_opset(16)
    only_if(x.ndim == 4 and x.dtype == grid.dtype and (linear or ties_to_even))
    mode = "nearest" if not linear else "linear" if opset() >= 20 else "bilinear"
    result = Value((*x.shape[:2], *grid.shape[1:3]), x.dtype)
    return node("GridSample", [x, grid], result, mode=mode, padding_mode=padding_mode, align_corners=int(align_corners))


@writes("roi_align", checks=True)
def _roi_align(
    x: Value, boxes: Value, counts: Value, *, sizes: Any, scale: float, samples: int, aligned: bool
) -> Value:
    prefer_opset(16)
    only_if(x.dtype == boxes.dtype and opset() < 22)  # ONNX Runtime lacks the later one
    ends, count = ops.cumsum(ops.cast(counts, np.int64), 0), ops.size(boxes, 0)
    control.require_equal(ops.gather(ends, -1, 0), count, "boxes_num does not add up to the number of boxes")
    images = ops.reduced("Sum", ops.cast(ops.unsqueeze(ops.arange(count), [1]) >= ends, np.int64), [1])
    return node(
        "RoiAlign",
        [x, boxes, ops.minimum(images, ops.size(x, 0) - 1)],
        Value((boxes.shape[0], x.shape[1], *sizes), x.dtype),
        output_height=sizes[0],
        output_width=sizes[1],
        sampling_ratio=max(samples, 0),
        spatial_scale=float(scale),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )
