"""From a function to its source, and from the rewritten source to a function with the same globals and closure."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
import re
import types
from collections.abc import Iterator

from dualmode.capture.dy2static.rewriting import can_rewrite, rewrite
from dualmode.capture.dy2static.syntax import PREFIX, RUNTIME, parsed
from dualmode.foundation.caches import BoundedCache

_NAME = PREFIX + "function"
_codes: BoundedCache[tuple[types.CodeType, str], tuple[types.CodeType | None]] = BoundedCache(4096)


def rewritten(function: types.FunctionType, runtime: types.ModuleType) -> types.FunctionType:
    """The converted function, or the function itself if its source is missing or cannot be converted."""
    original = function.__code__
    if RUNTIME in original.co_freevars:
        return function
    (code,) = _codes.obtain((original, original.co_filename), lambda: (_convert(original, function.__globals__),))
    if code is None:
        return function
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(types.CellType(runtime) if name == RUNTIME else cells[name] for name in code.co_freevars)
    twin = types.FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


@functools.lru_cache(16)
def _definitions(source: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, (ast.FunctionDef, ast.Lambda))]
    except (SyntaxError, ValueError):
        return []


def _convert(code: types.CodeType, namespace: dict[str, object]) -> types.CodeType | None:
    for node in _definitions("".join(linecache.getlines(code.co_filename, namespace))):
        first_line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        if first_line != code.co_firstlineno or getattr(node, "name", "<lambda>") != code.co_name:
            continue
        definition = _bare_definition(node)
        try:
            if not can_rewrite(definition) or not _is_source_of(_compiled(definition, code), code):
                continue
            rewrite(definition)
            return _compiled(definition, code).replace(co_name=code.co_name, co_qualname=code.co_qualname)
        except SyntaxError:
            return None
    return None


def _bare_definition(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """A copy without decorators, defaults and annotations, which were evaluated when the function was defined."""
    node, definition = copy.deepcopy(node), parsed(f"def {_NAME}(): return None", node)
    if isinstance(node, ast.Lambda):
        definition.body[0].value = node.body
    else:
        definition.body = node.body[ast.get_docstring(node) is not None :] or definition.body
    definition.args, node.args.defaults, node.args.kw_defaults = node.args, [], [None] * len(node.args.kwonlyargs)
    for parameter in ast.walk(node.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    return definition


def _compiled(definition: ast.FunctionDef, original: types.CodeType) -> types.CodeType:
    scope = parsed(f"def {PREFIX}scope({', '.join([*original.co_freevars, RUNTIME])}): pass", definition)
    scope.body = [definition]
    # Inside a class of the same name, private names such as `self.__x` are spelled as they were.
    if classes := re.findall(r"(\w+)\.(?!<locals>)", original.co_qualname):
        inner, scope = scope, parsed(f"class {classes[-1]}: pass", definition)
        scope.body = [inner]
    flags = original.co_flags & __future__.annotations.compiler_flag
    module = compile(ast.fix_missing_locations(ast.Module([scope], [])), original.co_filename, "exec", flags, True)
    return next(code for code in _codes_within(module) if code.co_name == _NAME)


def _codes_within(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_within(constant)


def _outline(code: types.CodeType) -> list[str]:
    """The names, constants and operators that some code uses, in order."""
    meaningful = {*dis.hasconst, *dis.hasname, *dis.hascompare, *dis.haslocal, *dis.hasfree, dis.opmap["BINARY_OP"]}
    return [
        repr(sorted(map(repr, each.argval)) if isinstance(each.argval, frozenset) else each.argval)
        for inner in _codes_within(code)
        for each in dis.get_instructions(inner)
        if each.opcode in meaningful
        and not isinstance(each.argval, types.CodeType)
        and PREFIX not in str(each.argval)
        and "<locals>" not in str(each.argval)
    ]


def _is_source_of(fresh: types.CodeType, running: types.CodeType) -> bool:
    """False if the file has been edited since it was imported."""
    # Test runners rewrite asserts as they import, under names that no source can spell.
    is_instrumented = any(name.startswith("@") for code in _codes_within(running) for name in code.co_names)
    return is_instrumented or _outline(fresh) == _outline(running)
