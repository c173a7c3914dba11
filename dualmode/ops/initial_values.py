"""Initial values, made on the host: it compiles nothing for each new shape, and gives the same bits on any device."""

from __future__ import annotations

import math

import numpy as np

from dualmode.foundation.dtypes import numpy_dtype
from dualmode.ops.registry import register


@register("init_constant", on_host=True, differentiable=False)
def init_constant(*, shape: tuple[int, ...], dtype: str, value: float) -> np.ndarray:
    return np.full(shape, value, numpy_dtype(dtype))


@register("init_uniform", on_host=True, differentiable=False, random=True)
def init_uniform(
    rng: np.random.Generator, *, shape: tuple[int, ...], dtype: str, low: float, high: float
) -> np.ndarray:
    return np.asarray(low + (high - low) * rng.random(shape, _draw_type(dtype)), numpy_dtype(dtype))


@register("init_normal", on_host=True, differentiable=False, random=True)
def init_normal(rng: np.random.Generator, *, shape: tuple[int, ...], dtype: str, mean: float, std: float) -> np.ndarray:
    return np.asarray(mean + std * rng.standard_normal(shape, _draw_type(dtype)), numpy_dtype(dtype))


@register("init_truncated_normal", on_host=True, differentiable=False, random=True)
def init_truncated_normal(
    rng: np.random.Generator, *, shape: tuple[int, ...], dtype: str, mean: float, std: float, low: float, high: float
) -> np.ndarray:
    """`low` and `high` are values, not numbers of deviations."""
    values = np.asarray(mean + std * rng.standard_normal(shape, _draw_type(dtype)))
    outside = (values < low) | (values > high)
    if std and outside.any():
        from scipy.stats import truncnorm

        # Redrawing by the inverse distribution ends in one pass, however narrow the interval.
        values[outside] = truncnorm.ppf(rng.random(outside.sum()), (low - mean) / std, (high - mean) / std, mean, std)
    return np.asarray(values.clip(low, high), numpy_dtype(dtype))


@register("init_orthogonal", on_host=True, differentiable=False, random=True)
def init_orthogonal(rng: np.random.Generator, *, shape: tuple[int, ...], dtype: str, gain: float) -> np.ndarray:
    rows, columns = shape[0], math.prod(shape[1:])
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns)), _draw_type(dtype)))
    q = gain * q * np.where(r.diagonal() < 0, -1, 1)  # QR's own choice of signs is biased
    return np.ascontiguousarray(q.T if rows < columns else q, numpy_dtype(dtype)).reshape(shape)


def _draw_type(dtype: str) -> type:
    return np.float64 if dtype == "float64" else np.float32


for _op in (init_constant, init_uniform, init_normal, init_truncated_normal, init_orthogonal):
    _op.infers(lambda *, shape, dtype, **others: [(shape, dtype)])
