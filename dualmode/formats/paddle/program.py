"""A Paddle program in memory, in one form for the protobuf and the JSON files."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

#: Marks the type of an op from a 3.x file. Some names mean different things in the two formats.
PIR = "pd_op."
#: The in-place ops that overwrite only their running statistics.
_KEEPS_OPERAND = re.compile("batch_norm|quantize|moving_average")

#: The major and minor number of the Paddle that saved a file. Several ops changed their meaning over time.
Release = tuple[int, int]


class Reference(NamedTuple):
    """An attribute whose value is that of a variable."""

    name: str


class Declared(NamedTuple):
    """What a file says of a variable. An open size is -1."""

    dtype: str
    shape: tuple[int, ...]
    is_array: bool = False
    #: How many levels of sequences its rows form.
    lod_level: int = 0


@dataclasses.dataclass(eq=False)
class Operation:
    type: str
    #: Variable names by slot. The slots of a 3.x op are positions, and an absent operand has no names.
    inputs: dict[Any, list[str]]
    outputs: dict[Any, list[str]]
    attrs: dict[str, Any]
    blocks: list[Block] = dataclasses.field(default_factory=list)

    @property
    def is_pir(self) -> bool:
        return self.type.startswith(PIR)

    def reads(self) -> list[str]:
        values = [each for value in self.attrs.values() for each in (value if type(value) is list else [value])]
        named = [value.name for value in values if isinstance(value, Reference)]
        return [*named, *(name for names in self.inputs.values() for name in names)]

    def overwritten(self) -> list[str]:
        """The operand that a 3.x in-place op replaces with its first result."""
        if not (self.is_pir and self.type.endswith("_")) or _KEEPS_OPERAND.search(self.type):
            return []
        return self.inputs[1 if self.type == PIR + "assign_out_" else 0]

    def writes(self) -> list[str]:
        return [*self.overwritten(), *(name for names in self.outputs.values() for name in names)]


@dataclasses.dataclass(eq=False)
class Block:
    ops: list[Operation] = dataclasses.field(default_factory=list)
    #: The variables that belong to this block, and not to one around it.
    variables: dict[str, Declared] = dataclasses.field(default_factory=dict)
    arguments: list[str] = dataclasses.field(default_factory=list)
    results: list[str] = dataclasses.field(default_factory=list)

    def walk(self) -> Iterator[Operation]:
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()

    def outer_writes(self) -> list[str]:
        """The variables of the blocks around this one that it writes."""
        written = [name for op in self.ops for name in op.writes()]
        written += [name for op in self.ops for block in op.blocks for name in block.outer_writes()]
        return [name for name in dict.fromkeys(written) if name not in self.variables]

    def reads(self) -> list[str]:
        inner = [name for op in self.ops for block in op.blocks for name in block.reads()]
        return [*self.results, *inner, *(name for op in self.ops for name in op.reads())]


@dataclasses.dataclass
class PaddleProgram:
    #: Its arguments are the inputs, and its results the outputs.
    main: Block
    #: Every block's variables.
    declared: dict[str, Declared]
    #: The names of the inputs, in order.
    input_names: list[str]
    #: The variable that holds each stored weight, by the weight's name.
    weights: dict[str, str]
    release: Release = (3, 3)
    #: The names of the weights that the file says are not to be trained.
    frozen: set[str] = dataclasses.field(default_factory=set)
