"""The helpers that training loops borrow from `fleet.utils`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from dualmode.core import gradients
from dualmode.core.context import using
from dualmode.core.tensor import Tensor
from dualmode.distributed.groups import ranks_of
from dualmode.distributed.parallel import averaged

logger = logging.getLogger("dualmode.fleet")


def fused_allreduce_gradients(parameter_list: Sequence[Tensor], hcg: None) -> None:
    """Average the gradients over all trainers, after a backward pass under `no_sync`."""
    if hcg is not None:
        raise NotImplementedError("dualmode implements plain data parallelism alone, so hcg must be None.")
    ranks = ranks_of(None)
    found = {each: gradient for each in parameter_list if (gradient := gradients.gradient_of(each)) is not None}
    if len(ranks) > 1 and found:
        with using(grad_enabled=False, autocast=None):
            for parameter, mean in zip(found, averaged(list(found.values()), ranks), strict=True):
                parameter._edge.gradient = mean  # type: ignore[union-attr]


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    """An optimizer's parameters in one list, even if it was given groups."""
    entries = optimizer._parameter_list
    return [each for entry in entries for each in (entry["params"] if isinstance(entry, dict) else [entry])]
