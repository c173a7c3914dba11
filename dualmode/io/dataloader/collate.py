"""Turning samples into a batch."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.tensor.creation import to_tensor

__all__ = ["default_collate_fn", "default_convert_fn"]


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    shapes = {np.shape(array) for array in arrays}
    if len(shapes) > 1:
        raise ValueError(
            f"Samples of the shapes {sorted(shapes)} cannot form a batch. Resize them, or pad them in a collate_fn."
        )
    return np.stack(arrays)


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack each field of the samples along a new first axis. Text stays a list."""
    first = batch[0]
    if isinstance(first, np.ndarray):
        return _stacked(batch)
    if isinstance(first, Tensor):
        return to_tensor(_stacked([np.asarray(sample) for sample in batch]))
    if isinstance(first, (numbers.Number, np.bool_)):
        return np.array(batch)
    if isinstance(first, (str, bytes)):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError("The samples of a batch have different numbers of fields. Pad them in a collate_fn.")
        return [default_collate_fn(field) for field in zip(*batch, strict=True)]
    raise TypeError(
        f"A sample holds a {type(first).__name__}, but only tensors, arrays, numbers, text, lists and dicts can be "
        "batched. Convert it, as transforms.ToTensor does for an image, or pass a collate_fn."
    )


def default_convert_fn(batch: object) -> object:
    """Leave a sample as it is, apart from making its containers plain lists and dicts."""
    return _with_leaves(batch, lambda leaf: leaf)


def as_tensors(batch: object) -> object:
    """The batch with a tensor for each array of numbers."""
    return _with_leaves(batch, _as_tensor)


def _as_tensor(leaf: object) -> object:
    return to_tensor(leaf) if isinstance(leaf, np.ndarray) and leaf.dtype.kind not in "OUSMm" else leaf


def _with_leaves(batch: object, convert: Callable[[object], object]) -> object:
    if isinstance(batch, Mapping):
        return {key: _with_leaves(field, convert) for key, field in batch.items()}
    if isinstance(batch, (list, tuple)):
        return [_with_leaves(field, convert) for field in batch]
    return convert(batch)
