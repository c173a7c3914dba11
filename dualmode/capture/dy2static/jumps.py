"""Replacing `return`, `break` and `continue` by flags, since a block of a Program cannot be jumped out of."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from dualmode.capture.dy2static.syntax import FUNCTIONS, PREFIX, in_scope, parsed

RESULT, _RETURNED = PREFIX + "result", PREFIX + "returned"
_LOOPS = (ast.For, ast.While)


class _Loop(NamedTuple):
    #: The flag that ends the loop, and the one that ends its present turn.
    stop: str
    skip: str


def lower_jumps(function: ast.FunctionDef) -> None:
    """Rewrite the body in place. A loop that can be left early gets the name of its flag as `stop_flag`."""
    nested = in_scope(each for each in function.body if not isinstance(each, ast.Return))
    lowering = _Lowering(lowers_returns=any(isinstance(node, ast.Return) for node in nested))
    if not lowering.lowers_returns:
        function.body = lowering.block(function.body, [])
        return
    end = function.body[-1]
    body = function.body if _always_leaves(function.body, ast.Raise) else [*function.body, parsed("return None", end)]
    function.body = [
        parsed(f"{_RETURNED} = False", function),
        *lowering.block(body, []),
        parsed(f"return {RESULT}", end),
    ]


def _always_leaves(block: Sequence[ast.stmt], *also: type) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body, *also) and _always_leaves(last.orelse, *also)
    if isinstance(last, ast.While) and isinstance(last.test, ast.Constant) and last.test.value:
        return not _has_jump(last.body, (ast.Break,))
    return isinstance(last, (ast.Return, ast.Break, ast.Continue, *also))


def _has_jump(nodes: Iterable[ast.AST], kinds: tuple[type, ...]) -> bool:
    """Whether one of these jumps leaves `nodes`."""
    for node in nodes:
        if isinstance(node, _LOOPS):
            leaving = tuple(kind for kind in kinds if kind is ast.Return)
            if _has_jump(node.body, leaving) or _has_jump(node.orelse, kinds):
                return True
        elif isinstance(node, kinds) or (
            not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.expr)) and _has_jump(ast.iter_child_nodes(node), kinds)
        ):
            return True
    return False


class _Lowering:
    def __init__(self, lowers_returns: bool) -> None:
        self.lowers_returns, self.numbers = lowers_returns, itertools.count()
        self.jumps: tuple[type, ...] = (ast.Break, ast.Continue, *([ast.Return] * lowers_returns))

    def block(self, statements: list[ast.stmt], loops: list[_Loop]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        for position, statement in enumerate(statements):
            rest, jumps = statements[position + 1 :], _has_jump([statement], self.jumps)
            # What follows `if ...: return` is its else branch. So both branches give the result, and no flag is tested.
            if jumps and isinstance(statement, ast.If):
                if _always_leaves(statement.body):
                    statement.orelse, rest = [*statement.orelse, *rest], []
                elif _always_leaves(statement.orelse):
                    statement.body, rest = [*statement.body, *rest], []
            lowered += self.statement(statement, loops)
            if jumps:
                return lowered + self.unless(loops[-1].skip if loops else _RETURNED, rest, loops)
        return lowered

    def unless(self, flag: str, statements: list[ast.stmt], loops: list[_Loop]) -> list[ast.stmt]:
        if not statements:
            return []
        guard = parsed(f"if not {flag}: pass", statements[0])
        guard.body = self.block(statements, loops)
        return [guard]

    def statement(self, node: Any, loops: list[_Loop]) -> list[ast.stmt]:
        if isinstance(node, ast.Return) and self.lowers_returns:
            assignment = parsed(f"{RESULT} = None", node)
            assignment.value = node.value or assignment.value
            return [assignment, parsed(" = ".join([_RETURNED, *itertools.chain(*loops), "True"]), node)]
        if isinstance(node, (ast.Break, ast.Continue)):
            return [parsed(" = ".join([*loops[-1][isinstance(node, ast.Continue) :], "True"]), node)]
        if isinstance(node, _LOOPS):
            return self.loop(node, loops)
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            return [node]
        if isinstance(node, ast.Try) and _has_jump(node.body, self.jumps):
            after, node.orelse = self.unless(loops[-1].skip if loops else _RETURNED, node.orelse, loops), []
        else:
            after = []
        for owner in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field in ("body", "orelse", "finalbody"):
                if isinstance(getattr(owner, field, None), list):
                    setattr(owner, field, self.block(getattr(owner, field), loops))
        if after:
            node.orelse = after
        return [node]

    def loop(self, node: Any, loops: list[_Loop]) -> list[ast.stmt]:
        otherwise, node.orelse = node.orelse, []
        if not _has_jump(node.body, self.jumps):
            node.body = self.block(node.body, loops)
            return [node, *self.block(otherwise, loops)]
        number = next(self.numbers)
        flags = _Loop(f"{PREFIX}stop_{number}", f"{PREFIX}skip_{number}")
        node.body = [parsed(f"{flags.skip} = False", node), *self.block(node.body, [*loops, flags])]
        node.stop_flag = flags.stop
        return [parsed(f"{flags.stop} = {flags.skip} = False", node), node, *self.unless(flags.stop, otherwise, loops)]
