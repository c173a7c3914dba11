"""The protobuf messages of a 1.x or 2.x program, as far as inference needs them."""

from __future__ import annotations

import functools
from typing import Any

#: Each field is "number name type", with a star for a repeated one. Enumerations are read as plain numbers.
_MESSAGES = {
    "Program": "1 blocks Block*, 4 version Version, 5 op_versions bytes",
    "Version": "1 number int64",
    "Block": "1 index int32, 2 parent int32, 3 variables Variable*, 4 ops Op*",
    "Variable": "1 name string, 2 type Type, 3 persistable bool, 4 is_fed bool",
    "Type": "1 kind int32, 3 dense Holder, 4 array Holder",
    "Holder": "1 tensor Layout, 2 lod_level int32",
    "Layout": "1 dtype int32, 2 shape int64*",
    "Op": "1 inputs Slot*, 2 outputs Slot*, 3 type string, 4 attrs Attribute*",
    "Slot": "1 name string, 2 variables string*",
    "Attribute": (
        "1 name string, 2 kind int32, 3 int32 int32, 4 float32 float, 5 text bytes, 6 int32s int32*, "
        "7 float32s float*, 8 texts bytes*, 10 flag bool, 11 flags bool*, 12 block int32, 13 int64 int64, "
        "14 blocks int32*, 15 int64s int64*, 16 float64s double*, 17 variable string, 18 variables string*, "
        "19 float64 double, 20 scalar Scalar, 21 scalars Scalar*"
    ),
    "Scalar": "1 kind int32, 2 flag bool, 3 integer int64, 4 real double, 5 pair Complex",
    "Complex": "1 real double, 2 imaginary double",
}
#: The field that holds an attribute's value, by the attribute's kind.
VALUE_FIELDS = (
    *("int32", "float32", "text", "int32s", "float32s", "texts", "flag", "flags", "block", "int64", "blocks"),
    *("int64s", "float64s", "variable", "variables", "float64", "scalar", "scalars"),
)
_PACKAGE = "dualmode.formats.paddle"


@functools.cache
def program_message(syntax: str = "proto3") -> Any:
    """Write with "proto2", as Paddle requires fields that proto3 leaves out when they are 0."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    # Paddle writes proto2. The bytes are the same, and only proto3 refuses a string that is not UTF-8.
    file = descriptor_pb2.FileDescriptorProto(name="paddle_program.proto", package=_PACKAGE, syntax=syntax)
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            field, kind = message.field.add(name=name, number=int(number), label=label), kind.rstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()  # a private one, so that Paddle's own messages can be loaded too
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.Program"))
