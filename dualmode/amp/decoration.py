"""Storing a model's parameters in 16 bits."""

from __future__ import annotations

import functools
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any

from dualmode import nn
from dualmode.amp.casting import checked_settings
from dualmode.core.context import using
from dualmode.core.operands import dtype_of
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, nests
from dualmode.nn.layer import state as layer_state
from dualmode.optimizer import Optimizer

_LayerOrClass = nn.Layer | type[nn.Layer]
_NORMS = (
    *(nn.BatchNorm, nn.BatchNorm1D, nn.BatchNorm2D, nn.BatchNorm3D, nn.SyncBatchNorm),
    *(nn.LayerNorm, nn.InstanceNorm1D, nn.InstanceNorm2D, nn.InstanceNorm3D),
)


def _layers_to_cast(model: nn.Layer, excluded: Sequence[_LayerOrClass]) -> Iterator[nn.Layer]:
    classes = tuple(each for each in excluded if isinstance(each, type))
    layers = model.sublayers(include_self=True)
    roots = [each for each in layers if isinstance(each, classes) or any(each is other for other in excluded)]
    kept = {id(each) for root in roots for each in root.sublayers(include_self=True)}
    for layer in layers:
        if id(layer) not in kept and not isinstance(layer, _NORMS) and getattr(layer, "_cast_to_low_precision", True):
            yield layer


def _saved_as(dtype: str, found: MutableMapping[str, Tensor]) -> None:
    with using(grad_enabled=False, autocast=None):
        for key, tensor in found.items():
            if dtypes.is_floating(dtype_of(tensor)) and dtype_of(tensor).name != dtype:
                found[key] = tensor.astype(dtype)
                found[key].name = tensor.name


def decorate(
    models: nn.Layer | Sequence[nn.Layer],
    optimizers: Optimizer | Sequence[Optimizer] | None = None,
    level: str = "O1",
    dtype: dtypes.DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: dtypes.DTypeLike | None = None,
    master_grad: bool = False,
    excluded_layers: _LayerOrClass | Sequence[_LayerOrClass] | None = None,
) -> Any:
    """At level "O2", cast the models to `dtype` in place, except normalisations and the excluded layers or classes.

    The optimizers update float32 copies unless `master_weight` is False. With `master_grad`, gradients are held in
    float32. `state_dict` gives tensors of `save_dtype`. Returns the models, with the optimizers if any are given.
    """
    level, low = checked_settings(level, dtype)
    if level == "O2":
        stepping = [] if optimizers is None else nests.listed(optimizers)
        if not all(isinstance(each, nn.Layer) for each in nests.listed(models)):
            raise TypeError("`models` must be a Layer or a list of them.")
        if not all(isinstance(each, Optimizer) for each in stepping):
            raise TypeError("`optimizers` must be an Optimizer or a list of them.")
        excluded = [] if excluded_layers is None else list(nests.listed(excluded_layers))
        for model in nests.listed(models):
            layer_state.cast(_layers_to_cast(model, excluded), low)
            if save_dtype is not None:
                model.register_state_dict_hook(functools.partial(_saved_as, dtypes.dtype_name(save_dtype)))
            for parameter in model.parameters() if master_grad else ():
                if parameter._edge is not None and dtype_of(parameter) == low:
                    parameter._edge.gradient_dtype = dtypes.FLOAT32
        for optimizer in stepping:
            optimizer._multi_precision = master_weight is not False
    return models if optimizers is None else (models, optimizers)
