"""Reading the protobuf program of Paddle 1.x and 2.x."""

from __future__ import annotations

from typing import Any

from dualmode.formats.paddle import schema
from dualmode.formats.paddle.program import Block, Declared, Operation, PaddleProgram, Reference, Release
from dualmode.formats.tensor_records import DTYPE_NAMES
from dualmode.foundation.errors import FileFormatError

_DENSE, _ARRAY = 7, 13
#: The slots in which an op with a block lists what the block uses. The block itself is the better witness.
_SUMMARY_SLOTS = {"conditional_block": "Cond", "conditional_block_infer": "Cond", "while": "Condition"}


def _scalar(message: Any) -> Any:
    pair = complex(message.pair.real, message.pair.imaginary)
    return {1: message.flag, 2: message.integer, 3: message.real, 4: pair}[message.kind]


def _value(attribute: Any) -> Any:
    field = schema.VALUE_FIELDS[attribute.kind]
    converters = {"text": lambda raw: raw.decode(errors="replace"), "variable": Reference, "scalar": _scalar}
    convert: Any = converters.get(field.removesuffix("s"), lambda plain: plain)
    stored = getattr(attribute, field)
    return [convert(item) for item in stored] if field.endswith("s") else convert(stored)


def _declared(variable: Any) -> Declared:
    is_array = variable.type.kind == _ARRAY
    holder = variable.type.array if is_array else variable.type.dense
    return Declared(
        DTYPE_NAMES.get(holder.tensor.dtype, "unknown"), tuple(holder.tensor.shape), is_array, holder.lod_level
    )


def _block(stored: Any, index: int, seen: set[int]) -> Block:
    if index in seen:
        raise FileFormatError(f"its block {index} is used twice")
    seen.add(index)
    block = Block(variables={variable.name: _declared(variable) for variable in stored[index].variables})
    for message in stored[index].ops:
        inputs, outputs = (
            {slot.name: list(slot.variables) for slot in slots if slot.variables}
            for slots in (message.inputs, message.outputs)
        )
        attrs = {each.name: _value(each) for each in message.attrs if each.name != "op_callstack"}
        op = Operation(message.type, inputs, outputs, attrs)
        if op.type in _SUMMARY_SLOTS:
            op.inputs, op.outputs = {0: inputs[_SUMMARY_SLOTS[op.type]]}, {}
            op.type, op.blocks = op.type.removesuffix("_infer"), [_block(stored, attrs.pop("sub_block"), seen)]
        if op.type == "fake_channel_wise_quantize_abs_max" and attrs.get("is_test"):  # then it reads that output
            op.inputs["OutScale"] = outputs["OutScale"]
        block.ops.append(op)
    return block


def _release(message: Any) -> Release:
    """Early releases and development builds have no number. Only since 2.0 does a file list the versions of ops."""
    if number := message.version.number:
        return number // 1_000_000, number // 1000 % 1000
    return (2, 6) if message.op_versions else (1, 8)


def read(data: bytes) -> PaddleProgram:
    from google.protobuf.message import DecodeError

    try:
        message = schema.program_message().FromString(data)
    except DecodeError:
        raise FileFormatError("it is truncated, damaged or not a program") from None
    if not (stored := message.blocks):
        raise FileFormatError("it holds no program")
    main = _block(stored, 0, set())
    ends = sorted((op for op in main.ops if op.type in ("feed", "fetch")), key=lambda op: op.attrs["col"])
    main.arguments = [op.outputs["Out"][0] for op in ends if op.type == "feed"]
    main.results = [op.inputs["X"][0] for op in ends if op.type == "fetch"]
    main.ops = [op for op in main.ops if op.type not in ("feed", "fetch")]
    variables = [variable for block in reversed(stored) for variable in block.variables]
    weights = {each.name: each.name for each in variables if each.persistable and each.type.kind == _DENSE}
    return PaddleProgram(
        main, {each.name: _declared(each) for each in variables}, main.arguments, weights, _release(message)
    )
