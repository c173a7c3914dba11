"""Metrics that add up over batches on the host, and `accuracy`, which is made of ops."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualmode.core import aliasing
from dualmode.core.operands import dtype_of, operand
from dualmode.core.tensor import Tensor
from dualmode.tensor import ones_like

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]


def _hits(scores: Tensor, classes: Tensor, k: int) -> Tensor:
    """Whether each of the `k` best guesses is right, along the last axis."""
    guesses = scores.detach().topk(k, axis=-1)[1]
    classes = classes.unsqueeze(-1) if classes.ndim < scores.ndim else classes
    return guesses == classes.astype(guesses.dtype)


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of rows whose label is among the `k` highest scores. `correct` and `total` receive the counts."""
    right = _hits(input, label, k).any(axis=-1).astype("float32")
    if correct is not None:
        aliasing.store(correct, operand(right.sum(), dtype_of(correct)))
    if total is not None:
        aliasing.store(total, operand(ones_like(right).sum(), dtype_of(total)))
    return right.mean()


def _paired(preds: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    scores, classes = np.asarray(preds).reshape(-1), np.asarray(labels).reshape(-1)
    if scores.size != classes.size:
        raise ValueError(f"Each label needs one prediction, but there are {classes.size} and {scores.size}.")
    return scores, classes


class Metric(abc.ABC):
    """The base class. `compute` works on tensors, and `update` takes its results as arrays."""

    def __init__(self) -> None:  # noqa: B027
        pass

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> Any:
        """Take in one batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The value over all batches since `reset`."""

    @abc.abstractmethod
    def name(self) -> str | list[str]:
        """The name of the value, or a list with one for each value."""

    def compute(self, *args: Any) -> Any:
        """Turn a model's outputs and the labels into the arguments of `update`."""
        return args


class Accuracy(Metric):
    """The share of labels among the `k` highest scores, for each `k` in `topk`."""

    total: list[float]
    count: list[int]

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self.topk, self.maxk, stem = topk, max(topk), name or "acc"
        self._name = [stem] if self.maxk == 1 else [f"{stem}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: object) -> Tensor:
        """1 where a guess is right, with the guesses along the last axis. Labels are classes or one-hot rows."""
        if label.ndim == pred.ndim and label.shape[-1] != 1:
            label = label.argmax(axis=-1, keepdim=True)
        return _hits(pred, label, min(self.maxk, pred.shape[-1])).astype("float32")

    def update(self, correct: ArrayLike, *args: object) -> float | list[float]:
        """Take in a result of `compute`, and return this batch's accuracy."""
        hits = np.asarray(correct)
        count, rights = hits[..., 0].size, [float(hits[..., :k].sum()) for k in self.topk]
        self.total = [total + right for total, right in zip(self.total, rights, strict=True)]
        self.count = [seen + count for seen in self.count]
        return self._shares(rights, count)

    def _shares(self, rights: Sequence[float], count: int) -> float | list[float]:
        shares = [right / count if count else 0.0 for right in rights]
        return shares[0] if len(shares) == 1 else shares

    def reset(self) -> None:
        self.total = [0.0] * len(self.topk)
        self.count = [0] * len(self.topk)

    def accumulate(self) -> float | list[float]:
        return self._shares(self.total, self.count[0])

    def name(self) -> list[str]:
        return self._name


class _Binary(Metric):
    def __init__(self, name: str, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        self.reset()

    def _predicted(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def update(self, preds: ArrayLike, labels: ArrayLike) -> None:
        """Take in probabilities of class 1, and labels of 0 or 1."""
        scores, classes = _paired(preds, labels)
        predicted, actual = self._predicted(scores), classes == 1
        self.tp += int(np.sum(predicted & actual))
        self.fp += int(np.sum(predicted & ~actual))
        self.fn += int(np.sum(~predicted & actual))

    def reset(self) -> None:
        self.tp = self.fp = self.fn = 0

    def name(self) -> str:
        return self._name


class Precision(_Binary):
    """The share of positive predictions that are right. A probability of exactly 0.5 is positive."""

    def __init__(self, name: str = "precision", *args: object, **kwargs: object) -> None:
        super().__init__(name, *args, **kwargs)

    def _predicted(self, scores: np.ndarray) -> np.ndarray:
        return scores >= 0.5

    def accumulate(self) -> float:
        return self.tp / (self.tp + self.fp) if self.tp else 0.0


class Recall(_Binary):
    """The share of positive labels that are predicted. As in Paddle, a probability of exactly 0.5 is negative."""

    def __init__(self, name: str = "recall", *args: object, **kwargs: object) -> None:
        super().__init__(name, *args, **kwargs)

    def _predicted(self, scores: np.ndarray) -> np.ndarray:
        return scores > 0.5

    def accumulate(self) -> float:
        return self.tp / (self.tp + self.fn) if self.tp else 0.0


class Auc(Metric):
    """The area under the "ROC" or the "PR" curve, with probabilities rounded down to `num_thresholds` steps.

    Args:
        curve: "ROC" for true against false positives, or "PR" for precision against recall.
        num_thresholds: More steps tell closer probabilities apart.
        name: What `name()` returns, and logs show.

    Examples:
        >>> import dualmode as paddle
        >>> auc = paddle.metric.Auc()
        >>> auc.update([[0.9, 0.1], [0.6, 0.4], [0.7, 0.3], [0.2, 0.8]], labels=[0, 0, 1, 1])
        >>> auc.accumulate()
        0.75
    """

    def __init__(
        self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc", *args: object, **kwargs: object
    ) -> None:
        super().__init__(*args, **kwargs)
        if curve not in ("ROC", "PR"):
            raise ValueError(f"curve must be 'ROC' or 'PR', not {curve!r}.")
        self._curve, self._num_thresholds, self._name = curve, num_thresholds, name
        self.reset()

    def update(self, preds: ArrayLike, labels: ArrayLike) -> None:
        """Take in probabilities of shape [N, 2], whose second column is class 1, and labels of 0 or 1."""
        table = np.asarray(preds)
        if table.ndim != 2 or table.shape[1] < 2:
            raise ValueError(f"preds must have a column for each of the two classes, not shape {list(table.shape)}.")
        scores, classes = _paired(table[:, 1], labels)
        if not np.all((scores >= 0) & (scores <= 1)):
            raise ValueError("preds must be probabilities between 0 and 1. Apply softmax or sigmoid first.")
        bins = (scores.astype(np.promote_types(scores.dtype, np.float32)) * self._num_thresholds).astype(np.int64)
        np.add.at(self._stat_pos, bins[classes != 0], 1)
        np.add.at(self._stat_neg, bins[classes == 0], 1)

    def accumulate(self) -> float:
        true, false = (np.concatenate([[0], np.cumsum(each[::-1])]) for each in (self._stat_pos, self._stat_neg))
        if self._curve == "PR":
            precision = true / np.maximum(true + false, 1)
            return float(np.diff(true) @ precision[1:] / true[-1]) if true[-1] else 0.0
        return float(np.trapezoid(true, false) / true[-1] / false[-1]) if true[-1] and false[-1] else 0.0

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros(self._num_thresholds + 1), np.zeros(self._num_thresholds + 1)

    def name(self) -> str:
        return self._name
