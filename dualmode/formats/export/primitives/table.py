"""The table of primitives, and the walk over a jaxpr."""

from __future__ import annotations

import contextlib
import contextvars
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from dualmode.formats.export import basics as ops
from dualmode.formats.export.values import Dim, Unwritable, Value, building, constant
from dualmode.ops.registry import as_outputs
from dualmode.runtime.interpreter.equations import Term, flattened
from dualmode.runtime.interpreter.primitives import NoNumpyForm

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PRIMITIVES: dict[str, Callable[..., Any]] = {}
_symbols: contextvars.ContextVar[dict[str, Dim]] = contextvars.ContextVar("symbols")
_SIZE_FUNCTIONS = {"floordiv": operator.floordiv, "mod": operator.mod, "max": ops.maximum, "min": ops.minimum}


def primitive(*names: str) -> Callable[[_Function], _Function]:
    """The function takes Values, and by keyword the parameters that it names. `result` is its first result's Term."""

    def enter(function: _Function) -> _Function:
        _PRIMITIVES.update(dict.fromkeys(names, function))
        return function

    return enter


@contextlib.contextmanager
def symbols(meanings: dict[str, Dim]) -> Iterator[None]:
    token = _symbols.set(meanings)
    try:
        yield
    finally:
        _symbols.reset(token)


def dim(size: Any) -> Dim:
    """One of JAX's sizes. Its expressions are public only as text, in Python's syntax."""
    if hasattr(size, "__index__") and not hasattr(size, "scope"):
        return operator.index(size)
    source, meanings = str(size).replace("^", "**"), _symbols.get()
    return building.get().once((source, *meanings.items()), lambda: eval(source, {**_SIZE_FUNCTIONS, **meanings}))


def dims(shape: Iterable[Any]) -> list[Dim]:
    return list(map(dim, shape))


def write_jaxpr(jaxpr: Any, inputs: Sequence[Value]) -> list[Value]:
    try:
        block = flattened(jaxpr)
    except NoNumpyForm as error:
        raise Unwritable(f"it has {error}") from None
    values = dict(zip(block.inputs, inputs, strict=True))

    def read(term: Term) -> Value:
        return values[term] if term.constant is None else constant(term.constant)

    for name, operands, results, parameters in block.equations:
        if any(term.dtype.kind == "c" for term in (*operands, *results)):
            raise Unwritable("it works on complex numbers")
        if name not in _PRIMITIVES:
            raise Unwritable(f"it has nothing like {name}")
        wanted = inspect.signature(_PRIMITIVES[name]).parameters
        given = {key: each for key, each in {**parameters, "result": results[0]}.items() if key in wanted}
        for term, value in zip(results, as_outputs(_PRIMITIVES[name](*map(read, operands), **given)), strict=True):
            assert (value.ndim, value.dtype) == (len(term.shape), term.dtype), (name, value, term)
            if value.maker is not None:
                pairs = zip(value.shape, term.shape, strict=True)
                value.shape = tuple(new if type(new) is int else old for old, new in pairs)
            values[term] = value
    return list(map(read, block.outputs))
