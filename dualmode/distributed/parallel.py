"""Keeping the trainers' copies of a model equal."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Sequence

from dualmode import tensor as T
from dualmode.core import gradients
from dualmode.core.collectives import combined
from dualmode.core.context import state, using
from dualmode.core.tensor import Tensor
from dualmode.distributed.collective import from_trainer
from dualmode.distributed.groups import Group, init_parallel_env, ranks_of
from dualmode.distributed.wrapping import ModelWrapper
from dualmode.nn import Layer

__all__ = ["DataParallel"]


def copy_from_first(tensors: Sequence[Tensor], ranks: tuple[int, ...]) -> None:
    with using(grad_enabled=False, autocast=None):
        state.mode.commit(tensors, from_trainer(tensors, ranks[0], ranks))
    state.mode.flush()


def averaged(tensors: Sequence[Tensor], ranks: tuple[int, ...]) -> list[Tensor]:
    return [total / len(ranks) for total in combined(tensors, ranks)]


class DataParallel(ModelWrapper):
    """Wraps a model, which starts from the first trainer's weights and averages its gradients in each `backward()`.

    Every trainer's loss must reach the same parameters, unless `find_unused_parameters`, which counts a missing
    gradient as zeros. Its `state_dict` has the model's own keys.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: object = None,
        comm_buffer_size: int = 25,
        last_comm_buffer_size: int = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        super().__init__()
        init_parallel_env()
        self._layers, self.find_unused_parameters, self.group = layers, find_unused_parameters, group
        self._ranks, self._averaging = ranks_of(group), _Averaging(self)
        if len(self._ranks) > 1:
            copy_from_first([*layers.parameters(), *layers.buffers()], self._ranks)
            for parameter in layers.parameters():
                if parameter._edge is not None:
                    parameter._edge.after_backward = self._averaging

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """A context whose backward passes keep their gradients. The next one after it averages the sums."""
        earlier, self._averaging.is_on = self._averaging.is_on, False
        try:
            yield
        finally:
            self._averaging.is_on = earlier

    def scale_loss(self, loss: Tensor) -> Tensor:
        """The loss as it is, since gradients are averaged and not summed. Older scripts call this."""
        return loss

    def apply_collective_grads(self) -> None:
        """Nothing: gradients are complete after `backward()`. Older scripts call this."""


class _Averaging:
    """Adds one collective to the pending ops, so that it is compiled with the rest of the step."""

    def __init__(self, model: DataParallel) -> None:
        self.model, self.is_on = weakref.ref(model), True

    def __call__(self) -> None:
        model = self.model()
        if model is None or not self.is_on:
            return
        found = {each: gradients.gradient_of(each) for each in model.parameters() if not each.stop_gradient}
        if not model.find_unused_parameters:
            found = {each: gradient for each, gradient in found.items() if gradient is not None}
        own = [T.zeros_like(each) if gradient is None else gradient for each, gradient in found.items()]
        for parameter, mean in zip(found, averaged(own, model._ranks), strict=True):
            parameter._edge.gradient = mean  # type: ignore[union-attr]
