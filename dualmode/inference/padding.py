"""Padding a batch to one of a few sizes, so that a new size seldom means a new compile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dualmode.core.function import Function
from dualmode.ir.row_independence import rows_are_independent


def padded_size(rows: int) -> int:
    """The next of 1, 2, 4, 8, 12, 16, 24, 32, 48 and so on, which from 8 on wastes at most a third."""
    power = 1 << (rows - 1).bit_length()
    return power * 3 // 4 if 8 < rows <= power * 3 // 4 else power


class Plan(NamedTuple):
    rows: int
    shapes: tuple[tuple[int, ...], ...]

    def padded(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        # Copies of a real row pass every check that it does, which zeros might not.
        return [
            array if array.shape == shape else np.concatenate([array, array[-1:].repeat(shape[0] - self.rows, 0)])
            for array, shape in zip(arrays, self.shapes, strict=True)
        ]

    def trimmed(self, outputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [output[: self.rows] for output in outputs]


class Batched:
    """The inputs of a function that carry its batch, if each row of its results depends on that row alone."""

    def __init__(self, function: Function) -> None:
        graph, arguments = function.graph, function.arguments
        opened = [var for var in arguments if var.aval.ndim and type(var.aval.shape[0]) is not int]
        is_proven = not any(var.is_hint for var in arguments) and rows_are_independent(graph, opened, graph.outputs)
        self.positions = [arguments.index(var) for var in opened] if is_proven else []

    def plan(self, shapes: Sequence[tuple[int, ...]]) -> Plan | None:
        sizes = {shapes[position][0] for position in self.positions}
        if len(sizes) != 1 or (rows := sizes.pop()) == 0 or padded_size(rows) == rows:
            return None
        grown = [(padded_size(rows), *shape[1:]) if at in self.positions else shape for at, shape in enumerate(shapes)]
        return Plan(rows, tuple(grown))
