"""`paddle.compat`: the functions whose arguments or results are PyTorch's, where Paddle's own differ."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dualmode import linalg
from dualmode import tensor as T
from dualmode.core import random
from dualmode.core.operands import promoted
from dualmode.core.tensor import Tensor
from dualmode.tensor.keywords import written

Out = Tensor | Sequence[Tensor] | None


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


class SignAndLog(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all the elements are equal. The dtypes may differ."""
    input, other = promoted(input, other)
    return bool(T.equal_all(input, other))


def seed() -> int:
    """Seed the generator with a number that cannot be foreseen, and give that number."""
    random.seed(number := secrets.randbits(63))
    return number


def slogdet(x: Tensor, out: Out = None) -> SignAndLog:
    """The determinant's sign, and the logarithm of its magnitude."""
    sign, log = T.unbind(linalg.slogdet(x))
    return written(out, SignAndLog(sign, log.real()))


def _picked(x: Tensor, indices: Tensor, dim: int, keepdim: bool = True) -> ValuesAndIndices:
    """The gradient goes to the positions that are named, and not to the others that tie with them."""
    if x.ndim == 0:
        return ValuesAndIndices(x.clone(), T.zeros([], "int64"))
    values = T.take_along_axis(x, indices, dim)
    return ValuesAndIndices(*(each if keepdim else each.squeeze(dim) for each in (values, indices)))


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, out: Out = None
) -> ValuesAndIndices:
    """The values in order along `dim`, and where each came from."""
    return written(out, _picked(input, T.argsort(input, dim, descending, stable), dim))


def _extreme(
    functions: Sequence[Callable[..., Tensor]], x: Tensor, dim: int | Tensor | None, keepdim: bool, other: Tensor | None
) -> Tensor | ValuesAndIndices:
    of_all, of_two, position = functions
    if (dim is not None and other is not None) or (keepdim and (dim is None or isinstance(dim, Tensor))):
        raise TypeError("Pass either another tensor, or `dim` and `keepdim`, or nothing.")
    if dim is None:
        return of_all(x) if other is None else of_two(x, other)
    return of_two(x, dim) if isinstance(dim, Tensor) else _picked(x, position(x, dim, keepdim=True), dim, keepdim)


def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Out = None,
) -> Tensor | ValuesAndIndices:
    """The greatest element; along `dim`, the greatest values and their positions; with a tensor, `maximum`."""
    return written(out, _extreme((T.max, T.maximum, T.argmax), input, dim, keepdim, other))


def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Out = None,
) -> Tensor | ValuesAndIndices:
    """The least element; along `dim`, the least values and their positions; with a tensor, `minimum`."""
    return written(out, _extreme((T.min, T.minimum, T.argmin), input, dim, keepdim, other))


def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Out = None
) -> Tensor | ValuesAndIndices:
    """The lower of the middle values, and along `dim` its position too."""
    found = T.median(input, dim, keepdim, "min")
    return written(out, found if dim is None else ValuesAndIndices(*found))


def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Out = None
) -> Tensor | ValuesAndIndices:
    """The `median` of the elements that are not NaN. If there are none, the position is 0."""
    found = T.nanmedian(input, dim, keepdim, "min")
    return written(out, found if dim is None else ValuesAndIndices(found[0], found[1].clip(min=0)))


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """`paddle.unique`, with PyTorch's order of arguments."""
    return T.unique(input, False, return_inverse, return_counts, dim, sorted=sorted)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of the listed sizes, or of one size, of which the last may fall short."""
    sizes = split_size_or_sections
    if isinstance(sizes, int):
        if sizes < 1:
            raise ValueError(f"The size of a piece must be positive, not {sizes}.")
        whole, rest = divmod(int(tensor.shape[dim]), sizes)
        sizes = [sizes] * whole + [rest] * (rest > 0 or not whole)
    elif any(isinstance(size, int) and size < 0 for size in sizes):
        raise ValueError(f"No size may be negative, but they are {list(sizes)}. paddle.split takes -1.")
    return tuple(T.split(tensor, sizes, dim))
