"""A jaxpr as a flat list of equations, without its calls and its dead code."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core

from dualmode.foundation.annotations import NumpyDType
from dualmode.runtime.interpreter.primitives import NoNumpyForm

#: A random key's two words are held as one element, so that keys are sliced and reshaped like any other array.
KEY = np.dtype(np.uint64)
#: The parameter that holds the body of each primitive that only calls one.
_BODIES = {
    **dict.fromkeys(("jit", "pjit", "checkpoint", "remat2"), "jaxpr"),
    **dict.fromkeys(("closed_call", "call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}
_IDENTITIES = frozenset(("copy", "optimization_barrier", "stop_gradient", "name", "pvary", "random_clone"))
_BOUNDS = {"lt": "max", "le": "max", "gt": "min", "ge": "min"}

#: Stands for one more input, of a shape that is known only once tracing has begun.
late_input = core.Primitive("late_input")
late_input.def_abstract_eval(lambda *, aval: aval)


@dataclasses.dataclass(eq=False)
class Term:
    shape: tuple[Any, ...]
    dtype: NumpyDType
    constant: np.ndarray | None = None


class Equation(NamedTuple):
    name: str
    inputs: list[Term]
    outputs: list[Term]
    params: dict[str, Any]


class Block(NamedTuple):
    inputs: list[Term]
    equations: list[Equation]
    outputs: list[Term]
    #: Every size in the jaxpr, dead code included, that is not a plain number.
    open_sizes: list[object]


def flattened(jaxpr: core.ClosedJaxpr | core.Jaxpr) -> Block:
    inputs = [term_of(var.aval) for var in _opened(jaxpr)[0].invars]
    equations: list[Equation] = []
    outputs = _inline(jaxpr, inputs, equations)
    inputs += [each.outputs[0] for each in equations if each.name == late_input.name]
    sizes = [size for each in equations for term in each.outputs for size in term.shape if type(size) is not int]
    needed = _needed(_with_bounds([each for each in equations if each.name != late_input.name]), outputs)
    return Block(inputs, _with_products_turned(needed, outputs), outputs, sizes)


def term_of(aval: Any, value: object = None) -> Term:
    if not hasattr(aval, "dtype"):
        raise NoNumpyForm(f"a value of type {aval}")
    if isinstance(aval.dtype, np.dtype):
        return Term(aval.shape, aval.dtype, None if value is None else np.asarray(value).astype(aval.dtype, copy=False))
    if value is not None or str(aval.dtype) != "key<fry>" or not jax.config.values["jax_threefry_partitionable"]:
        raise NoNumpyForm(f"a value of type {aval.dtype}")
    return Term(aval.shape, KEY)


def _opened(jaxpr: Any) -> tuple[Any, Sequence[Any]]:
    return getattr(jaxpr, "jaxpr", jaxpr), getattr(jaxpr, "consts", ())


def _inline(closed: core.ClosedJaxpr | core.Jaxpr, arguments: Sequence[Term], equations: list[Equation]) -> list[Term]:
    jaxpr, constants = _opened(closed)
    terms = dict(zip(jaxpr.invars, arguments, strict=True))
    terms.update((var, term_of(var.aval, value)) for var, value in zip(jaxpr.constvars, constants, strict=True))

    def read(atom: core.Literal | core.Var) -> Term:
        return term_of(atom.aval, atom.val) if isinstance(atom, core.Literal) else terms[atom]

    for each in jaxpr.eqns:
        name, inputs = each.primitive.name, list(map(read, each.invars))
        if each.effects:
            raise NoNumpyForm(f"the side effects of {name}")
        if name in _BODIES:
            outputs = _inline(each.params[_BODIES[name]], inputs, equations)
        elif name in _IDENTITIES or (name == "convert_element_type" and inputs[0].dtype == each.params["new_dtype"]):
            outputs = inputs
        else:
            outputs = [term_of(var.aval) for var in each.outvars]
            equations.append(Equation(name, inputs, outputs, each.params))
        terms.update(zip(each.outvars, outputs, strict=True))
    return list(map(read, jaxpr.outvars))


def _needed(equations: Sequence[Equation], outputs: Sequence[Term]) -> list[Equation]:
    wanted, kept = set(outputs), []
    for each in reversed(equations):
        if not wanted.isdisjoint(each.outputs):
            wanted.update(each.inputs)
            kept.append(each)
    return kept[::-1]


def _with_bounds(equations: list[Equation]) -> list[Equation]:
    """`where(x <= 0, 0, x)` as `max(x, 0)`. Kernels spell it out for its gradient, and NumPy selects slowly."""
    sources = {each.outputs[0]: each for each in equations if len(each.outputs) == 1}

    def number(term: Term) -> complex:
        source = sources.get(term)
        if source is not None and source.name in ("broadcast_in_dim", "convert_element_type"):
            return number(source.inputs[0])
        return term.constant.item() if term.constant is not None and not term.shape else math.nan

    def simplified(each: Equation) -> Equation:
        test = sources.get(each.inputs[0]) if each.name == "select_n" and len(each.inputs) == 3 else None
        if test is None or test.name not in _BOUNDS or test.inputs[0] is not each.inputs[1]:
            return each
        if number(test.inputs[1]) != number(each.inputs[2]):
            return each
        bounded, inner = Equation(_BOUNDS[test.name], test.inputs, each.outputs, {}), sources.get(test.inputs[0])
        if inner is not None and (inner.name, bounded.name) == ("max", "min"):
            bounded = Equation("clamp", [inner.inputs[1], inner.inputs[0], test.inputs[1]], each.outputs, {})
        sources[each.outputs[0]] = bounded
        return bounded

    return list(map(simplified, equations))


def _with_products_turned(equations: list[Equation], outputs: Sequence[Term]) -> list[Equation]:
    """`(a @ b).T` as `b.T @ a.T`. Else a weight's gradient is laid out across the weight, and every update crawls."""
    products = {each.outputs[0]: each for each in equations if each.name == "dot_general"}
    if not products:
        return equations
    uses = collections.Counter([*outputs, *(term for each in equations for term in each.inputs)])
    turned = []
    for each in equations:
        product = products.get(each.inputs[0]) if each.name == "transpose" and uses[each.inputs[0]] == 1 else None
        if product is not None:
            contracted, batched = product.params["dimension_numbers"]
            first, split = len(batched[0]), len(product.inputs[0].shape) - len(contracted[0])
            swapped = (*range(first), *range(split, len(each.outputs[0].shape)), *range(first, split))
            if tuple(each.params["permutation"]) == swapped:
                params = product.params | {"dimension_numbers": (contracted[::-1], batched[::-1])}
                each = Equation(product.name, product.inputs[::-1], each.outputs, params)
        turned.append(each)
    return _needed(turned, outputs)
