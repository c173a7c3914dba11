"""Matrix products, norms and distances."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import at_least_1d, separate, written
from dualmode.fluid.layers.shaping import flatten
from dualmode.tensor import bmm, diag_embed

__all__ = [
    "addcmul",
    "addmm",
    "allclose",
    "bmm",
    "clip_by_norm",
    "cos_sim",
    "cross",
    "diag_embed",
    "dist",
    "dot",
    "fsp_matrix",
    "kron",
    "l2_normalize",
    "matmul",
    "meshgrid",
    "mul",
    "t",
    "trace",
    "tril",
    "triu",
]


def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`alpha` times the matrix product.

    Args:
        x: A vector, a matrix or a batch of matrices.
        y: Likewise. Batch axes broadcast.
        transpose_x: Whether to swap the last two axes of `x` first.
        transpose_y: The same for `y`.
        alpha: A factor for the result.
        name: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> x = paddle.to_tensor([[1.0, 2.0]])
        >>> fluid.layers.matmul(x, x, transpose_y=True, alpha=2.0).tolist()
        [[10.0]]
    """
    product = at_least_1d(T.matmul(x, y, transpose_x, transpose_y))
    return product if alpha == 1 else T.scale(product, alpha)


def mul(x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1, name: str | None = None) -> Tensor:
    """Contract the axes of `x` from `x_num_col_dims` on with the first `y_num_col_dims` axes of `y`."""
    product = T.matmul(T.flatten(x, x_num_col_dims), flatten(y, y_num_col_dims))
    if y.ndim - y_num_col_dims == 1:
        return product
    return separate(product.reshape([*[0] * x_num_col_dims, *y.shape[y_num_col_dims:]]))


def addmm(
    input: Tensor, x: Tensor, y: Tensor, alpha: float = 1.0, beta: float = 1.0, name: str | None = None
) -> Tensor:
    """`beta * input + alpha * x @ y`."""
    return T.addmm(input, x, y, beta=beta, alpha=alpha)


def addcmul(
    input: Tensor,
    tensor1: Tensor,
    tensor2: Tensor,
    value: float = 1.0,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    return written(input + tensor1 * tensor2 * value, out)


def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The inner product along the last axis, which stays, with size 1."""
    return T.sum(x * y, -1, x.dtype, keepdim=True)


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along `dim`, by default the first axis of size 3."""
    return T.cross(input, other) if dim is None else T.cross(input, other, dim)


def kron(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """The Kronecker product."""
    return written(T.kron(x, y), out)


def t(input: Tensor, name: str | None = None) -> Tensor:
    """The transpose of a matrix."""
    return separate(T.t(T.assign(input)))


def tril(input: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero the elements above a diagonal."""
    return T.tril(input, diagonal)


def triu(input: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero the elements below a diagonal."""
    return T.triu(input, diagonal)


def trace(
    input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The sum along a diagonal."""
    return written(at_least_1d(T.trace(input, offset, dim1, dim2)), out)


def meshgrid(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Each vector, spread over the grid that all of them span."""
    return [separate(grid) for grid in T.meshgrid(*input)]


def dist(x: Tensor, y: Tensor, p: float = 2) -> Tensor:
    """The p-norm of `x - y`."""
    return at_least_1d(T.dist(x, y, p))


def allclose(
    input: Tensor,
    other: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether all elements are within `atol + rtol * abs(other)` of each other."""
    return at_least_1d(T.allclose(input, other, rtol, atol, equal_nan))


def l2_normalize(x: Tensor, axis: int | None, epsilon: float = 1e-12, name: str | None = None) -> Tensor:
    """`x / sqrt(sum(x ** 2) + epsilon)` along `axis`."""
    axis = 0 if x.ndim == 1 else 1 if axis is None else axis
    return x / T.sqrt(T.sum(x * x, axis, keepdim=True) + epsilon)


def cos_sim(X: Tensor, Y: Tensor) -> Tensor:
    """The cosine between each row of `X` and the same row of `Y`, or its only row."""
    x, y = flatten(X), flatten(Y)
    return dot(x, y) / (T.sqrt(dot(x, x)) * T.sqrt(dot(y, y)))


def clip_by_norm(x: Tensor, max_norm: float, name: str | None = None) -> Tensor:
    """`x`, scaled down if its norm exceeds `max_norm`."""
    return x * (max_norm / T.sqrt(T.clip(T.sum(x * x), min=max_norm**2)))


def fsp_matrix(x: Tensor, y: Tensor) -> Tensor:
    """The mean product of each channel of `x` with each channel of `y`."""
    return T.matmul(T.flatten(x, 2), T.flatten(y, 2), transpose_y=True) / (x.shape[2] * x.shape[3])
