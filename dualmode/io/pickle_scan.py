"""Checking a pickle's opcodes before it is loaded, since Python's loader allocates whatever they claim."""

from __future__ import annotations

import dataclasses
import io
import pickletools
from typing import Any, BinaryIO

from dualmode.foundation import file_limits
from dualmode.foundation.errors import FileFormatError

_OPCODES = {opcode.code.encode("latin1"): opcode for opcode in pickletools.opcodes}
_LENGTH_WIDTHS = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_FILLS_ITS_FIRST = {"APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD"}


@dataclasses.dataclass
class _Item:
    #: With every shared part counted each time that it is reached.
    parts: int = 1
    depth: int = 0


def scan(file: BinaryIO) -> None:
    """Raise if the pickle claims more than the file holds, nests too deeply, or unfolds to far more than its size."""
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start)
    stacks: list[list[_Item]] = [[]]
    memo: dict[int, _Item] = {}
    while True:
        code = file.read(1)
        if not code:
            raise EOFError
        opcode = _OPCODES[code]
        argument = _argument(opcode, file, end)
        if opcode.name == "STOP":
            file.seek(start)
            return
        if opcode.name == "MARK":
            stacks.append([])
        elif opcode.name == "MEMOIZE" or opcode.name.endswith("PUT"):
            number = len(memo) if argument is None else argument
            file_limits.require("an object number", number, end)
            memo[number] = stacks[-1][-1]
        elif opcode.name.endswith("GET") or opcode.name == "DUP":
            stacks[-1].append(stacks[-1][-1] if argument is None else memo[argument])
        else:
            _build(opcode, stacks, max(10**6, 16 * (end - start)))


def _argument(opcode: pickletools.OpcodeInfo, file: BinaryIO, end: int) -> Any:
    if opcode.arg is None:
        return None
    is_counted = opcode.arg.n in _LENGTH_WIDTHS
    if not is_counted and opcode.name != "FRAME":
        return file.readline() if opcode.name in ("STRING", "UNICODE") else opcode.arg.reader(file)
    length = int.from_bytes(file.read(_LENGTH_WIDTHS.get(opcode.arg.n, 8)), "little")
    if length > end - file.tell():
        raise FileFormatError(f"it is truncated or damaged: it claims {length} bytes where {end - file.tell()} remain")
    file.seek(length * is_counted, io.SEEK_CUR)
    return None


def _build(opcode: pickletools.OpcodeInfo, stacks: list[list[_Item]], most_parts: int) -> None:
    takes, marked = opcode.stack_before, []
    if pickletools.markobject in takes:
        takes, marked = takes[: takes.index(pickletools.markobject)], stacks.pop()
    elif opcode.name == "POP" and not stacks[-1]:  # it drops a mark
        takes, marked = [], stacks.pop()
    taken = [stacks[-1].pop() for _ in takes][::-1] + marked
    item = taken.pop(0) if opcode.name in _FILLS_ITS_FIRST else _Item()
    item.parts += sum(each.parts for each in taken)
    item.depth = max([item.depth, *(each.depth + 1 for each in taken)])
    file_limits.require("a nesting", item.depth, file_limits.NESTING)
    file_limits.require("an unfolded number of objects", item.parts, most_parts)
    stacks[-1] += [item] * len(opcode.stack_after)
