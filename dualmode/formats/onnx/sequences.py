"""ONNX's recurrent layers and its attention."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control
from dualmode.formats.export.rules import layers
from dualmode.formats.export.values import Value, constant
from dualmode.formats.onnx.builder import node, nodes, prefer_opset
from dualmode.formats.onnx.rules import only_if, writes
from dualmode.ops.recurrence import CELLS

#: For each cell: ONNX's op, our gates in its order, and its attributes.
_LAYERS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "tanh": ("RNN", [0], {"activations": ["Tanh"]}),
    "relu": ("RNN", [0], {"activations": ["Relu"]}),
}


def _regrouped(weights: list[Value], gates: list[int]) -> Value:
    """End to end, each with its gates in another order, behind an axis for the direction."""
    width = operator.index(ops.size(weights[0], 0)) // len(gates)
    rows = np.add.outer(np.multiply(gates, width), np.arange(width)).ravel()
    if all(each.known is not None for each in weights):
        return constant(np.concatenate([np.asarray(each.known)[rows] for each in weights])[None])
    return ops.unsqueeze(ops.concat([ops.gather(each, constant(rows), 0) for each in weights], 0), [0])


@writes("recurrence")
def _recurrence(x: Value, *operands: Value, cell: str, reverse: bool, masked: bool) -> list[Value]:
    (kind, gates, attrs), count = _LAYERS[cell], CELLS[cell][2]
    first, weights = operands[masked : masked + count], list(operands[masked + count :])
    only_if(len(weights) == 4 and weights[1].shape[1] is not None)
    width, lengths = weights[1].shape[1], None
    if masked:
        lengths = ops.reduced("Sum", ops.cast(operands[0], np.int64), [0])
        is_prefix = ops.equal(operands[0], ops.unsqueeze(ops.arange(ops.size(x, 0)), [1]) < lengths)
        control.require(is_prefix, "a sequence has a gap")
    matrices = [_regrouped(each, gates) for each in (weights[:1], weights[1:2], weights[2:])]
    inputs = [x, *matrices, ops.cast(lengths, np.int32) if lengths is not None else None]
    results = [
        Value((x.shape[0], 1, x.shape[1], width), x.dtype),
        *(Value((1, x.shape[1], width), x.dtype) for _ in first),
    ]
    direction = "reverse" if reverse else "forward"
    inputs += [ops.unsqueeze(each, [0]) for each in first]
    outputs, *last = nodes(kind, inputs, results, hidden_size=width, direction=direction, **attrs)
    outputs, last = ops.squeeze(outputs, [1]), [ops.squeeze(each, [0]) for each in last]
    if lengths is None:
        return [outputs, *last]
    last = [ops.where(ops.unsqueeze(lengths > 0, [1]), *pair) for pair in zip(last, first, strict=True)]
    # Past a sequence's end ONNX gives zeros, and the op one more step from the states that stand still.
    beyond = layers.recurrent_step(x, *(first if reverse else last), *weights, cell=cell)[0]
    return [ops.where(ops.unsqueeze(operands[0], [2]), outputs, beyond), *last]


def _made_by(value: Value, *kinds: str) -> list[Any]:
    """The inputs of the step that made `value`, if that is of one of these kinds."""
    return value.maker.inputs if value.maker is not None and value.maker.kind in kinds else []


def _unscaled(x: Value) -> tuple[Value, float]:
    for kind, position in (("Mul", 0), ("Mul", 1), ("Div", 1)):
        if (pair := _made_by(x, kind)) and pair[position].known is not None and not pair[position].ndim:
            factor = float(pair[position].known)
            return (pair[1 - position], factor if kind == "Mul" else 1 / factor) if factor > 0 else (x, 1.0)
    return x, 1.0


@writes("matmul")
def _attention(weights: Value, values: Value, *, transpose_x: bool, transpose_y: bool) -> Value:
    """`softmax(scale * queries @ keys.T + mask) @ values`, found by looking back from its last product."""
    prefer_opset(23)
    only_if(not (transpose_x or transpose_y) and weights.ndim == values.ndim == 4 and _made_by(weights, "Softmax"))
    only_if(weights.maker is not None and weights.maker.attrs["axis"] == 3)
    scores, *mask = _made_by(_made_by(weights, "Softmax")[0], "Add") or _made_by(weights, "Softmax")
    scores, scale = _unscaled(scores)
    only_if(_made_by(scores, "MatMul") and scores.shape == weights.shape)
    (queries, factor), columns = _unscaled(_made_by(scores, "MatMul")[0]), _made_by(scores, "MatMul")[1]
    only_if(queries.ndim == columns.ndim == 4 and queries.shape[:2] == columns.shape[:2] == values.shape[:2])
    is_turned = columns.maker is not None and columns.maker.attrs.get("perm") == (0, 1, 3, 2)
    keys = _made_by(columns, "Transpose")[0] if is_turned else layers.turned(columns)
    masks = [ops.expand(each, [*ops.sizes(each)[:-2], ops.size(queries, 2), ops.size(keys, 2)]) for each in mask]
    result = Value((*queries.shape[:3], values.shape[3]), values.dtype)
    return node("Attention", [queries, keys, values, *masks], result, scale=scale * factor)
