"""Writing a jaxpr out as Python. Its sizes may be symbols, which become the function's first parameters.

The source holds only names made here and sizes. Functions, constants and other parameters are passed by reference.
"""

from __future__ import annotations

import collections
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dualmode.foundation import dtypes
from dualmode.foundation.sizes import is_unknown
from dualmode.runtime.interpreter import control_flow
from dualmode.runtime.interpreter.equations import Block, Equation, Term, flattened
from dualmode.runtime.interpreter.primitives import FORMS, Form, NoNumpyForm

_HALVES = (dtypes.FLOAT16, dtypes.BFLOAT16)
_NANOSECONDS_A_CALL = 900
#: Half of the true time, since a compiler gains less on matrix products than on anything else.
_NANOSECONDS_A_PRODUCT = 0.01
_GLOBALS = {
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "array": np.asarray,
    "expanded": np.broadcast_to,
    "float32": np.float32,
    "partial": functools.partial,
}


class Translation(NamedTuple):
    #: From the symbols' values and then the arrays, to a tuple of arrays.
    run: Callable[..., tuple[np.ndarray, ...]]
    #: From the symbols' values, to about how many nanoseconds `run` takes.
    nanoseconds: Callable[..., float]


def size_source(size: object) -> str:
    return str(size).replace("^", "**")


def shape_source(shape: Sequence[object]) -> str:
    return f"({''.join(size_source(size) + ', ' for size in shape)})"


def function_of_sizes(symbols: Sequence[str], expression: str) -> Callable[..., Any]:
    return eval(f"lambda {', '.join(symbols)}: {expression}", dict(_GLOBALS))


def translate(block: Block, symbols: Sequence[str]) -> Translation:
    """Raises `NoNumpyForm` if the block has a primitive that the interpreter lacks."""
    writer = _Writer(block, symbols)
    exec(writer.source(), writer.names)
    return Translation(writer.names["kernel"], writer.names["nanoseconds"])


class _Writer:
    def __init__(self, block: Block, symbols: Sequence[str]) -> None:
        self.block, self.symbols = block, list(symbols)
        self.names: dict[str, Any] = dict(_GLOBALS)
        self.lines: list[str] = []
        self.numbers = itertools.count()
        self.variables = {term: f"v{next(self.numbers)}" for term in block.inputs}
        #: The shape that a term really has, where it has not been broadcast to its own yet.
        self.held_as: dict[Term, tuple[object, ...]] = {}
        #: Terms whose memory nothing else refers to, so that their last reader may overwrite them.
        self.owned: set[Term] = set()
        self.uses = collections.Counter([*block.outputs, *(term for each in block.equations for term in each.inputs)])
        #: For each product of sizes, the nanoseconds that one unit of it takes.
        self.work: collections.defaultdict[str, float] = collections.defaultdict(float)

    def source(self) -> str:
        parameters = ", ".join([*self.symbols, *self.variables.values()])
        for equation in self.block.equations:
            self.write(equation)
        results = [self.whole(term) if term.shape else f"array({self.name(term)})" for term in self.block.outputs]
        work = " + ".join(f"{each} * {units}" for units, each in self.work.items()) or "0"
        body = "".join(f"    {line}\n" for line in self.lines)
        return (
            f"def kernel({parameters}):\n{body}    return ({''.join(each + ', ' for each in results)})\n"
            f"def nanoseconds({', '.join(self.symbols)}):\n    return {work}"
        )

    def reference(self, value: object) -> str:
        name = f"c{next(self.numbers)}"
        self.names[name] = value
        return name

    def name(self, term: Term) -> str:
        return self.variables[term] if term.constant is None else self.reference(term.constant)

    def whole(self, term: Term) -> str:
        return f"expanded({self.name(term)}, {shape_source(term.shape)})" if term in self.held_as else self.name(term)

    def parameter(self, value: object) -> str:
        if not (self.symbols and _has_symbol(value)):
            return self.reference(value)
        if isinstance(value, (tuple, list)):
            return f"({''.join(self.parameter(each) + ', ' for each in value)})"
        return size_source(value)

    def write(self, equation: Equation) -> None:
        for term in equation.inputs:
            self.uses[term] -= 1
        if equation.name == "broadcast_in_dim":
            expression = self.broadcast(equation)
        elif equation.name in control_flow.PRIMITIVES:
            expression = self.nested(equation)
        elif equation.name in FORMS:
            expression = self.call(equation, FORMS[equation.name])
        else:
            raise NoNumpyForm(equation.name)
        self.work["1"] += _NANOSECONDS_A_CALL
        names = [self.variables.setdefault(term, f"v{next(self.numbers)}") for term in equation.outputs]
        is_list = equation.name in control_flow.PRIMITIVES or len(names) != 1
        self.lines.append(f"{f'[{_listed(names)}]' if is_list else names[0]} = {expression}")
        spent = [term for term in dict.fromkeys(equation.inputs) if not self.uses[term] and term.shape]
        if freed := [self.variables[term] for term in spent if term.constant is None]:
            self.lines.append(f"del {_listed(freed)}")

    def broadcast(self, equation: Equation) -> str:
        """Only line the axes up. Elementwise primitives take it from there, and nothing is expanded for them."""
        (source,), (result,) = equation.inputs, equation.outputs
        before = self.held_as.get(source, source.shape)
        sizes = dict(zip(equation.params["broadcast_dimensions"], before, strict=False))
        after = tuple(sizes.get(axis, 1) for axis in range(len(result.shape))) if before else ()
        self.hold(result, after)
        self.owned.discard(source)
        return self.name(source) + (f".reshape({shape_source(after)})" if after != before else "")

    def hold(self, term: Term, shape: tuple[object, ...]) -> None:
        if shape != term.shape:
            self.held_as[term] = shape

    def call(self, equation: Equation, form: Form) -> str:
        inputs, outputs, function = equation.inputs, equation.outputs, form.choose(equation)
        arguments = list(map(self.name if form.is_elementwise else self.whole, inputs))
        is_widened = form.is_arithmetic and any(term.dtype in _HALVES for term in inputs)
        if is_widened:
            pairs = zip(arguments, inputs, strict=True)
            arguments = [f"{each}.astype(float32)" if term.dtype in _HALVES else each for each, term in pairs]
        keywords = _keywords(function)
        given = equation.params | {"result_shape": outputs[0].shape, "result_dtype": outputs[0].dtype}
        arguments += [f"{name}={self.parameter(given[name])}" for name in keywords if name in given]
        measured = outputs[0].shape
        if form.is_elementwise:
            measured = _broadcast([self.held_as.get(term, term.shape) for term in inputs])
            self.hold(outputs[0], measured)
            spare = self.spare_operand(equation, measured) if "out" in keywords and not is_widened else None
            arguments += [] if spare is None else [f"out={self.name(spare)}"]
            if spare is None and "out" in keywords and self.repeats_short_rows(inputs, measured):
                function = functools.partial(_by_columns, function)
        elif inputs and not form.is_view and len(inputs[0].shape) >= len(measured):
            self.work[_product(inputs[0].shape)] += form.nanoseconds
        self.work[_product(measured)] += form.nanoseconds * (1 + 4 * is_widened)
        if form.products is not None:
            self.work[_product(form.products(equation))] += _NANOSECONDS_A_PRODUCT
        self.track_owners(equation, form)
        expression = f"{self.reference(function)}({_listed(arguments)})"
        if is_widened and len(outputs) > 1:
            raise NoNumpyForm(f"{equation.name} in half precision")
        return f"{expression}.astype({self.reference(outputs[0].dtype)})" if is_widened else expression

    def repeats_short_rows(self, inputs: Sequence[Term], shape: tuple[object, ...]) -> bool:
        """Whether rows as short as a box's corners are broadcast against each other."""
        if len(shape) < 3 or type(shape[-1]) is not int or not 1 < shape[-1] <= 4:
            return False
        return all(self.held_as.get(term, term.shape) not in ((), shape) for term in inputs)

    def spare_operand(self, equation: Equation, shape: tuple[object, ...]) -> Term | None:
        for term in equation.inputs if shape else ():
            is_alike = term.dtype == equation.outputs[0].dtype and self.held_as.get(term, term.shape) == shape
            if is_alike and term in self.owned and not self.uses[term]:
                return term
        return None

    def track_owners(self, equation: Equation, form: Form) -> None:
        if form.is_view:
            source = equation.inputs[0] if len(equation.inputs) == len(equation.outputs) == 1 else None
            is_handed_on = source in self.owned and source not in self.held_as and not self.uses[source]
            self.owned.difference_update(equation.inputs)
            if not is_handed_on:
                return
        self.owned.update(equation.outputs)

    def nested(self, equation: Equation) -> str:
        function, jaxprs, params, turns = control_flow.PRIMITIVES[equation.name](equation)
        symbols, blocks = _listed(self.symbols), []
        for jaxpr in jaxprs:
            block = flattened(jaxpr)
            self.block.open_sizes.extend(block.open_sizes)
            inner = translate(block, self.symbols)
            blocks.append(f"partial({self.reference(inner.run)}, {symbols})")
            self.work[f"{self.reference(inner.nanoseconds)}({symbols}) * ({size_source(turns)})"] += 1
        self.owned.difference_update(equation.inputs)
        arguments = [f"[{_listed(blocks)}]", *map(self.whole, equation.inputs)]
        arguments += [f"{name}={self.parameter(value)}" for name, value in params.items()]
        return f"{self.reference(function)}({_listed(arguments)})"


def _by_columns(function: Callable[..., np.ndarray], *operands: np.ndarray) -> np.ndarray:
    """NumPy starts a loop for each row, so the last axis is laid out first. Later ops keep that layout."""
    return np.moveaxis(function(*[np.moveaxis(each, -1, 0).copy() for each in operands]), 0, -1)


def _listed(words: Sequence[str]) -> str:
    return ", ".join(words)


def _product(sizes: Sequence[object]) -> str:
    return " * ".join(f"({size_source(size)})" for size in sizes) or "1"


def _has_symbol(value: object) -> bool:
    return any(map(_has_symbol, value)) if isinstance(value, (tuple, list)) else is_unknown(value)


def _broadcast(shapes: Sequence[tuple[object, ...]]) -> tuple[object, ...]:
    """A jaxpr's operands are scalars, or have one rank."""
    by_axis = zip(*filter(None, shapes), strict=True)
    return tuple(next((size for size in sizes if type(size) is not int or size != 1), 1) for sizes in by_axis)


def _keywords(function: object) -> Sequence[str]:
    if isinstance(function, np.ufunc):
        return ("out",)
    code = getattr(function, "__code__", None)
    return () if code is None else code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
