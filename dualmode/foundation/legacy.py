"""The one switch for programs of Paddle 1.x, and what they expect of single numbers."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np

#: Set by `compat.install(version="1.8")`.
is_on = False


class OneElement(np.ndarray):
    """An array of one element that `float` and `int` accept. NumPy allowed that for any shape before 2.4."""

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return convertible(plain) if plain.ndim else plain[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        return np.asarray(self).__reduce_ex__(protocol)


def convertible(array: np.ndarray) -> np.ndarray:
    """`array`, in a form on which `float(loss.numpy())` works although a legacy loss has shape [1]."""
    return array.view(OneElement) if array.size == 1 and array.ndim else array
