"""Functions of two tensors, comparisons and logic."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import activate, at_least_1d, written
from dualmode.fluid.quirks import as_in_1_8
from dualmode.foundation import dtypes, legacy, nests
from dualmode.nn.functional import early

__all__ = [
    "elementwise_add",
    "elementwise_div",
    "elementwise_equal",
    "elementwise_floordiv",
    "elementwise_max",
    "elementwise_min",
    "elementwise_mod",
    "elementwise_mul",
    "elementwise_pow",
    "elementwise_sub",
    "equal",
    "greater_equal",
    "greater_than",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
    "sum",
    "sums",
]


def _aligned(x: Tensor, y: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Make the shape with fewer axes start at `axis` of the other. Its trailing 1s may overhang."""
    if axis == -1 or not (isinstance(x, Tensor) and isinstance(y, Tensor)):
        return x, y
    if x._value.aval.ndim < y._value.aval.ndim:
        return _aligned(y, x, axis)[::-1]
    rank, short = x._value.aval.ndim, y._value.aval.shape
    missing = rank - axis - len(short)
    if not 0 <= axis < max(rank, 1) or (
        missing < 0 and any(type(size) is int and size != 1 for size in short[missing:])
    ):
        raise ValueError(f"{y._value.aval} does not fit into {x._value.aval} from axis {axis} on.")
    if missing < 0 and rank == len(short):
        return x, y
    if missing < 0:
        return x, T.squeeze(y, list(range(missing, 0)))
    return x, T.unsqueeze(y, list(range(len(short), len(short) + missing))) if missing else y


def _divide(x: Tensor, y: Tensor) -> Tensor:
    are_whole = all(isinstance(each, Tensor) and not dtypes.is_inexact(each._value.aval.dtype) for each in (x, y))
    return early.truncated_quotient(x, y) if are_whole else T.divide(x, y)


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    is_floored = legacy.is_on and isinstance(x, Tensor) and dtypes.is_inexact(x._value.aval.dtype)
    return T.remainder(x, y) if is_floored else early.truncated_remainder(x, y)


def _has_fewer_axes(x: object, y: object) -> bool:
    return isinstance(x, Tensor) and isinstance(y, Tensor) and x._value.aval.ndim < y._value.aval.ndim


def _named(function: Callable[..., Tensor], name: str, doc: str) -> Callable[..., Tensor]:
    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return function


_ELEMENTWISE_DOC = """{result}. The shorter shape starts at `axis` of the longer.

Args:
    x: The first operand.
    y: The second operand.
    axis: Where the shorter shape starts. -1 lines up the last axes, as NumPy does.
    act: The name of an activation to apply, such as "relu".
    name: Ignored.
"""
_ELEMENTWISE_EXAMPLE = """
Examples:
    >>> import dualmode as paddle
    >>> from dualmode import fluid
    >>> x, for_each_row = paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([10, 100])
    >>> fluid.layers.elementwise_{suffix}(x, for_each_row, axis=0).tolist()
    {shown}
"""


def _elementwise(
    suffix: str, function: Callable[..., Tensor], result: str, swaps: bool = False, shown: str = ""
) -> Callable[..., Tensor]:
    def combine(x: Tensor, y: Tensor, axis: int = -1, act: str | None = None, name: str | None = None) -> Tensor:
        if swaps and _has_fewer_axes(x, y) and as_in_1_8(f"elementwise_{suffix} swaps x and y when y has more axes"):
            x, y = y, x
        return activate(at_least_1d(function(*_aligned(x, y, axis))), act)

    doc = _ELEMENTWISE_DOC + (_ELEMENTWISE_EXAMPLE if shown else "")
    return _named(combine, f"elementwise_{suffix}", doc.format(result=result, suffix=suffix, shown=shown))


elementwise_add = _elementwise("add", T.add, "The sum", shown="[[11, 12], [103, 104]]")
elementwise_sub = _elementwise("sub", T.subtract, "The difference")
elementwise_mul = _elementwise("mul", T.multiply, "The product", shown="[[10, 20], [300, 400]]")
elementwise_div = _elementwise("div", _divide, "The quotient, truncated for integers")
elementwise_max = _elementwise("max", T.maximum, "The greater")
elementwise_min = _elementwise("min", T.minimum, "The smaller")
elementwise_pow = _elementwise("pow", T.pow, "The power", swaps=True)
elementwise_mod = _elementwise("mod", _remainder, "The remainder, for integers with the sign of `x`", swaps=True)
elementwise_floordiv = _elementwise(
    "floordiv", early.truncated_quotient, "The quotient, rounded towards zero", swaps=True
)


def _comparison(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def compare(x: Tensor, y: Tensor, cond: Tensor | None = None, name: str | None = None) -> Tensor:
        return written(at_least_1d(function(x, y)), cond)

    return _named(compare, function.__name__, "Compare each pair of elements. The result overwrites `cond`, if given.")


less_equal, greater_than, greater_equal = map(_comparison, (T.less_equal, T.greater_than, T.greater_equal))


def _equal(x: Tensor, y: Tensor) -> Tensor:
    return early.nearly_equal(x, y) if legacy.is_on and isinstance(x, Tensor) else T.equal(x, y)


equal = _comparison(_named(_equal, "equal", ""))
not_equal = _comparison(_named(lambda x, y: T.logical_not(_equal(x, y)), "not_equal", ""))
elementwise_equal = equal


def less_than(
    x: Tensor, y: Tensor, force_cpu: bool | None = None, cond: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x < y`. The result overwrites `cond`, if given."""
    return written(at_least_1d(T.less_than(x, y)), cond)


def _logical(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def combine(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
        return written(function(x, y), out)

    return _named(combine, function.__name__, "Combine two masks. The result overwrites `out`, if given.")


logical_and, logical_or, logical_xor = map(_logical, (T.logical_and, T.logical_or, T.logical_xor))


def logical_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """The opposite mask. It overwrites `out`, if given."""
    return written(T.logical_not(x), out)


def sums(input: Tensor | Sequence[Tensor], out: Tensor | None = None) -> Tensor:
    """The sum of several tensors."""
    terms = nests.listed(input)
    return written(functools.reduce(operator.add, terms) if len(terms) > 1 else T.assign(terms[0]), out)


def sum(x: Tensor | Sequence[Tensor]) -> Tensor:
    """The sum of several tensors. For the sum of one tensor's elements, see `reduce_sum`."""
    return sums(x)
