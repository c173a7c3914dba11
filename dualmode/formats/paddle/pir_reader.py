"""Reading the JSON program of Paddle 3.x."""

from __future__ import annotations

import json
from typing import Any

from dualmode.formats.paddle.program import PIR, Block, Declared, Operation, PaddleProgram
from dualmode.foundation.errors import FileFormatError

_DTYPES = {
    **{f"0.t_f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"0.t_i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"0.t_c{bits}": f"complex{bits}" for bits in (64, 128)},
    "0.t_ui8": "uint8",
    "0.t_bool": "bool",
    "0.t_bf16": "bfloat16",
}
_DIALECTS = {"0": PIR + "builtin.", "1": PIR, "2": PIR + "cf."}


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise FileFormatError(f"it is damaged: it has {value!r:.40} where it needs a {kind.__name__}")
    return value


def _value(attribute: Any) -> Any:
    if "VD" in attribute:
        return float(attribute["VD"])
    data = attribute.get("D")
    if attribute["#"] == "0.a_array":
        return [_value(item) for item in data]
    if attribute["#"] == "1.a_scalar":  # the dtype, and then one number or a complex number's two
        return data[1] if len(data) == 2 else complex(*data[1:])
    return data


def _declared(stored: Any) -> Declared:
    if stored and stored["#"] == "0.t_dtensor":
        shape = tuple(_typed(size, int) for size in stored["D"][1])
        return Declared(_DTYPES.get(stored["D"][0]["#"], "unknown"), shape)
    return Declared("unknown", ())


class _Reader:
    def __init__(self) -> None:
        self.program = PaddleProgram(Block(), {}, [], {})
        self.fetches: list[tuple[int, str]] = []

    def define(self, value: Any, block: Block) -> str:
        name = f"%{value['%'] if '%' in value else value['#']}"
        block.variables[name] = self.program.declared[name] = _declared(value.get("TT"))
        return name

    def weight(self, entry: Any) -> None:
        variable, name = self.define(entry["O"], self.program.main), _typed(entry["A"][3], str)
        is_stored, _, is_trained = entry.get("OA", (1, 0, 1))
        if not is_stored:  # an RNN's dropout state
            self.program.main.ops.append(Operation(PIR + "builtin.absent", {}, {0: [variable]}, {}))
        elif name in self.program.weights:
            first = self.program.weights[name]
            self.program.main.ops.append(Operation(PIR + "share_data", {0: [first]}, {0: [variable]}, {}))
        else:
            self.program.weights[name] = variable
            self.program.frozen.update(() if is_trained else [name])

    def block(self, region: Any, block: Block) -> Block:
        (stored,) = region["blocks"]
        block.arguments = [self.define(argument, block) for argument in stored["args"]]
        for entry in stored["ops"]:
            if entry["#"] == "p":
                self.weight(entry)
                continue
            dialect, _, name = entry["#"].partition(".")
            op = Operation(
                _DIALECTS.get(dialect, f"{PIR}{dialect}.") + name,
                {at: [f"%{each['%']}"] if each["%"] else [] for at, each in enumerate(entry["I"])},
                {at: [self.define(each, block)] for at, each in enumerate(entry["O"])},
                {each["N"]: _value(each["AT"]) for each in entry["A"]},
                [self.block(inner, Block()) for inner in entry.get("regions", ()) if inner["blocks"]],
            )
            if op.type == PIR + "builtin.combine":
                op.inputs = {0: op.reads()}
            if op.type == PIR + "cf.yield":
                block.results = op.reads()
            elif op.type in (PIR + "data", PIR + "feed"):
                block.arguments += op.outputs[0]
                self.program.input_names.append(_typed(op.attrs["name"], str))
            elif op.type == PIR + "fetch":
                self.fetches.append((op.attrs["col"], op.inputs[0][0]))
            elif op.type != PIR + "builtin.shadow_output":  # which only gives a value a name
                block.ops.append(op)
        return block


def read(data: bytes) -> PaddleProgram:
    try:
        document = json.loads(data)  # from bytes, so that it finds the encoding and skips a byte-order mark
    except ValueError as error:
        raise FileFormatError(f"it is truncated or damaged ({error})") from None
    if document.get("base_code", {}).get("magic") != "pir":
        raise FileFormatError("it is JSON, but not a program of Paddle's")
    reader = _Reader()
    reader.program.release = 3, _typed(document["base_code"]["version"], int) - 1  # the format's number is 1 in 3.0
    main = reader.block(document["program"]["regions"][0], reader.program.main)
    main.results = [name for _, name in sorted(reader.fetches)]
    return reader.program
