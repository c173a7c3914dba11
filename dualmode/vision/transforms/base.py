"""Writing and chaining transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dualmode.vision.annotations import Floats

__all__ = ["BaseTransform", "Compose"]

Keys = Sequence[str] | None


class Compose:
    """Apply `transforms` in turn."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.transforms)})"


class BaseTransform:
    """A transform of one image, or of a tuple whose fields are named by `keys`.

    Each field goes to the method `_apply_<key>`, if there is one. `self.params` holds what `_get_params` returned.
    """

    def __init__(self, keys: Keys = None) -> None:
        if isinstance(keys, str) or not (keys is None or isinstance(keys, Sequence)):
            raise ValueError(f"keys must be a sequence of names, such as ('image', 'mask'), not {keys!r}.")
        self.keys = ("image",) if keys is None else keys
        self.params: Any = None

    def __call__(self, inputs: Any) -> Any:
        fields = list(inputs) if isinstance(inputs, tuple) else [inputs]
        self.params = self._get_params(tuple(fields))
        for place, key in enumerate(self.keys[: len(fields)]):
            if (apply := getattr(self, f"_apply_{key}", None)) is not None:
                fields[place] = apply(fields[place])
        return fields[0] if len(fields) == 1 else tuple(fields)

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _apply_image(self, image: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_image.")

    def _apply_boxes(self, boxes: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_boxes.")

    def _apply_mask(self, mask: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_mask.")


def probability(prob: float) -> float:
    if not 0 <= prob <= 1:
        raise ValueError(f"prob must be from 0 to 1, not {prob}.")
    return prob


def interval(value: Floats, name: str, center: float = 0) -> tuple[float, float]:
    """A (low, high) pair, or the range within one number of `center`."""
    low, high = value if isinstance(value, Sequence) else (center - value, center + value)
    if low > high:
        raise ValueError(f"{name} must be a number that is not negative, or a (low, high) pair, not {value!r}.")
    return low, high
