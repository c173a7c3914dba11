"""The ops for which Paddle has one of its own, which its passes, Paddle Lite and its converters recognise."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control
from dualmode.formats.export.rules import layers, resizing, shaping, windows
from dualmode.formats.export.rules.indexing import true_places
from dualmode.formats.export.rules.windows import with_channels_first
from dualmode.formats.export.values import Dim, Dims, Margins, Unwritable, Value, constant
from dualmode.formats.paddle.writing import arithmetic, layout
from dualmode.formats.paddle.writing.builder import PaddleBuilder
from dualmode.formats.paddle.writing.steps import Long, add, as_attribute, fixed, like, made_by, op, size_list, unary
from dualmode.ops.recurrence import CELLS

writes = PaddleBuilder.rules.writes


def only_if(condition: object) -> None:
    if not condition:
        raise Unwritable("Paddle's own op means something else")


def _only_float32(*operands: Value) -> None:
    """For an op with a float attribute, which holds 32 bits, or one that passes fold in float32."""
    only_if(all(each.dtype == np.float32 for each in operands))


for _name in ("relu", "silu", "rsqrt", "expm1", "log1p", "log2", "log10", "square"):
    writes(_name)(lambda x, name=_name: unary(name, x))


@writes("leaky_relu")
def _leaky_relu(x: Value, *, slope: float) -> Value:
    _only_float32(x)
    return unary("leaky_relu", x, alpha=float(slope))


@writes("elu")
def _elu(x: Value, *, alpha: float) -> Value:
    _only_float32(x)
    return unary("elu", x, alpha=float(alpha))


@writes("gelu")
def _gelu(x: Value, *, approximate: bool) -> Value:
    return unary("gelu", x, approximate=bool(approximate))


@writes("hardswish")
def _hardswish(x: Value) -> Value:
    return unary("hard_swish", x, threshold=6.0, scale=6.0, offset=3.0)


@writes("prelu")
def _prelu(x: Value, slopes: Value, *, channels_last: bool) -> Value:
    only_if(x.dtype == slopes.dtype and slopes.ndim == 1 and slopes.shape[0] and x.ndim >= 2 and not channels_last)
    mode = "all" if slopes.shape == (1,) else "channel"
    return op("prelu", {"X": x, "Alpha": slopes}, like(x), mode=mode, data_format="NCHW")


@writes("hardtanh")
def _hardtanh(x: Value, *, low: float, high: float) -> Value:
    _only_float32(x)
    only_if(float(low) <= float(high))
    if (low, high) == (0, 6):
        return unary("relu6", x, threshold=6.0)
    if (low, high) == (0, 1) and (line := _as_line(x)) is not None:
        return unary("hard_sigmoid", line[0], slope=line[1], offset=line[2])
    return unary("clip", x, min=float(low), max=float(high))


def _as_line(x: Value) -> tuple[Value, float, float] | None:
    """`x` as a Value, times a slope, plus an offset."""
    if (shifted := made_by(x, "scale")) and (source := made_by(shifted[0], "scale")):
        assert x.maker is not None
        inner, outer = shifted[0].maker.attrs, x.maker.attrs
        if outer["scale"] == 1 and inner["bias"] == 0:
            return source[0], inner["scale"], outer["bias"]
    return None


@writes("clip")
def _clip(x: Value, low: Value, high: Value) -> Value:
    bounds: list[Any] = [as_attribute(low), as_attribute(high)]
    only_if(not low.ndim and not high.ndim and None not in bounds)
    return _hardtanh(x, low=bounds[0], high=bounds[1])


@writes("matmul")
def _matmul(x: Value, y: Value, *, transpose_x: bool, transpose_y: bool) -> Value:
    only_if(x.is_float and x.dtype == y.dtype and min(x.ndim, y.ndim) > 1 and 0 not in x.shape)
    return arithmetic.product(x, y, bool(transpose_x), bool(transpose_y))


@writes("embedding", checks=True)
def _embedding(table: Value, ids: Value, *, padding_idx: int | None, **attrs: Any) -> Value:
    only_if(table.ndim == 2 and ids.ndim)
    ids, result = ops.cast(ids, np.int64), Value((*ids.shape, table.shape[1]), table.dtype)
    # The op checks no id if it has a padding_idx, and without one it lets -1 through.
    inputs = {"W": table, "Ids": ids * (ops.cast(ids < 0, np.int64) + 1)}
    rows = op("lookup_table_v2", inputs, result, padding_idx=Long(-1))
    return rows if padding_idx is None else ops.where(ops.unsqueeze(ops.equal(ids, padding_idx), [-1]), 0, rows)


@writes("tile")
def _tile(x: Value, *, times: Dims) -> Value:
    x = ops.unsqueeze(x, range(len(times) - x.ndim))
    times = [1] * (x.ndim - len(times)) + list(map(operator.index, times))
    only_if(times and min(times) > 0 and 0 not in x.shape)
    shape = [size and size * count for size, count in zip(x.shape, times, strict=True)]
    return op("tile", {"X": x}, Value(shape, x.dtype), repeat_times=times)


@writes("split")
def _split(x: Value, *, sections: Dim | tuple[Dim, ...], axis: int) -> list[Value]:
    axis = operator.index(axis) % x.ndim
    lengths = list(map(operator.index, shaping.piece_sizes(operator.index(ops.size(x, axis)), sections)))
    only_if(len(lengths) > 1 and min(lengths) > 0 and 0 not in x.shape)
    pieces = [Value((*x.shape[:axis], each, *x.shape[axis + 1 :]), x.dtype) for each in lengths]
    add("split", {"X": x}, {"Out": pieces}, axis=axis, num=0, sections=lengths)
    return pieces


@writes("pad")
def _pad(x: Value, value: Value, *, amounts: Margins, mode: str) -> Value:
    widths = [operator.index(each) for pair in amounts[:1:-1] for each in pair]
    only_if(mode in ("reflect", "replicate") and 3 <= x.ndim <= 5 and min(widths) >= 0)
    only_if(all(tuple(pair) == (0, 0) for pair in amounts[:2]))
    return layout.padded_in_space(x, amounts, mode)


@writes("conv_transpose")
def _conv_transpose(x: Value, weight: Value, *bias: Value, channels_last: bool, **attrs: Any) -> Value:
    only_if(not channels_last)
    return arithmetic.with_bias(windows.conv_transpose(x, weight, channels_last=False, **attrs), *bias)


@writes("adaptive_avg_pool")
def _adaptive_avg_pool(x: Value, *, sizes: Any, channels_last: bool) -> Value:
    only_if(x.ndim == 4 and all(type(each) is int for each in sizes))
    pairs = zip(x.shape[1:3] if channels_last else x.shape[2:], sizes, strict=True)
    only_if(all(new == 1 or (old or 0) >= new for old, new in pairs))  # oneDNN cannot enlarge
    return with_channels_first(
        x, channels_last, lambda x: arithmetic.adaptive_pool(x, Value((*x.shape[:2], *sizes), x.dtype))
    )


@writes("batch_norm")
def _batch_norm(
    x: Value, *state: Value, training: bool, momentum: float, epsilon: float, channels_last: bool
) -> Value | tuple[Value, ...]:
    _only_float32(x, *state)
    only_if(
        not training and 2 <= x.ndim <= 5 and 0 <= epsilon <= 1e-3 and all(each.known is not None for each in state)
    )
    slots = dict(zip(("Scale", "Bias", "Mean", "Variance"), state, strict=True))
    flags = {"is_test": True, "use_global_stats": False, "trainable_statistics": False}
    settings = {"momentum": float(momentum), "epsilon": float(epsilon), "data_layout": "NCHW", **flags}

    def normalized(x: Value) -> Value:
        return op("batch_norm", {"X": x, **slots}, like(x), "Y", "SavedMean SavedVariance", **settings)

    return with_channels_first(x, channels_last, normalized), *state[2:]


def _affine(affine: Sequence[Value], scaled: bool, count: Dim) -> dict[str, Value]:
    """Both are always given, as some of Paddle's kernels need."""
    parts = list(map(ops.ravel, affine))
    scale = parts.pop(0) if scaled and parts else constant(np.ones(operator.index(count), np.float32))
    return {"Scale": scale, "Bias": parts[0] if parts else constant(np.zeros(operator.index(count), np.float32))}


@writes("layer_norm")
def _layer_norm(x: Value, *affine: Value, scaled: bool, shape: Dims, epsilon: float, centered: bool) -> Value:
    _only_float32(x, *affine)
    only_if(centered and 0 <= epsilon <= 1e-3 and x.ndim > len(shape))
    inputs = {"X": x, **_affine(affine, scaled, ops.product(shape))}
    settings = {"epsilon": float(epsilon), "begin_norm_axis": x.ndim - len(shape)}
    return op("layer_norm", inputs, like(x), "Y", "Mean Variance", **settings)


@writes("group_norm")
def _group_norm(
    x: Value, *affine: Value, scaled: bool, groups: int | None, epsilon: float, channels_last: bool
) -> Value:
    _only_float32(x, *affine)
    only_if(3 <= x.ndim <= 5 and 0 <= epsilon <= 1e-3)

    def normalized(x: Value) -> Value:
        inputs = {"X": x, **_affine(affine, scaled, ops.size(x, 1))}
        if groups is None:
            return op("instance_norm", inputs, like(x), "Y", "SavedMean SavedVariance", epsilon=float(epsilon))
        settings = {"epsilon": float(epsilon), "groups": groups, "data_layout": "NCHW"}
        return op("group_norm", inputs, like(x), "Y", "Mean Variance", **settings)

    return with_channels_first(x, channels_last, normalized)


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
    _only_float32(x)
    only_if(x.ndim == 4 and mode != "area" and not antialias and not (align_corners and half_pixel))

    def resized(x: Value) -> Value:
        new = resizing.new_sizes(ops.sizes(x)[2:], sizes, scales)
        is_whole = scales and all(not isinstance(each, Value) and each == int(each) for each in scales)
        by_scale = is_whole or (scales and not (recompute_scales or align_corners))
        factors = [float(each) for each in scales] if by_scale else []
        only_if(all((each * 64).is_integer() for each in factors))  # Paddle finds the sizes in float32
        # Paddle reads an axis that shrinks to 1 at its start.
        may_be_lone = not is_whole and any(isinstance(count, Value) or count == 1 for count in new)
        only_if(lone_at_start or not (half_pixel and mode != "nearest" and may_be_lone))
        # oneDNN, which the Predictor uses by default, finds the nearest pixel from the centres.
        pairs = zip(x.shape[2:], new, strict=True)
        is_repeat = is_whole or (sizes and all(type(a) is type(b) is int and b % a == 0 for a, b in pairs))
        only_if(mode != "nearest" or (is_repeat and not align_corners))
        height, width = (-1, -1) if by_scale else fixed(new)
        method = mode if mode == "nearest" else f"bi{mode}"
        return op(
            f"{method}_interp_v2",
            {"X": x, **({} if by_scale else size_list("SizeTensor", new))},
            Value((*x.shape[:2], *new), x.dtype),
            out_d=-1,
            out_h=height,
            out_w=width,
            scale=np.array(factors, np.float32),
            interp_method=method,
            align_corners=bool(align_corners),
            align_mode=int(not half_pixel),
            data_layout="NCHW",
        )

    return with_channels_first(x, channels_last, resized)


@writes("grid_sample")
def _grid_sample(x: Value, grid: Value, *, linear: bool, padding_mode: str, align_corners: bool, **ties: bool) -> Value:
    if not (x.ndim == 4 and x.dtype == grid.dtype and linear):  # releases round a tie differently
        raise Unwritable("in this mode it needs fixed sizes. Give the input spec a number for each axis")
    settings: dict[str, Any] = {"mode": "bilinear", "padding_mode": padding_mode, "align_corners": bool(align_corners)}
    result = Value((*x.shape[:2], *grid.shape[1:3]), x.dtype)
    return op("grid_sampler", {"X": x, "Grid": grid}, result, "Output", **settings)


@writes("recurrence")
def _recurrence(x: Value, *operands: Value, cell: str, reverse: bool, masked: bool) -> list[Value]:
    count = CELLS[cell][2]
    first, weights = operands[masked : masked + count], operands[masked + count :]
    only_if(
        len(weights) == 4 and x.dtype.name in ("float32", "float64") and None not in weights[0].shape + weights[1].shape
    )
    inputs = {"PreState": [ops.unsqueeze(each, [0]) for each in first], "WeightList": weights}
    if masked:
        steps, lengths = (
            ops.unsqueeze(ops.arange(ops.size(x, 0)), [1]),
            ops.reduced("Sum", ops.cast(operands[0], np.int64), [0]),
        )
        control.require(ops.equal(operands[0], steps < lengths), "a sequence has a gap")
        inputs["SequenceLength"] = [ops.cast(lengths, np.int32)]

    def turned(x: Value) -> Value:
        """Each sequence from its end, if the op runs backwards."""
        if not (masked and reverse):
            return ops.flip(x, [0] * reverse)
        places = ops.unsqueeze(ops.where(operands[0], lengths - 1 - steps, steps), [2])
        return ops.take_along(x, ops.expand(places, ops.sizes(x)), 0)

    width = weights[1].shape[1]
    outputs, states = Value((*x.shape[:2], width), x.dtype), [Value((1, x.shape[1], width), x.dtype) for _ in first]
    spare = {slot: Value([None], np.uint8) for slot in ("Reserve", "DropoutState")}
    sizes = {"input_size": weights[0].shape[1], "hidden_size": width, "num_layers": 1, "is_bidirec": False}
    mode = cell.upper() if cell in ("lstm", "gru") else f"RNN_{cell.upper()}"
    made: dict[str, Any] = {"Out": outputs, "State": states, **spare}
    add("rnn", {"Input": turned(x), **inputs}, made, mode=mode, dropout_prob=0.0, seed=0, is_test=True, **sizes)
    outputs, last = turned(outputs), [ops.squeeze(each, [0]) for each in states]
    if not masked:
        return [outputs, *last]
    # Past a sequence's end Paddle gives zeros, and the op one more step from the states that stand still.
    beyond = layers.recurrent_step(x, *(first if reverse else last), *weights, cell=cell)[0]
    return [ops.where(ops.unsqueeze(operands[0], [2]), outputs, beyond), *last]


@writes("roi_align", checks=True)
def _roi_align(
    x: Value, boxes: Value, counts: Value, *, sizes: Any, scale: float, samples: int, aligned: bool
) -> Value:
    _only_float32(x, boxes)
    return op(
        "roi_align",
        {"X": x, "ROIs": boxes, "RoisNum": ops.cast(counts, np.int32)},
        Value((boxes.shape[0], x.shape[1], *sizes), x.dtype),
        pooled_height=operator.index(sizes[0]),
        pooled_width=operator.index(sizes[1]),
        spatial_scale=float(scale),
        sampling_ratio=samples if samples > 0 else -1,
        aligned=bool(aligned),
    )


def _detections(kind: str, boxes: Value, scores: Value, counts_slot: str, **attrs: Any) -> tuple[Value, Value, Value]:
    _only_float32(boxes, scores)
    found = Value((None, 2 + (boxes.shape[2] or 4)), boxes.dtype)
    counts, index = Value(boxes.shape[:1], np.int32), Value((None, 1), np.int32)
    add(kind, {"BBoxes": boxes, "Scores": scores}, {"Out": found, "Index": index, counts_slot: counts}, **attrs)
    return found, counts, index


@writes("multiclass_nms")
def _multiclass_nms(
    boxes: Value,
    scores: Value,
    *,
    min_score: float,
    candidates: int,
    most: int,
    max_overlap: float,
    eta: float,
    normalized: bool,
    background: int,
) -> tuple[Value, Value]:
    limits = {"score_threshold": float(min_score), "nms_top_k": candidates, "keep_top_k": most}
    overlap = {"nms_threshold": float(max_overlap), "nms_eta": float(eta), "normalized": bool(normalized)}
    found, counts, _ = _detections(
        "multiclass_nms3", boxes, scores, "NmsRoisNum", background_label=background, **limits, **overlap
    )
    return found, ops.cast(counts, np.int64)


@writes("matrix_nms")
def _matrix_nms(
    boxes: Value,
    scores: Value,
    *,
    thresholds: Any,
    before: int,
    after: int,
    sigma: float | None,
    background: int,
    margin: int,
) -> tuple[Value, ...]:
    limits = {"score_threshold": float(thresholds[0]), "post_threshold": float(thresholds[1])}
    counts = {"nms_top_k": before, "keep_top_k": after, "background_label": background}
    decay = {"use_gaussian": sigma is not None, "gaussian_sigma": 2.0 if sigma is None else float(sigma)}
    return _detections("matrix_nms", boxes, scores, "RoisNum", normalized=not margin, **limits, **counts, **decay)


@writes("nms")
def _nms(boxes: Value, *categories: Value, threshold: float) -> Value:
    _only_float32(boxes)
    only_if(len(categories) <= 1 and 0 <= threshold <= 1)
    if not categories:
        return op("nms", {"Boxes": boxes}, Value([None], np.int64), "KeepBoxesIdxs", iou_threshold=float(threshold))

    def one_category(is_waiting: Value, is_kept: Value) -> list[Value]:
        first = ops.position_of("Max", ops.cast(is_waiting, np.int32), 0)
        is_member = ops.equal(categories[0], ops.gather(categories[0], first, 0))
        members, is_waiting = true_places(is_member), is_waiting & ~is_member
        kept = ops.gather(members, _nms(ops.gather(boxes, members, 0), threshold=threshold), 0)
        return [ops.any_of(is_waiting), is_waiting, ops.scatter(is_kept, kept, ops.full(ops.sizes(kept), True, bool))]

    only_if(not categories[0].is_float)
    count = ops.size(boxes, 0)
    flags = [ops.full([count], each, bool) for each in (True, False)]
    return true_places(control.loop(ops.as_value(count > 0, bool), flags, one_category)[1])


@writes("inverse", checks=True)
def _inverse(x: Value) -> Value:
    return op("inverse", {"Input": x}, like(x), "Output")


@writes("cholesky", checks=True)
def _cholesky(x: Value, *, upper: bool) -> Value:
    factor = unary("cholesky", layers.turned(x) if upper else x, upper=False)
    return layers.turned(factor) if upper else factor


@writes("det")
def _det(x: Value) -> Value:
    return op("determinant", {"Input": x}, Value(x.shape[:-2], x.dtype))
