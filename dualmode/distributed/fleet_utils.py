"""The helpers that training loops borrow from `fleet.utils`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any, TypeVar

from dualmode.core import gradients
from dualmode.core.context import using
from dualmode.core.operands import dtype_of
from dualmode.core.tensor import Tensor
from dualmode.distributed.groups import ranks_of
from dualmode.distributed.parallel import averaged
from dualmode.distributed.wrapping import ModelWrapper
from dualmode.foundation import dtypes
from dualmode.nn import Layer

_Wrapped = TypeVar("_Wrapped")

logger = logging.getLogger("dualmode.fleet")


def fused_allreduce_gradients(parameter_list: Sequence[Tensor], hcg: object) -> None:
    """Average the gradients over all trainers, after a backward pass under `no_sync`. A mesh needs none."""
    ranks = ranks_of(None)
    found = {
        each: gradient
        for each in parameter_list
        if each._layout is None and (gradient := gradients.gradient_of(each)) is not None
    }
    if len(ranks) > 1 and found:
        with using(grad_enabled=False, autocast=None):
            for parameter, mean in zip(found, averaged(list(found.values()), ranks), strict=True):
                parameter._edge.gradient = mean  # type: ignore[union-attr]


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    """An optimizer's parameters in one list, even if it was given groups."""
    entries = optimizer._parameter_list
    return [each for entry in entries for each in (entry["params"] if isinstance(entry, dict) else [entry])]


class MixPrecisionLayer(ModelWrapper):
    """Holds the gradients of the model's 16-bit parameters in float32. They are in `grad`, and not in `main_grad`."""

    def __init__(self, layers: Layer, dtype: str = "float16") -> None:
        super().__init__()
        self._layers = layers
        for parameter in layers.parameters():
            if parameter._edge is not None and dtype_of(parameter) in (dtypes.FLOAT16, dtypes.BFLOAT16):
                parameter._edge.gradient_dtype = dtypes.FLOAT32


def unwrapped(optimizer_or_scaler: _Wrapped) -> _Wrapped:
    """The object itself, which takes the float32 gradients of a MixPrecisionLayer as they are."""
    return optimizer_or_scaler
