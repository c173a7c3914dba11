"""PyLayer: a function with a gradient rule that the user writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.context import Mode, state, using
from dualmode.core.custom_gradient import with_gradient
from dualmode.core.tensor import Tensor, snapshot, wrap
from dualmode.foundation import nests
from dualmode.tensor import zeros_like

__all__ = ["PyLayer", "PyLayerContext"]

#: Holds the place of a saved tensor that `saved_tensors_hooks` has packed.
_PACKED = object()


class PyLayerContext:
    """What `forward` leaves for `backward`. Attributes may be set on it freely."""

    def __init__(self) -> None:
        self._saved: tuple[object, ...] = ()
        self._packed: Sequence[object] | None = None
        self._non_differentiable: tuple[Tensor, ...] = ()
        self.materialize_grads = True

    def save_for_backward(self, *tensors: object) -> None:
        """Keep these tensors, as they are now, for `saved_tensor`."""
        self._saved = nests.map_leaves(lambda each: snapshot(each) if isinstance(each, Tensor) else each, tensors)
        self._packed = None
        if state.pack is not None and state.mode is Mode.eager:
            self._packed = state.pack([each._value for each in nests.leaves(self._saved) if isinstance(each, Tensor)])
            self._saved = nests.map_leaves(lambda each: _PACKED if isinstance(each, Tensor) else each, tensors)

    def saved_tensor(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given."""
        if self._packed is None:
            return self._saved
        values = iter(self._packed)
        return nests.map_leaves(lambda each: wrap(next(values)) if each is _PACKED else each, self._saved)

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """No gradient will flow back from these outputs."""
        self._non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Does nothing: an input that `forward` returns always comes back as a new tensor."""

    def set_materialize_grads(self, value: bool) -> None:
        """With False, `backward` gets None and not zeros for an output that was not used."""
        self.materialize_grads = value


class PyLayer:
    """Subclass it with the static methods `forward(ctx, ...)` and `backward(ctx, *gradients)`, and call `apply`."""

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **kwargs: Any) -> object:
        raise NotImplementedError("A PyLayer needs a static method forward(ctx, ...).")

    @staticmethod
    def backward(ctx: PyLayerContext, *args: Any) -> object:
        raise NotImplementedError("A PyLayer needs a static method backward(ctx, *gradients).")

    @classmethod
    def apply(cls, *args: object, **kwargs: object) -> Any:
        """Run `forward`. In a backward pass, `backward` gives one gradient, or None, for each tensor argument."""
        context, convert = PyLayerContext(), state.convert or (lambda function: function)
        inputs = [snapshot(leaf) for leaf in nests.leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        with using(grad_enabled=False):
            returned = convert(cls.forward)(context, *args, **kwargs)
        outputs = [leaf for leaf in nests.leaves(returned) if isinstance(leaf, Tensor)]
        shapes = [zeros_like(output) for output in outputs] if len(outputs) > 1 else []

        def pullback(cotangents: Sequence[Tensor | None]) -> list[Tensor | None]:
            if context.materialize_grads and shapes:
                cotangents = [zero if each is None else each for each, zero in zip(cotangents, shapes, strict=True)]
            return _one_for_each(cls, inputs, convert(cls.backward)(context, *cotangents))

        linked = iter(with_gradient(outputs, inputs, pullback))

        def link(leaf: object) -> object:
            if not isinstance(leaf, Tensor):
                return leaf
            result = next(linked)
            return result.detach() if any(leaf is each for each in context._non_differentiable) else result

        return nests.map_leaves(link, returned)


def _one_for_each(layer: type, inputs: Sequence[Tensor], returned: object) -> list[Tensor | None]:
    gradients = nests.leaves(returned)
    wanting = [position for position, each in enumerate(inputs) if not each._stop]
    if all(position < len(gradients) for position in wanting):  # frozen arguments at the end may be left out
        gradients = [*gradients, *[None] * (len(inputs) - len(gradients))]
    elif len(gradients) == len(wanting):
        gradients = [gradients[wanting.index(at)] if at in wanting else None for at in range(len(inputs))]
    if len(gradients) != len(inputs):
        raise ValueError(
            f"{layer.__name__}.backward returned {len(gradients)} gradients for {len(inputs)} tensor arguments. "
            "Return one for each, with None where there is none."
        )
    return gradients
