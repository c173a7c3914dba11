"""The declared form of an input."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.foundation import sizes
from dualmode.foundation.dtypes import DTypeLike, numpy_dtype, public_dtype
from dualmode.ir.graph import Aval


class InputSpec:
    """The shape, dtype and name of an input. A size of None or -1 is open.

    Args:
        shape: A list or a tuple with the size of each axis.
        dtype: The element type.
        name: What the input is called in a saved model.
        stop_gradient: Whether the input is declared to need no gradient.

    Examples:
        >>> import dualmode as paddle
        >>> spec = paddle.static.InputSpec([None, 4], "float32", "features")
        >>> spec.shape, spec.dtype, spec.name
        ((-1, 4), paddle.float32, 'features')
    """

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, (list, tuple)) or any(size is not None and int(size) != size for size in shape):
            raise TypeError(f"An InputSpec's shape must be a list of integers and None, not {shape!r}.")
        if any(size is not None and size < -1 for size in shape):
            raise ValueError(f"An InputSpec's sizes must be None, -1 or at least 0, unlike those in {shape!r}.")
        self.shape = tuple(-1 if size is None else int(size) for size in shape)
        self.dtype, self.name, self.stop_gradient = public_dtype(dtype), name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        shape = [size if type(size) is int else None for size in tensor._value.aval.shape]
        return cls(shape, tensor.dtype, name or tensor._name, tensor.stop_gradient)

    @classmethod
    def from_numpy(cls, ndarray: np.ndarray, name: str | None = None) -> InputSpec:
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> InputSpec:
        """Put an axis of this size in front."""
        (size,) = batch_size if isinstance(batch_size, Sequence) else (batch_size,)
        self.shape = (int(size), *self.shape)
        return self

    def unbatch(self) -> InputSpec:
        """Drop the first axis."""
        if not self.shape:
            raise ValueError("This InputSpec has no axis to drop.")
        self.shape = self.shape[1:]
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype, self.stop_gradient))

    def __repr__(self) -> str:
        return (
            f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}, stop_gradient={self.stop_gradient})"
        )


class HintedSpec(InputSpec):
    """An input whose sizes are only an example, as in the models that Paddle saves."""


class ExampleSpec(InputSpec):
    """The form of a tensor that was given or seen, and not declared. Its batch size may be an accident."""


def open_aval(shape: Sequence[int | None], dtype: DTypeLike | None) -> Aval:
    """None and -1 are open sizes."""
    return Aval(tuple(sizes.unknown() if size is None or size < 0 else int(size) for size in shape), numpy_dtype(dtype))
