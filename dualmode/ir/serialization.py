"""A Graph as plain JSON data, and back. Arrays go to a table of their own."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from dualmode.foundation import file_limits, sizes
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.foundation.errors import CaptureError, FileFormatError
from dualmode.foundation.sites import Site
from dualmode.ir import blocks, gradient  # noqa: F401  (they register ops that a file may name)
from dualmode.ir.graph import Aval, Graph, Literal, Node, Reliance, Var
from dualmode.ir.verifier import verify
from dualmode.ops.framework_ops import FrozenArray
from dualmode.ops.registry import OPS

# Loaded shapes are only printed and checked, never computed with, so one unknown size serves for all.
_ANY_SIZE = sizes.unknown()


def encode_aval(aval: Aval) -> dict[str, Any]:
    return {"dtype": aval.dtype.name, "shape": [size if type(size) is int else None for size in aval.shape]}


def decode_aval(data: Mapping[str, Any]) -> Aval:
    if not all(size is None or (type(size) is int and size >= 0) for size in data["shape"]):
        raise FileFormatError("a variable has a size that is no count")
    file_limits.require_shape(data["shape"])
    return Aval(tuple(_ANY_SIZE if size is None else int(size) for size in data["shape"]), numpy_dtype(data["dtype"]))


def encode_graph(graph: Graph, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Constants are added to `arrays`."""
    numbers: dict[Var, int] = {}

    def define(var: Var) -> dict[str, object]:
        numbers[var] = len(numbers)
        return {"name": var.name, **encode_aval(var.aval), "relied": int(var.reliance), "hint": var.is_hint}

    def encode(value: object) -> object:
        if isinstance(value, tuple):
            return [encode(item) for item in value]
        if isinstance(value, Var):
            return {"var": numbers[value]}
        if isinstance(value, Literal):
            return {"literal": encode(value.value), "dtype": value.aval.dtype.name}
        if isinstance(value, Graph):
            return {"block": encode_graph(value, arrays)}
        if isinstance(value, FrozenArray):
            arrays[f"constant.{value.digest}"] = value.array
            return {"array": f"constant.{value.digest}"}
        if isinstance(value, complex):
            return {"complex": encode((value.real, value.imag))}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(float(value))}
        return value

    def encode_node(node: Node) -> dict[str, object]:
        if node.op.save_refusal is not None:
            raise CaptureError(f"{node.site}: {node.op.save_refusal}")
        return {
            "op": node.op.name,
            "inputs": encode(node.inputs),
            "attrs": {name: encode(value) for name, value in node.attrs},
            "outputs": [define(var) for var in node.outputs],
            "layer": node.layer,
            # The file's name finds the line again; its folder would only leak the author's paths.
            "site": node.site and [os.path.basename(node.site.file), node.site.line],
        }

    inputs = [define(var) for var in graph.inputs]
    return {"inputs": inputs, "ops": [encode_node(node) for node in graph.nodes], "outputs": encode(graph.outputs)}


def decode_graph(data: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Graph:
    graph = _decode_graph(data, arrays)
    verify(graph)
    return graph


def _decode_graph(data: Mapping[str, Any], arrays: Mapping[str, np.ndarray], depth: int = 0) -> Graph:
    file_limits.require("a nesting", depth, file_limits.NESTING)
    file_limits.require("an op count", len(data["ops"]), file_limits.OPS)
    variables: dict[int, Var] = {}

    def define(entry: Mapping[str, Any]) -> Var:
        var = variables[len(variables)] = Var(decode_aval(entry), str(entry["name"]), bool(entry["hint"]))
        var.reliance = Reliance(entry["relied"])
        return var

    def decode(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(decode, value))
            case {"var": number}:
                return variables[number]
            case {"literal": number, "dtype": dtype}:
                return Literal(decode(number), numpy_dtype(dtype))
            case {"block": block}:
                return _decode_graph(block, arrays, depth + 1)
            case {"array": key}:
                return FrozenArray(arrays[key])
            case {"complex": parts}:
                return complex(*decode(parts))
            case {"float": text}:
                return float(text)
            case dict():
                raise FileFormatError(f"an attribute has the unknown form {sorted(value)}")
        return value

    def decode_node(entry: Mapping[str, Any]) -> Node:
        if entry["op"] not in OPS and entry["op"].startswith("user."):
            raise FileFormatError(f"it uses the op {entry['op'][5:]!r}; first run the interop.register_op that made it")
        if entry["op"] not in OPS:
            raise FileFormatError(f"it uses the op {entry['op']!r}, which this version lacks; upgrade dualmode")
        inputs = decode(entry["inputs"])
        attrs = tuple((name, decode(value)) for name, value in entry["attrs"].items())
        site = Site(*entry["site"]) if entry["site"] else None
        return Node(OPS[entry["op"]], inputs, attrs, tuple(map(define, entry["outputs"])), site, str(entry["layer"]))

    inputs = [define(entry) for entry in data["inputs"]]
    nodes = [decode_node(entry) for entry in data["ops"]]
    return Graph(inputs, nodes, decode(data["outputs"]))
