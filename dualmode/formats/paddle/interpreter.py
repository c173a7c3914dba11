"""Running a block of Paddle ops through their translations, while a Frame records them."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

from dualmode.capture.lod.levels import levels_of
from dualmode.core.context import using
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList
from dualmode.formats.paddle import control_flow, table, translations  # noqa: F401  (they fill the table)
from dualmode.formats.paddle.program import Block, Operation, PaddleProgram
from dualmode.formats.paddle.values import Unsupported, aval_of
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.foundation.errors import FileFormatError


def lacking(program: PaddleProgram) -> list[str]:
    """Every op, and every use of an op, that has no translation."""
    read, found = set(program.main.reads()), set()
    for op in program.main.walk():
        if op.type == "conditional_block" and not op.attrs.get("is_scalar_condition"):
            found.add("conditional_block with is_scalar_condition=False")
        elif (translation := table.find(op)) is not None:
            found.update(f"{op.type} with {use}" for use in translation.lacks(op, read))
        elif op.type not in control_flow.HANDLERS:
            found.add(op.type)
    return sorted(found)


def _operands(op: Operation, variables: dict[str, Any]) -> dict[str, Any]:
    """Where rows form sequences, the batch size is the number of those."""
    if op.type == "fill_constant_batch_size_like" and not op.attrs.get("input_dim_idx"):
        (name,) = op.inputs["Input"]
        if isinstance(variables[name], Tensor) and (levels := levels_of(variables[name])):
            return {name: levels[-1].lengths}
    return variables


class Interpreter:
    def __init__(self, program: PaddleProgram, training: bool, weights: dict[str, Any]) -> None:
        self.program, self.training, self.weights = program, training, weights
        self.read_counts = collections.Counter(program.main.reads())

    def run(self, block: Block, variables: dict[str, Any]) -> list[Any]:
        """Run the block's ops, which update `variables`, and return its results."""
        for name, declared in block.variables.items():
            if declared.is_array:
                variables[name] = TensorList(numpy_dtype(self._item_dtype(name)))
        pending = collections.deque(block.ops)
        while pending:
            op = pending.popleft()
            if absent := [name for name in op.reads() if name not in variables]:
                raise FileFormatError(f"its op {op.type} reads {absent[0]}, which nothing computes")
            if op.type in control_flow.HANDLERS:
                control_flow.HANDLERS[op.type](self, op, variables, pending)
            else:
                self.apply(op, variables)
        return [variables[name] for name in block.results]

    def _item_dtype(self, name: str) -> str:
        """An array's own declaration is often the default, whatever is written to it."""
        links = [op for op in self.program.main.walk() if op.type in ("write_to_array", "assign", "select_input")]
        related = [name]
        for array in related:
            for op in links:
                if op.type == "write_to_array" and op.outputs["Out"] == [array]:
                    return self.program.declared[op.inputs["X"][0]].dtype
                if op.type != "write_to_array" and array in (joined := op.inputs["X"] + op.outputs["Out"]):
                    related += [each for each in joined if each not in related]
        return self.program.declared[name].dtype

    def apply(self, op: Operation, variables: dict[str, Any]) -> None:
        translation = table.find(op)
        assert translation is not None
        try:
            # A weight stands for its layer, so that the op follows that layer's own train or eval mode.
            with using(layer=next((self.weights[name] for name in op.reads() if name in self.weights), None)):
                returned = translation.call(
                    op, _operands(op, variables), self.training, self.program.release, self.read_counts
                )
        except Unsupported as error:
            raise Unsupported(f"{op.type} with {error}") from None
        except (ValueError, TypeError, IndexError) as error:
            raise FileFormatError(f"its op {op.type}, which makes {op.writes()[:1]}, fails: {error}") from error
        results = returned if isinstance(returned, tuple) else (returned,)
        for slot, result in enumerate(results) if op.is_pir else zip(translation.outputs, results, strict=False):
            names = op.outputs.get(slot, ())
            parts = result if isinstance(result, list) and not op.is_pir else [result]
            for name, part in zip(names, parts, strict=bool(names)):
                self.bind(name, part, variables)
        for name in op.overwritten():
            self.bind(name, results[0], variables)

    def bind(self, name: str, value: Any, variables: dict[str, Any]) -> None:
        declared = self.program.declared.get(name)
        if isinstance(variables.get(name), TensorList) and isinstance(value, TensorList):
            return control_flow.overwrite(variables[name], value)
        # Before 2.5 there were no tensors without axes, and only the declaration tells which rule an op followed.
        if declared is not None and declared.shape == (1,) and isinstance(value, (Tensor, np.ndarray)):
            rank = aval_of(value).ndim if isinstance(value, Tensor) else value.ndim
            value = value if rank else value.reshape([1])
        variables[name] = value
