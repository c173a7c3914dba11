"""Changing an attribute of an op that is recorded already."""

from __future__ import annotations

import weakref

from dualmode.ir import shapes
from dualmode.ir.graph import Node, map_attrs
from dualmode.static.recorder import Recorder

#: Attributes that were set on an op which does not read them.
notes: weakref.WeakKeyDictionary[Node, dict[str, object]] = weakref.WeakKeyDictionary()

#: Paddle's ops read these. Ours take them under other names or as operands, so keeping them would mislead.
_READ_BY_PADDLE = frozenset(
    "alpha axis bias ceil_mode data_format data_layout dilations dim dropout_implementation global_pooling "  # noqa: SIM905
    "ignore_index is_sparse keep_dim ksize max min paddings pooling_type scale shape soft_label strides "
    "transpose_X transpose_Y use_global_stats value".split()
)


def set_attribute(recorder: Recorder, node: Node, name: str, value: object) -> None:
    op, before = node.op, node.attrs
    if name == "is_test" and op.training_attr:
        name, value = op.training_attr, not value
    name = "p" if name == "dropout_prob" and "p" in op.attributes else name
    if name not in op.attributes:
        if name in _READ_BY_PADDLE:
            raise NotImplementedError(f"{op.name} has no attribute {name!r} here. Build the op with the new value.")
        notes.setdefault(node, {})[name] = value
        return
    after = map_attrs(lambda leaf: leaf, tuple((dict(before) | {name: value}).items()))
    if after == before:
        return
    # An op that was recorded in test mode has no way to write its state back.
    is_fixed = (
        node not in recorder.nodes
        or node.attr_vars
        or (name == op.training_attr and value and node.outputs[-1] not in recorder.replaced)
    )
    avals = [atom.aval for atom in node.inputs]
    if is_fixed or repr(shapes.forecast(op, avals, after)) != repr(shapes.forecast(op, avals, before)):
        raise NotImplementedError(f"{name!r} of this {op.name} cannot change now. Build the op with the new value.")
    node.attrs = after
    for other in recorder.nodes:
        if other.op.is_gradient and other.inputs[: len(node.inputs)] == node.inputs:
            attrs = dict(other.attrs)
            if (attrs["op"], attrs["attrs"]) == (op.name, before):
                other.attrs = tuple((attrs | {"attrs": after}).items())
    for variable in recorder.variables.values():
        record = variable._edge and variable._edge.record
        if record and variable._value in node.outputs and record.op is op:
            record.attrs = after
    recorder.edits += 1
