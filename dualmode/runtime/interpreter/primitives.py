"""The table of NumPy forms of JAX's primitives.

A form takes arrays, and by keyword those of the primitive's parameters that it names. It never writes to an operand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from dualmode.runtime.interpreter.equations import Equation

Function = Callable[..., Any]
#: For each axis, how many elements go before and after it.
Margins = Sequence[tuple[int, int]]


class NoNumpyForm(Exception):
    """The interpreter cannot do this, so XLA must."""


class Form(NamedTuple):
    #: Gives the function for an equation, whose dtypes and parameters may choose among several.
    choose: Callable[[Equation], Function]
    #: About how long it takes for each element of its largest operand or result.
    nanoseconds: float
    #: It broadcasts its operands, so they need not be expanded first.
    is_elementwise: bool = False
    #: Its result may share memory with an operand.
    is_view: bool = False
    #: It computes, so half precision is widened to float32 around it.
    is_arithmetic: bool = False
    #: Sizes whose product is its number of multiplications in a matrix product.
    products: Callable[[Equation], list[object]] | None = None


FORMS: dict[str, Form] = {}


def chooses(*names: str, nanoseconds: float = 0.3, **facts: Any) -> Callable[[Function], Function]:
    """Declare a function from an equation to the form that runs it. `facts` are fields of `Form`."""

    def declare(choose: Function) -> Function:
        FORMS.update(dict.fromkeys(names, Form(choose, nanoseconds, **facts)))
        return choose

    return declare


def primitive(*names: str, **facts: Any) -> Callable[[Function], Function]:
    """Declare the one form of these primitives."""

    def declare(function: Function) -> Function:
        chooses(*names, **facts)(lambda equation: function)
        return function

    return declare
