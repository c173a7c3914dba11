"""Appending gradients to a Program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dualmode.core.tensor import Tensor
from dualmode.foundation.nests import listed
from dualmode.static.building import current_recorder


def append_backward(
    loss: Tensor,
    parameter_list: Sequence[Tensor | str] | None = None,
    no_grad_set: Iterable[Tensor | str] | None = None,
    callbacks: object = None,
    checkpoints: Tensor | str | Sequence[Tensor | str] | None = None,
) -> list[tuple[Tensor, Tensor]]:
    """Append the gradients of `loss`, each named `<variable>@GRAD`, and return the (parameter, gradient) pairs.

    With `checkpoints`, only those variables are kept for the gradients, and what lies before each is computed again.
    """
    if callbacks:
        raise NotImplementedError("append_backward does not support callbacks.")
    with current_recorder("append_backward").building(loss):
        current_recorder("append_backward").recompute_between(listed(checkpoints))
        return current_recorder("append_backward").parameter_gradients(loss, parameter_list, no_grad_set)


def gradients(
    targets: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
    no_grad_set: Iterable[Tensor | str] | None = None,
) -> list[Tensor | None]:
    """Append the gradients of `targets` for `inputs`. An input that no gradient reaches gets None."""
    outputs, sources = listed(targets), listed(inputs)
    with current_recorder("static.gradients").building(outputs[0]):
        recorder = current_recorder("static.gradients")
    found = recorder.gradients(outputs, listed(target_gradients) or [None] * len(outputs), sources, no_grad_set)
    return [found.get(recorder.current(source)._edge) for source in sources]  # type: ignore[arg-type]
