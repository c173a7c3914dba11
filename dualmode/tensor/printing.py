"""A tensor as text, laid out as Paddle lays it out."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from dualmode.core.context import Mode, state
from dualmode.core.tensor import Parameter, Tensor
from dualmode.foundation import dtypes, sizes
from dualmode.ir.graph import Var
from dualmode.tensor.binding import bind

__all__ = ["set_printoptions"]

_INDENT = " " * len("Tensor(")
_options: dict[str, Any] = {"precision": 8, "threshold": 1000, "edgeitems": 3, "sci_mode": False, "linewidth": 80}


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Choose how tensors print. One of more than `threshold` elements shows `edgeitems` at each end of an axis."""
    given = zip(_options, (precision, threshold, edgeitems, sci_mode, linewidth), strict=True)
    chosen = {name: value for name, value in given if value is not None}
    for name, value in chosen.items():
        if not isinstance(value, int):
            raise TypeError(f"{name} must be of type {type(_options[name]).__name__}, not {type(value).__name__}.")
        if value < 0:
            raise ValueError(f"{name} must not be negative, but is {value}.")
    _options.update(chosen)


def _number(value: object) -> str:
    digits = f".{_options['precision']}{'e' if _options['sci_mode'] else 'f'}"
    if isinstance(value, np.complexfloating):
        return f"({value.real:{digits}}{value.imag:+{digits}}j)"
    if not isinstance(value, np.floating):
        return str(value)
    return f"{value:.0f}." if value.is_integer() and not _options["sci_mode"] else format(value, digits)


def _body(array: np.ndarray) -> str:
    shown: list[str] = []

    def note(value: object) -> str:
        shown.append(_number(value))
        return shown[-1]

    def lay_out(formatter: Callable[[object], str]) -> str:
        width, threshold, edge = (_options[name] for name in ("linewidth", "threshold", "edgeitems"))
        options: dict[str, Any] = {"separator": ", ", "prefix": _INDENT, "threshold": threshold, "edgeitems": edge}
        return np.array2string(array, width or sys.maxsize, formatter={"all": formatter}, **options)

    lay_out(note)  # only the elements that show decide the width of a column
    width, signed = max(map(len, shown), default=0), any(text[0] == "-" for text in shown)
    cells = iter(
        (f" {text}" if signed and text[0] != "-" and len(text) < width else text).ljust(width) for text in shown
    )
    return lay_out(lambda value: next(cells))


def _describe(x: Tensor) -> str:
    aval = x._value.aval
    head = f"shape={sizes.describe(aval.shape)}, dtype={aval.dtype}"
    if isinstance(state.mode.peek(x)._value, Var):
        return f"Variable(name={x.name}, {head}, stop_gradient={x.stop_gradient})"
    array = Mode.eager.read(x)
    body = _body(array.astype(np.float32) if array.dtype == dtypes.BFLOAT16 else array)
    title = "Parameter containing:\n" if isinstance(x, Parameter) else ""
    return f"{title}Tensor({head}, place={x.place}, stop_gradient={x.stop_gradient},\n{_INDENT}{body})"


bind("__repr__", _describe)
