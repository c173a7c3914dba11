"""Inputs on which to check a model that comes with none."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dualmode.core.spec import InputSpec
from dualmode.foundation import dtypes, nests

#: For each of two trials, the sizes to try in turn: of a first axis that is open, and of any other.
_SIZES = (
    ((2, 8), (2, 32), (4, 64), (2, 224), (8, 8), (1, 12), (1, 1)),
    ((3, 12), (3, 64), (4, 16), (1, 96), (1, 256), (6, 6), (1, 2)),
)


def trials(specs: object) -> list[Iterator[Any]]:
    """Two sizes for open axes, or one trial without any. Each offers nests of arrays until the model accepts one."""
    if any(isinstance(leaf, InputSpec) and -1 in leaf.shape for leaf in nests.leaves(specs)):
        return [_candidates(specs, sizes) for sizes in _SIZES]
    return [_candidates(specs, _SIZES[0][:1])]


def _candidates(specs: object, sizes: Sequence[tuple[int, int]]) -> Iterator[object]:
    generator = np.random.default_rng(sizes[0])
    for (first, other), is_plain in itertools.product(sizes, (False, True)):

        def fill(spec: object, first: int = first, other: int = other, is_plain: bool = is_plain) -> object:
            if not isinstance(spec, InputSpec):
                return spec
            shape = [size if size >= 0 else other if axis else first for axis, size in enumerate(spec.shape)]
            dtype = dtypes.numpy_dtype(spec.dtype)
            if dtypes.is_inexact(dtype):
                return np.asarray(generator.uniform(0.1 if is_plain else -1, 1, shape), dtype)
            return np.asarray(
                np.zeros(shape) if is_plain else generator.integers(0, 2, shape) + (dtype.kind != "b"), dtype
            )

        yield nests.map_leaves(fill, specs)
