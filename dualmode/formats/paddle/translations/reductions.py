"""Reductions, running totals and sorting."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from dualmode import linalg
from dualmode import tensor as T
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle.table import translates
from dualmode.formats.paddle.values import Dtype, Ints, Number


def _reduction(names: str, function: Callable[..., Tensor]) -> None:
    @translates(names, "x:X axis", renamed="dim:axis keep_dim:keepdim out_dtype:dtype", ignored="in_dtype")
    def translation(
        x: Tensor, axis: Ints = (), keepdim: bool = False, reduce_all: bool = False, dtype: Dtype = None
    ) -> Tensor:
        return function(x if dtype is None else x.astype(dtype), None if reduce_all else axis or None, keepdim=keepdim)


for _name in ("max", "min", "amax", "amin", "prod", "all", "any"):
    _reduction(f"old:reduce_{_name} pir:{_name}", getattr(T, _name))
_reduction("old:reduce_mean pir:mean", lambda x, axis, keepdim: T.mean(x, axis, keepdim).astype(x.dtype))
_reduction("old:mean pir:mean_all", T.mean)
_reduction("logsumexp", T.logsumexp)
_reduction("frobenius_norm", lambda x, axis, keepdim: T.sqrt(T.sum(T.square(x), axis, keepdim=keepdim)))


@translates(
    "old:reduce_sum pir:sum", "x:X axis", renamed="dim:axis keep_dim:keepdim out_dtype:dtype", ignored="in_dtype"
)
def total(x: Tensor, axis: Ints = (), keepdim: bool = False, reduce_all: bool = False, dtype: Dtype = None) -> Tensor:
    return T.sum(x, None if reduce_all else axis or None, dtype, keepdim)


def _position(names: str, function: Callable[..., Tensor]) -> None:
    @translates(names, "x:X axis")
    def translation(x: Tensor, axis: int, keepdims: bool = False, flatten: bool = False, dtype: Dtype = None) -> Tensor:
        return function(x, None if flatten else axis, keepdims, dtype or "int64")


_position("old:arg_max pir:argmax", T.argmax)
_position("old:arg_min pir:argmin", T.argmin)


@translates("p_norm", ignored="epsilon")  # which only its gradient uses
def p_norm(x: Tensor, porder: float = 2.0, axis: int = -1, keepdim: bool = False, asvector: bool = False) -> Tensor:
    return linalg.vector_norm(x, porder, None if asvector else axis, keepdim)


@translates("norm")
def l2_normalize(x: Tensor, axis: int, epsilon: float = 1e-10) -> Tensor:
    return x / T.sqrt(T.sum(T.square(x), axis, keepdim=True) + epsilon)


@translates("cumsum", "x:X axis")
def cumsum(x: Tensor, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False) -> Tensor:
    x, axis = (x.flatten(), 0) if flatten else (x, axis % max(x.ndim, 1))
    x = T.flip(x, axis) if reverse else x
    if exclusive:
        before = [slice(None)] * axis
        x = T.concat([T.zeros_like(x[(*before, slice(1))]), x[(*before, slice(-1))]], axis)
    totals = T.cumsum(x, axis, x.dtype)
    return T.flip(totals, axis) if reverse else totals


@translates("cumprod")
def cumprod(x: Tensor, dim: int, exclusive: Literal[False] = False, reverse: Literal[False] = False) -> Tensor:
    return T.cumprod(x, dim)


@translates("old:top_k old:top_k_v2 pir:topk", "x:X k:K", "Out Indices", ignored="sorted")
def topk(x: Tensor, k: Number = 1, axis: int = -1, largest: bool = True) -> tuple[Tensor, ...]:
    return tuple(T.topk(x, k, axis, largest))


@translates("argsort", outputs="Out Indices", ignored="stable")
def argsort(x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    order = T.argsort(x, axis, descending, stable=True)
    return T.take_along_axis(x, order, axis), order
