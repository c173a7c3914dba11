"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_letters
from typing import Any

from dualmode.core.annotations import TensorLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import promoted, sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.ops import contractions, products
from dualmode.tensor.arithmetic import bind_operator
from dualmode.tensor.binding import alias, in_place, method
from dualmode.tensor.grids import arange

__all__ = [
    "addmm",
    "addmm_",
    "baddbmm",
    "baddbmm_",
    "bmm",
    "cross",
    "dot",
    "einsum",
    "ger",
    "inner",
    "kron",
    "matmul",
    "mm",
    "mv",
    "outer",
    "tensordot",
    "trace",
    "vander",
    "vecdot",
]


@method
def matmul(
    x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, name: str | None = None
) -> Tensor:
    """The matrix product over the last two axes, with the others broadcast.

    Args:
        x: Matrices of shape `[..., m, k]`, or a vector of `k`.
        y: Matrices of shape `[..., k, n]`, or a vector of `k`.
        transpose_x: Whether to swap the last two axes of `x` first.
        transpose_y: The same for `y`.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1.0, 2.0], [3.0, 6.0]])
        >>> paddle.matmul(x, paddle.ones([2])).tolist()
        [3.0, 9.0]
        >>> paddle.matmul(x, x, transpose_y=True).tolist()
        [[5.0, 15.0], [15.0, 45.0]]
    """
    return apply(products.matmul, *promoted(x, y), transpose_x=bool(transpose_x), transpose_y=bool(transpose_y))


bind_operator("matmul", matmul)


@method
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """The matrix product."""
    return matmul(input, mat2)


@method
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The products of two batches of matrices, without broadcasting.

    Args:
        x: Matrices of shape `[batch, m, k]`.
        y: Matrices of shape `[batch, k, n]`.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.bmm(paddle.ones([8, 2, 3]), paddle.ones([8, 3, 5])).shape
        [8, 2, 5]
    """
    return apply(contractions.bmm, *promoted(x, y))


@method
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """A matrix times a vector."""
    if (x.ndim, vec.ndim) != (2, 1):
        raise ValueError(f"mv takes a matrix and a vector, not tensors with {x.ndim} and {vec.ndim} axes.")
    return matmul(x, vec)


@method
def addmm(
    input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: str | None = None
) -> Tensor:
    """`beta * input + alpha * (x @ y)`."""
    return input * beta + matmul(x, y) * alpha


@method
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The inner product of two vectors, or of each pair of rows."""
    return apply(contractions.dot, *promoted(x, y))


@method
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The inner product of every vector on the last axis of `x` with every one of `y`."""
    return x * y if 0 in (x.ndim, y.ndim) else tensordot(x, y, [[-1], [-1]])


@method
def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The outer product of the flattened inputs."""
    return x.flatten().unsqueeze(1) * y.flatten()


@method
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The Kronecker product."""
    return apply(contractions.kron, *promoted(x, y))


@method
def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: str | None = None) -> Tensor:
    """The cross product along `axis`. The default, 9, stands for the first axis of size 3."""
    return apply(contractions.cross, *promoted(x, y), axis=None if axis == 9 else axis)


@method
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Contract the last `axes` axes of `x` with the first of `y`, one list of axes in both, or a list in each.

    The shorter of two lists is completed from the longer.
    """
    axes = axes.tolist() if hasattr(axes, "tolist") else axes
    if isinstance(axes, int):
        if axes < 0:
            raise ValueError(f"tensordot cannot contract {axes} axes.")
        axes = [range(-axes, 0), range(axes)]
    elif not axes or isinstance(axes[0], int):
        axes = [axes]
    first, second = sizes_attr(axes[0]), sizes_attr(axes[1]) if len(axes) > 1 else ()
    x_axes, y_axes = first + second[len(first) :], second + first[len(second) :]
    return apply(contractions.tensordot, *promoted(x, y), x_axes=x_axes, y_axes=y_axes)


def einsum(equation: str, *operands: TensorLike) -> Tensor:
    """Sums of products, in Einstein's notation.

    Args:
        equation: A letter for each axis of each operand, and after `->` those of the result. Others are summed over.
        *operands: The tensors, one by one or as one list.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.to_tensor([[1.0, 2.0], [3.0, 6.0]])
        >>> paddle.einsum("ij,ij->i", x, x).tolist()
        [5.0, 45.0]
        >>> paddle.einsum("ii", x).item()
        7.0
    """
    tensors = operands[0] if len(operands) == 1 and isinstance(operands[0], (list, tuple)) else operands
    return apply(contractions.einsum, *promoted(*tensors), equation=equation.replace(" ", ""))


@method
def baddbmm(
    input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: str | None = None
) -> Tensor:
    """`beta * input + alpha * bmm(x, y)`."""
    return input * beta + bmm(x, y) * alpha


@method
def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The inner products along `axis`, with `x` conjugated."""
    return (x.conj() * y).sum(axis)


@method
def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The first and last may be vectors."""
    if len(x) < 2 or any(each.ndim != 2 for each in x[1:-1]) or not {x[0].ndim, x[-1].ndim} <= {1, 2}:
        raise ValueError("multi_dot takes two or more matrices, of which only the first and last may be vectors.")
    links = [ascii_letters[at : at + 2] for at in range(len(x))]
    start, end = links[0][: x[0].ndim - 1], links[-1][1 : x[-1].ndim]
    links[0], links[-1] = start + links[0][1], links[-1][0] + end
    return einsum(f"{','.join(links)}->{start}{end}", *x)


@method
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None) -> Tensor:
    """The sum along a diagonal, in the dtype of `x`."""
    return x.diagonal(offset, axis1, axis2).sum(-1, x.dtype)


@method
def vander(x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None) -> Tensor:
    """The first `n` powers of each element of a vector, as the rows of a matrix."""
    if x.ndim != 1 or (n is not None and n < 0):
        raise ValueError(f"vander takes a vector and n >= 0, not {x.ndim} axes and n={n}.")
    powers = (arange(x.shape[0] if n is None else n) == 0).where(1, x.unsqueeze(1)).cumprod(1)
    return powers if increasing else powers.flip(1)


addmm_ = in_place(addmm)
baddbmm_ = in_place(baddbmm)
ger = alias("ger", outer)
