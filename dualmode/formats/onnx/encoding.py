"""A Function as an ONNX model."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dualmode.core.function import Function
from dualmode.formats.export.naming import FreshNames
from dualmode.formats.export.values import Block, Value
from dualmode.formats.export.walk import exported
from dualmode.formats.onnx import detection, rules, sequences
from dualmode.formats.onnx.builder import NeedsOpset, OnnxBuilder
from dualmode.foundation.errors import ExportError

__all__ = ["Model", "detection", "encode", "rules", "sequences"]

#: The newest that TensorRT 8.6 and OpenVINO 2023 read, and the first with LayerNormalization.
USUAL_OPSET = 17
#: Smaller constants stay in the graph, where shape inference can read them.
_LEAST_WEIGHT_BYTES = 1024


@dataclasses.dataclass
class Model:
    """`proto` declares the weights as external data, and `weights` has them by name."""

    proto: onnx.ModelProto
    weights: dict[str, np.ndarray]

    @property
    def weight_bytes(self) -> int:
        return sum(each.nbytes for each in self.weights.values())

    def whole(self) -> onnx.ModelProto:
        """With the weights inside, which protobuf allows up to 2 GB."""
        proto = onnx.ModelProto()
        proto.CopyFrom(self.proto)
        for tensor in proto.graph.initializer:
            if tensor.name in self.weights:
                tensor.CopyFrom(numpy_helper.from_array(self.weights[tensor.name], tensor.name))
        return proto


def encode(function: Function, opset: int | None = None, shapes: Sequence[Any] | None = None) -> Model:
    """Without an `opset`, at the usual one or the first after it that holds the model. For `shapes`, see `exported`."""
    builder = OnnxBuilder(opset or USUAL_OPSET, is_pinned=opset is not None)
    while True:
        try:
            block = exported(function, builder, shapes)
            break
        except NeedsOpset as need:
            builder = OnnxBuilder(need.opset, is_pinned=False)
    if odd := {each.dtype.name for each in (*block.inputs, *block.outputs) if each.dtype.kind == "V"}:
        raise ExportError(f"ONNX Runtime takes and gives no {odd.pop()}. Cast the model's inputs and results.")
    encoder = _Encoder()
    graph = encoder.graph(block, [f"fetch_name_{index}" for index in range(len(block.outputs))])
    graph.initializer.extend(encoder.initializers)
    imports = [helper.make_opsetid("", builder.opset)]
    proto = helper.make_model(graph, opset_imports=imports, ir_version=helper.find_min_ir_version_for(imports))
    proto.producer_name = "dualmode"
    return Model(proto, encoder.weights)


class _Encoder:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.fresh = FreshNames()
        self.small: dict[Hashable, str] = {}
        self.initializers: list[onnx.TensorProto] = []
        self.weights: dict[str, np.ndarray] = {}

    def name(self, value: Value | None) -> str:
        if value is not None and value not in self.names:
            self.names[value] = self.constant(value)
        return "" if value is None else self.names[value]

    def constant(self, value: Value) -> str:
        array = np.asarray(value.known, order="C")
        if array.nbytes >= _LEAST_WEIGHT_BYTES and array.dtype.kind != "V":
            tensor = onnx.TensorProto(name=self.fresh(value.name or "weight"), dims=array.shape, data_type=_code(array))
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="weights")
            self.weights[tensor.name] = array
        else:
            if (key := (value.name, array.dtype, array.shape, array.tobytes())) in self.small:
                return self.small[key]
            tensor = numpy_helper.from_array(array, self.small.setdefault(key, self.fresh(value.name or "constant")))
        self.initializers.append(tensor)
        return tensor.name

    def graph(self, block: Block, output_names: Sequence[str] | None = None) -> onnx.GraphProto:
        """`output_names` are for the whole model."""
        self.names.update((each, self.fresh(each.name or "carried")) for each in block.inputs)
        results = [self.fresh(name) for name in output_names or ["result"] * len(block.outputs)]
        made = {each for step in block.steps for each in step.outputs}
        for value, name in zip(block.outputs, results, strict=True):
            if value in made:
                self.names.setdefault(value, name)
        nodes = []
        for step in block.steps:
            name = self.fresh(f"{step.label}/{step.kind}" if step.label else step.kind)
            names = [self.names.setdefault(each, self.fresh(f"{step.kind.lower()}_out")) for each in step.outputs]
            attrs = {key: self.attribute(value) for key, value in step.attrs.items()}
            nodes.append(helper.make_node(step.kind, list(map(self.name, step.inputs)), names, name, **attrs))
        for value, name in zip(block.outputs, results, strict=True):
            if self.name(value) != name:
                nodes.append(helper.make_node("Identity", [self.name(value)], [name], self.fresh("Identity")))
        is_named = output_names is not None
        inputs = [_declaration(self.names[each], each, is_named) for each in block.inputs]
        outputs = [_declaration(*pair, is_named) for pair in zip(results, block.outputs, strict=True)]
        return helper.make_graph(nodes, self.fresh("graph"), inputs, outputs)

    def attribute(self, value: Any) -> Any:
        if isinstance(value, Block):
            return self.graph(value)
        return helper.np_dtype_to_tensor_dtype(value) if isinstance(value, np.dtype) else value


def _code(typed: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(typed.dtype)


def _declaration(name: str, value: Value, is_named: bool) -> onnx.ValueInfoProto:
    """Each open axis has a name of its own, since ONNX Runtime takes one name for one size."""
    shape = [f"{name}_axis_{axis}" if size is None and is_named else size for axis, size in enumerate(value.shape)]
    return helper.make_tensor_value_info(name, _code(value), shape)
