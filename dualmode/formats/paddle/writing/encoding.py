"""A Function as the bytes of Paddle's files."""

from __future__ import annotations

import collections
import dataclasses
import pickle
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode.core.function import Function
from dualmode.core.tensor import Parameter, Tensor
from dualmode.formats import tensor_records
from dualmode.formats.export.naming import FreshNames
from dualmode.formats.export.values import Block, Step, Value, constant
from dualmode.formats.export.walk import exported
from dualmode.formats.paddle import schema
from dualmode.formats.paddle.writing import arithmetic, layout, rules
from dualmode.formats.paddle.writing.builder import PaddleBuilder
from dualmode.formats.paddle.writing.steps import DTYPE_CODES, EIGEN_RANK, SLOTS, Long, as_attribute, filling, like
from dualmode.foundation.errors import ExportError

__all__ = ["Model", "arithmetic", "encode", "layout", "rules"]

#: 2.6.2, whose meaning of each op the file has.
_RELEASE = 2_006_002
_DENSE, _FEED_LIST, _FETCH_LIST, _SCOPES = 7, 9, 10, 11
#: A larger constant is stored with the weights.
_MOST_INLINE_ELEMENTS = 1024
_INLINE_VALUES = {"float32": "fp32_values", "int32": "int32_values", "int64": "int64_values"}
_PRODUCTS = ("conv2d", "depthwise_conv2d", "conv2d_transpose", "matmul_v2")
#: The ops that a pass fuses with the one before, whatever their dtype.
_FUSED = ("abs", "gelu", "hard_swish", "relu", "sigmoid", "sqrt", "tanh")

Names = Mapping[str, Sequence[str]]


@dataclasses.dataclass
class Model:
    """The contents of `.pdmodel`, `.pdiparams` and `.pdiparams.info`."""

    program: bytes
    weights: bytes
    notes: bytes


def encode(function: Function, state: Mapping[str, Tensor] | None = None) -> Model:
    """`state` has the weights by the `state_dict` keys that they are to keep."""
    builder = PaddleBuilder()
    block = exported(function, builder)
    if odd := {each.dtype.name for each in (*block.inputs, *block.outputs)} - (DTYPE_CODES.keys() - {"int16"}):
        raise ExportError(f"Paddle's Predictor takes and gives no {odd.pop()}. Cast the model's inputs and results.")
    encoder = _Encoder(block)
    keys = {id(tensor): key for key, tensor in reversed(list((state or {}).items()))}
    tensors = dict(zip(builder.state, function.state, strict=True))
    weights = sorted(encoder.weights.items())
    notes = {name: _note(tensors.get(value), keys) for name, value in weights}
    records = (tensor_records.TensorRecord(np.asarray(value.known)) for _, value in weights)
    return Model(
        encoder.program.SerializeToString(), b"".join(map(tensor_records.encode, records)), pickle.dumps(notes, 2)
    )


def _note(tensor: Tensor | None, keys: Mapping[int, str]) -> dict[str, object]:
    note: dict[str, object] = {"stop_gradient": tensor is None or tensor.stop_gradient}
    note |= {"structured_name": keys[id(tensor)]} if id(tensor) in keys else {}
    return note | ({"trainable": not tensor.stop_gradient} if isinstance(tensor, Parameter) else {})


def _set_attribute(message: Any, value: Any) -> None:
    """An array keeps its dtype. Other numbers are stored in 32 bits, but for a `Long`."""
    if isinstance(value, np.ndarray):
        field, value = f"{value.dtype.name}s", value.ravel().tolist()
    elif isinstance(value, (list, tuple)):
        field, value = "int32s", list(map(int, value))
    elif isinstance(value, str):
        field, value = "text", value.encode()
    elif message.name == "sub_block":
        field = "block"
    else:
        value = value.item() if isinstance(value, np.generic) else value
        field = {bool: "flag", int: "int32", float: "float32", Long: "int64"}[type(value)]
    message.kind = schema.VALUE_FIELDS.index(field)
    getattr(message, field).extend(value) if field.endswith("s") else setattr(message, field, value)


def _needing_own_weights(block: Block) -> set[Step]:
    """The steps that must not share a weight: a pass folds the next op into it, or oneDNN knows a kernel by it."""
    readers = collections.defaultdict(list)
    for step in block.walk():
        for each in step.inputs:
            readers[each].append(step)

    def is_folded(value: Value, depth: int = 0) -> bool:
        return any(
            step.kind in ("batch_norm", "scale")
            or (step.kind == "elementwise_add" and not depth and is_folded(step.outputs[0], 1))
            for step in readers[value]
        )

    def is_at_risk(step: Step) -> bool:
        weight = step.inputs[1]
        assert weight is not None
        others = [each for each in readers[weight] if each is not step]
        if any(each.kind == step.kind and each.inputs == step.inputs for each in others):
            return True
        return weight.known is not None and bool(others or weight in block.outputs) and is_folded(step.outputs[0])

    return {step for step in block.steps if step.kind in (*_PRODUCTS, "conv3d") and is_at_risk(step)}


def _trips_passes(block: Block) -> bool:
    """Whether the model has what the Predictor's passes and oneDNN get wrong: rare dtypes, shapes or constants."""

    def is_rare(step: Step, value: Value) -> bool:
        if step.kind == "cast":
            return value.dtype.name in ("int16", "float16", "bfloat16")
        return value.ndim > EIGEN_RANK or (value.dtype == np.float64 and step.kind in (*_PRODUCTS, *_FUSED))

    varying = set(block.inputs)
    for step in block.steps:
        if step.blocks or not varying.isdisjoint(step.inputs):
            varying.update(step.outputs)
        elif step.kind == "matmul_v2":  # folding it crashes
            return True
    if varying.isdisjoint(block.outputs):
        return True
    return any(0 in each.shape for each in (*block.inputs, *block.outputs)) or any(
        is_rare(step, each) for step in block.steps for each in (*step.inputs, *step.outputs) if each is not None
    )


class _Encoder:
    def __init__(self, block: Block) -> None:
        self.program = schema.program_message("proto2")()
        self.program.version.number = _RELEASE
        self.main = self.current = self.program.blocks.add(index=0, parent=-1)
        self.fresh = FreshNames()
        self.names: dict[Value, str] = {}
        self.weights: dict[str, Value] = {}
        self.stored: dict[Hashable, str] = {}
        self.shielded = _needing_own_weights(block)
        self.whole(block)

    def whole(self, block: Block) -> None:
        self.names.update((each, self.variable(each.name or "x", each, is_fed=True)) for each in block.inputs)
        feed, fetch = self.special("feed", _FEED_LIST), self.special("fetch", _FETCH_LIST)
        for column, each in enumerate(block.inputs):
            self.op("feed", {"X": [feed]}, {"Out": [self.names[each]]}, {"col": column})
        for column, name in enumerate(self.sheltered(block) if _trips_passes(block) else self.exposed(block)):
            self.op("fetch", {"X": [name]}, {"Out": [fetch]}, {"col": column})
        if not self.weights:  # Paddle cannot open an empty file of weights
            self.weight(constant([0], np.float32))

    def exposed(self, block: Block) -> list[str]:
        """Write the steps, and return a variable of its own for each result."""
        self.steps(block)
        return [
            self.copy(self.name(each), self.variable(f"fetch_name_{column}", each))
            if each.maker is None or each in block.outputs[:column]
            else self.name(each)
            for column, each in enumerate(block.outputs)
        ]

    def sheltered(self, block: Block) -> list[str]:
        """The same in a branch that is always taken, since Paddle optimises only the outermost block."""
        results = [self.variable(f"fetch_name_{column}", each) for column, each in enumerate(block.outputs)]
        always = self.variable("always.tmp", Value((), bool))
        for _ in range(2):  # Paddle would take the branch for a constant, but folds no variable that is set twice
            self.copy(self.name(constant(True)), always)
        self.conditional(always, block, results)
        return results

    def conditional(self, condition: str, block: Block, targets: list[str]) -> None:
        index, read = self.inner(block, targets)
        made = {"Out": targets, "Scope": [self.special("scope", _SCOPES)]}
        attrs = {"sub_block": index, "is_scalar_condition": True}
        self.op("conditional_block", {"Cond": [condition], "Input": read}, made, attrs)

    def variable(self, stem: str, value: Value, is_fed: bool = False, is_weight: bool = False) -> str:
        block = self.main if is_weight else self.current
        message = block.variables.add(name=self.fresh(stem), persistable=is_weight, is_fed=is_fed)
        message.type.kind, layout = _DENSE, message.type.dense.tensor
        layout.dtype = DTYPE_CODES[value.dtype.name]
        layout.shape.extend(-1 if size is None else size for size in value.shape)
        return message.name

    def special(self, stem: str, kind: int) -> str:
        message = self.current.variables.add(name=self.fresh(stem), persistable=kind != _SCOPES)
        message.type.kind = kind
        return message.name

    def op(self, kind: str, inputs: Names, outputs: Names, attrs: Mapping[str, object]) -> None:
        message = self.current.ops.add(type=kind)
        for slots, names in ((message.inputs, inputs), (message.outputs, outputs)):
            for slot, variables in names.items():
                slots.add(name=slot, variables=variables)
        for name, value in attrs.items():
            _set_attribute(message.attrs.add(name=name), value)

    def copy(self, source: str, target: str) -> str:
        self.op("assign", {"X": [source]}, {"Out": [target]}, {})
        return target

    def weight(self, value: Value) -> str:
        name = self.names[value] = self.variable(value.name or "constant", value, is_weight=True)
        self.weights[name] = value
        return name

    def name(self, value: Any) -> str:
        """A small constant is made anew by each block that reads it."""
        if value in self.names:
            return self.names[value]
        array, dtype = value.known, value.dtype
        is_usual = dtype.name in (*_INLINE_VALUES, "bool", "float64")
        is_filled = not array.size or (is_usual and as_attribute(value) is not None)
        if not is_filled and (value.name or dtype.name not in _INLINE_VALUES or array.size > _MOST_INLINE_ELEMENTS):
            return self.weight(value)
        if (key := (self.current.index, dtype, array.shape, array.tobytes())) not in self.stored:
            made = {"Out": [self.stored.setdefault(key, self.variable("constant.tmp", value))]}
            if is_filled:
                self.op("fill_constant", {}, made, filling(array.item() if array.size else 0, dtype, array.shape))
            else:
                attrs = {"shape": array.shape, "dtype": DTYPE_CODES[dtype.name], _INLINE_VALUES[dtype.name]: array}
                self.op("assign_value", {}, made, attrs)
        return self.stored[key]

    def steps(self, block: Block) -> None:
        for step in block.steps:
            {"If": self.branch, "Loop": self.loop}.get(step.kind, self.plain)(step)

    def results(self, step: Step, stem: str) -> list[str]:
        self.names.update((each, self.variable(f"{stem}.tmp", each)) for each in step.outputs)
        return [self.names[each] for each in step.outputs]

    def plain(self, step: Step) -> None:
        attrs, given = dict(step.attrs), list(map(self.name, step.inputs))
        if step in self.shielded:
            given[1] = self.copy(given[1], self.variable(f"{given[1]}.tmp", like(step.inputs[1])))  # type: ignore[arg-type]
        slots = attrs.pop(SLOTS)
        inputs, outputs = _grouped(slots.inputs, given), _grouped(slots.outputs, self.results(step, step.kind))
        if step.kind == "batch_norm":
            outputs |= {"MeanOut": inputs["Mean"], "VarianceOut": inputs["Variance"]}
        self.op(step.kind, inputs, outputs, attrs)

    def inner(self, block: Block, targets: Sequence[str]) -> tuple[int, list[str]]:
        """Write a block that leaves its results in `targets`. Return its number, and the outer variables it reads."""
        outer = self.current
        inner = self.current = self.program.blocks.add(index=len(self.program.blocks), parent=outer.index)
        self.steps(block)
        moves = [(self.name(each), each, target) for each, target in zip(block.outputs, targets, strict=True)]
        # A result that is itself carried is set aside before any is overwritten.
        sources = [
            self.copy(name, self.variable("carried.tmp", each)) if name in targets else name for name, each, _ in moves
        ]
        for source, target in zip(sources, targets, strict=True):
            self.copy(source, target)
        self.current, own = outer, {each.name for each in inner.variables}
        read = (name for op in inner.ops for slot in op.inputs for name in slot.variables if name not in own)
        return inner.index, list(dict.fromkeys(read))

    def branch(self, step: Step) -> None:
        condition, sides = self.name(step.inputs[0]), list[list[str]]()
        for block in step.blocks:
            chosen = condition
            if sides:
                chosen = self.variable("logical_not.tmp", Value((), bool))
                self.op("logical_not", {"X": [condition]}, {"Out": [chosen]}, {})
            sides.append([self.variable("branch.tmp", each) for each in block.outputs])
            self.conditional(chosen, block, sides[-1])
        mask = self.variable("cast.tmp", Value((), np.int32))
        codes = {"in_dtype": DTYPE_CODES["bool"], "out_dtype": DTYPE_CODES["int32"]}
        self.op("cast", {"X": [condition]}, {"Out": [mask]}, codes)
        for if_true, if_false, result in zip(*sides, self.results(step, "select_input"), strict=True):
            self.op("select_input", {"X": [if_false, if_true], "Mask": [mask]}, {"Out": [result]}, {})

    def loop(self, step: Step) -> None:
        (body,), carried = step.blocks, self.results(step, "while")
        targets = [self.variable("condition.tmp", Value((), bool)), *carried]
        for first, target in zip(step.inputs, targets, strict=True):
            self.copy(self.name(first), target)
        self.names.update(zip(body.inputs, carried, strict=True))
        index, read = self.inner(body, targets)
        inputs = {"X": list(dict.fromkeys([*read, *targets])), "Condition": targets[:1]}
        made = {"Out": targets, "StepScopes": [self.special("scope", _SCOPES)]}
        self.op("while", inputs, made, {"sub_block": index, "is_test": True})


def _grouped(slots: Iterable[str], names: Iterable[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for slot, name in zip(slots, names, strict=True):
        grouped.setdefault(slot, []).append(name)
    return grouped
