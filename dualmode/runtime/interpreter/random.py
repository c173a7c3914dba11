"""JAX's Threefry generator (Salmon et al., 2011), bit for bit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.foundation.annotations import NumpyDType
from dualmode.runtime.interpreter.equations import KEY
from dualmode.runtime.interpreter.primitives import primitive

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY, _WORD = 0x1BD11BDA, 2**32 - 1
#: Counters are hashed this many at a time, so that a hundred passes over them stay in cache.
_BLOCK = 2**14


def _hashed(key: int, high: Any, low: Any) -> tuple[Any, Any]:
    """Takes two Python integers, or two arrays of uint32, which it overwrites."""
    words = key >> 32, key & _WORD, (key >> 32) ^ (key & _WORD) ^ _PARITY
    wraps = isinstance(low, np.ndarray)
    for turn in range(6):
        for rotation in _ROTATIONS[1 - turn % 2] if turn else ():
            high += low
            if not wraps:
                high, low = high & _WORD, low & _WORD
            spilled = low >> 32 - rotation
            low <<= rotation
            low |= spilled
            low ^= high
        high += words[turn % 3]
        low += (words[(turn + 1) % 3] + turn) & _WORD
    return (high, low) if wraps else (high & _WORD, low & _WORD)


def _stream(keys: np.ndarray, shape: Sequence[int], dtype: NumpyDType) -> np.ndarray:
    """For each key, the hash of each position in `shape`."""
    count = math.prod(shape)
    result = np.empty((keys.size, count), dtype)
    for row, key in zip(result, keys.ravel().tolist(), strict=True):
        for start in range(0, count, _BLOCK):
            counters = np.arange(start, min(count, start + _BLOCK), dtype=np.uint64)
            high, low = _hashed(key, (counters >> 32).astype(np.uint32), counters.astype(np.uint32))
            row[start : start + _BLOCK] = high.astype(KEY) << 32 | low if result.itemsize == 8 else high ^ low
    return result.reshape((*keys.shape, *shape))


@primitive("random_wrap")
def _wrap(words: np.ndarray) -> np.ndarray:
    return words[..., 0].astype(KEY) << 32 | words[..., 1]


@primitive("random_unwrap")
def _unwrap(keys: np.ndarray) -> np.ndarray:
    return np.stack([keys >> 32, keys], -1).astype(np.uint32)


@primitive("random_fold_in", nanoseconds=10_000)
def _fold_in(keys: np.ndarray, data: np.ndarray) -> np.ndarray:
    pairs = np.broadcast(keys, data)
    hashes = [_hashed(int(key), 0, int(number)) for key, number in pairs]
    return np.array([high << 32 | low for high, low in hashes], KEY).reshape(pairs.shape)


@primitive("random_split", nanoseconds=15)
def _split(keys: np.ndarray, *, shape: Sequence[int]) -> np.ndarray:
    return _stream(keys, shape, KEY)


@primitive("random_bits", nanoseconds=15)
def _bits(keys: np.ndarray, *, shape: Sequence[int], result_dtype: NumpyDType) -> np.ndarray:
    return _stream(keys, shape, result_dtype)
