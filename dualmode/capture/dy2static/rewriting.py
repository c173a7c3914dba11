"""Turning a function's branches, loops, boolean operators and calls into calls of the `runtime` module."""

from __future__ import annotations

import ast
import itertools
from typing import Any

from dualmode.capture.dy2static.jumps import RESULT, lower_jumps
from dualmode.capture.dy2static.syntax import PREFIX, RUNTIME, bound_names, deferred, in_scope, parsed, runtime_call

_SEES_ITS_FRAME = {"locals", "eval", "exec"}
#: The comparisons that the runtime has its own functions for.
_COMPARISONS = {ast.Eq: "equal", ast.NotEq: "unequal", ast.In: "is_in", ast.NotIn: "is_not_in"}


def can_rewrite(function: ast.FunctionDef) -> bool:
    """False for code whose meaning would change if parts of it moved into inner functions."""
    body = function.body if isinstance(function.body, list) else [function.body]
    return not any(
        isinstance(node, (ast.Yield, ast.YieldFrom, ast.Await))
        or (isinstance(node, ast.Name) and node.id in _SEES_ITS_FRAME)
        for node in in_scope(body)
    )


def rewrite(function: ast.FunctionDef) -> None:
    """Rewrite a function's body in place."""
    lower_jumps(function)
    rewriter = _Rewriter(function)
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    own = bound_names(function.body) - parameters - rewriter.globals - rewriter.nonlocals
    # A bare annotation makes a name local, for the blocks' `nonlocal`, and leaves it unbound.
    function.body = [
        *rewriter.declarations(rewriter.globals | rewriter.nonlocals, function),
        *(parsed(f"{name}: object", function) for name in sorted(own)),
        *rewriter.statements(function.body),
    ]


def _binds(*nodes: ast.AST) -> bool:
    return any(isinstance(node, ast.NamedExpr) for node in in_scope(nodes))


def _is_none_test(node: ast.Compare) -> bool:
    (operator, *others), last = node.ops, node.comparators[-1]
    return not others and isinstance(operator, (ast.Is, ast.IsNot)) and getattr(last, "value", ...) is None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        nodes = list(in_scope(function.body))
        self.globals = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        self.nonlocals = {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
        self.first_parameter = next((each.arg for each in (*function.args.posonlyargs, *function.args.args)), None)
        self.numbers = itertools.count()

    def declarations(self, names: set[str], at: ast.AST) -> list[ast.stmt]:
        groups = ("global", names & self.globals), ("nonlocal", names - self.globals)
        return [parsed(f"{keyword} {', '.join(sorted(group))}", at) for keyword, group in groups if group]

    def statements(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(nodes, [])).body  # type: ignore[attr-defined]

    def block(
        self, role: str, body: list[ast.stmt], at: ast.AST, parameter: str = ""
    ) -> tuple[ast.FunctionDef, ast.Name]:
        """An inner function that runs `body` on the variables of this one, and its name."""
        name = f"{PREFIX}{role}_{next(self.numbers)}"
        function = parsed(f"def {name}({parameter}): pass", at)
        function.body = [*self.declarations(bound_names(body), at), *self.statements(body), *function.body]
        return function, parsed(name, at).value

    def called(self, name: str, at: ast.AST, *arguments: ast.expr) -> ast.stmt:
        statement = parsed("None", at)
        statement.value = runtime_call(name, at, *arguments)
        return statement

    def stop_test(self, loop: ast.For | ast.While) -> ast.expr:
        return parsed(f"lambda: {getattr(loop, 'stop_flag', False)}", loop).value

    # Statements

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        test = self.condition(node.test)
        (if_true, first), (if_false, second) = self.block("if", node.body, node), self.block("else", node.orelse, node)
        return [if_true, if_false, self.called("branch", node, test, first, second)]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        returned = parsed("return None", node)
        returned.value, returned.is_condition = node.test, True
        (test, first), (body, second) = self.block("test", [returned], node), self.block("while", node.body, node)
        return [test, body, self.called("while_", node, first, second, self.stop_test(node))]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        binding = parsed(f"_ = {PREFIX}item", node)
        binding.targets = [node.target]
        body, name = self.block("for", [binding, *node.body], node, f"{PREFIX}item")
        return [body, self.called("for_", node, self.visit(node.iter), name, self.stop_test(node))]

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        if node.value is not None:
            node.value = self.condition(node.value) if hasattr(node, "is_condition") else self.visit(node.value)
        return node

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        error = parsed("raise AssertionError()", node)
        error.exc.args = [node.msg] if node.msg else []
        check = parsed("if __debug__ and not _: pass", node)
        check.test.values[1].operand, check.body = node.test, [error]
        return self.visit(check)

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        self.generic_visit(node)
        node.exc = node.exc and runtime_call("raised", node, node.exc)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        node.targets, node.value = [self.visit(target) for target in node.targets], self.unchecked(node.value)
        if isinstance(node.targets[0], (ast.Tuple, ast.List)):
            node.value = runtime_call("present", node, node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        if node.value is None:
            return parsed("pass", node)
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        return [parsed(f"{node.target.id} = {RUNTIME}.present({node.target.id})", node), node]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        if can_rewrite(node):
            rewrite(node)
        return node

    def visit_Global(self, node: ast.AST) -> ast.stmt:
        return parsed("pass", node)  # declared at the top instead

    def unchanged(self, node: ast.AST) -> ast.AST:
        return node

    visit_Nonlocal = visit_Global
    visit_ClassDef = visit_AsyncFunctionDef = visit_MatchValue = visit_MatchClass = visit_MatchMapping = unchanged

    # Expressions

    def unchecked(self, node: ast.expr) -> Any:
        """An expression whose value is only passed on, and so may be one that some paths lack."""
        if isinstance(node, ast.Name):
            return node
        return self.generic_visit(node) if isinstance(node, ast.Attribute) else self.visit(node)

    def condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and not _binds(node):
            return self.chained(node, [self.condition(value) for value in node.values])
        return runtime_call("truth", node, self.unchecked(node))

    def chained(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        return runtime_call(name, node, values[0], *map(deferred, values[1:]))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_ours = node.id.startswith(PREFIX) and node.id != RESULT
        return runtime_call("present", node, node) if isinstance(node.ctx, ast.Load) and not is_ours else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return runtime_call("present", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) or isinstance(node.slice, (ast.Slice, ast.Tuple)):
            return node
        return runtime_call("item", node, node.value, node.slice)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            if not node.args and self.first_parameter:  # the short form looks for them in its own frame
                node.args = parsed(f"__class__, {self.first_parameter}", node).value.elts
            return node
        self.generic_visit(node)
        node.func = runtime_call("callee", node.func, node.func)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return self.generic_visit(node) if _binds(node) else self.chained(node, list(map(self.visit, node.values)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return runtime_call("negation", node, self.condition(node.operand))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if _binds(node.body, node.orelse):
            return self.generic_visit(node)
        arms = [deferred(self.unchecked(arm)) for arm in (node.body, node.orelse)]
        return runtime_call("choose", node, self.condition(node.test), *arms)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if _is_none_test(node):
            test = runtime_call("is_none", node, self.unchecked(node.left))
            return test if isinstance(node.ops[0], ast.Is) else runtime_call("negation", node, test)
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.Eq, ast.NotEq)):
            return runtime_call(_COMPARISONS[type(node.ops[0])], node, *map(self.visit, [node.left, *node.comparators]))
        if _binds(node) or (len(node.ops) == 1 and not isinstance(node.ops[0], (ast.In, ast.NotIn))):
            return self.generic_visit(node)
        links: list[ast.expr] = []
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            comparison = parsed("lambda a, b: a < b", node).value
            comparison.body.ops = [operator]
            if type(operator) in _COMPARISONS:
                comparison = parsed(f"{RUNTIME}.{_COMPARISONS[type(operator)]}", node).value
            links += [comparison, deferred(self.visit(operand))]
        return runtime_call("compare", node, self.visit(node.left), *links)

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        if len(node.generators) > 1 or _binds(node) or node.generators[0].is_async:
            return self.generic_visit(node)
        generator = node.generators[0]
        source, generator.iter = self.visit(generator.iter), parsed(f"[{PREFIX}item]", node).value
        tests = [deferred(self.condition(test)) for test in generator.ifs]
        node.elt, generator.ifs = (
            ast.copy_location(ast.Tuple([*tests, deferred(self.visit(node.elt))], ast.Load()), node),
            [],
        )
        return runtime_call("comprehend", node, source, deferred(node, f"{PREFIX}item"))
