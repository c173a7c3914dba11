"""The table of primitives, and the walk over a jaxpr."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from jax.extend.core import ClosedJaxpr

from dualmode.formats.export import basics as ops
from dualmode.formats.export import complex_numbers
from dualmode.formats.export.values import Dim, Unwritable, Value, building, constant
from dualmode.ops.registry import as_outputs
from dualmode.runtime.interpreter.equations import Term, flattened
from dualmode.runtime.interpreter.primitives import NoNumpyForm

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PRIMITIVES: dict[str, Callable[..., object]] = {}
_symbols: contextvars.ContextVar[dict[str, Dim]] = contextvars.ContextVar("symbols")
_LINEAR = frozenset(
    """add add_any sub neg reduce_sum cumsum select_n broadcast_in_dim reshape squeeze transpose rev concatenate stack
    unstack split tile slice pad gather scatter scatter-add dynamic_slice dynamic_update_slice""".split()  # noqa: SIM905
)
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


def dims(shape: Iterable[object]) -> list[Dim]:
    return list(map(dim, shape))


def _write(name: str, parameters: Mapping[str, object], *operands: Value) -> list[Value]:
    if name not in _PRIMITIVES:
        raise Unwritable(f"it has nothing like {name}")
    wanted = inspect.signature(_PRIMITIVES[name]).parameters
    return as_outputs(_PRIMITIVES[name](*operands, **{key: each for key, each in parameters.items() if key in wanted}))


def _write_complex(name: str, parameters: dict[str, Any], *operands: Value) -> list[Value]:
    result = parameters["result"]
    if name in complex_numbers.FUNCTIONS:
        return [complex_numbers.FUNCTIONS[name](*operands)]
    if name == "convert_element_type":
        return [complex_numbers.converted(operands[0], result.dtype)]
    real = parameters | {"result": Term(result.shape, np.finfo(result.dtype).dtype), "fill_value": np.nan}
    if name == "dot_general":
        return [complex_numbers.product(lambda x, y: _write(name, real, x, y)[0], *operands)]
    if name not in _LINEAR:
        raise Unwritable(f"it has no {name} of complex numbers")
    return complex_numbers.on_each_part(functools.partial(_write, name, real), operands)


def write_jaxpr(jaxpr: ClosedJaxpr, inputs: Sequence[Value]) -> list[Value]:
    try:
        block = flattened(jaxpr)
    except NoNumpyForm as error:
        raise Unwritable(f"it has {error}") from None
    values = dict(zip(block.inputs, inputs, strict=True))

    def read(term: Term) -> Value:
        return values[term] if term.constant is None else constant(term.constant)

    for name, operands, results, parameters in block.equations:
        is_complex = any(term.dtype.kind == "c" for term in (*operands, *results))
        found = (_write_complex if is_complex else _write)(
            name, {**parameters, "result": results[0]}, *map(read, operands)
        )
        for term, value in zip(results, found, strict=True):
            assert (value.ndim, value.dtype) == (len(term.shape), term.dtype), (name, value, term)
            if value.maker is not None:
                pairs = zip(value.shape, term.shape, strict=True)
                value.shape = tuple(new if type(new) is int else old for old, new in pairs)
            values[term] = value
    return list(map(read, block.outputs))
