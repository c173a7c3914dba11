"""`to_tensor` under PyTorch's names, one of which is this package's own."""

from __future__ import annotations

import types

from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.tensor.argument_types import TensorData
from dualmode.tensor.creation import to_tensor
from dualmode.tensor.factories import factory


@factory
def asarray(
    data: TensorData,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
    *,
    copy: bool | None = None,
) -> Tensor:
    """`to_tensor`, which always copies, with the keywords `device` and `requires_grad` too."""
    if copy is False:
        raise ValueError("asarray always copies. Leave out copy=False.")
    return to_tensor(data, dtype, place, stop_gradient)


class CallablePackage(types.ModuleType):
    """Makes `paddle.tensor(data)` work. `pin_memory` changes no result."""

    def __call__(
        self,
        data: TensorData,
        dtype: DTypeLike | None = None,
        device: PlaceLike | None = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        return to_tensor(data, dtype, device, not requires_grad)
