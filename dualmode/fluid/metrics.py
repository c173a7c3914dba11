"""Metrics that are accumulated in Python, from what each run returns."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualmode import metric
from dualmode.core.annotations import TensorLike

__all__ = ["Accuracy", "Auc", "ChunkEvaluator", "CompositeMetric", "EditDistance", "MetricBase", "Precision", "Recall"]


def _number(value: TensorLike) -> Any:
    return np.asarray(value).item()


class MetricBase:
    """A metric whose public attributes are its state. Subclasses write `update` and `eval`."""

    def __init__(self, name: str | None = None) -> None:
        self._name = type(self).__name__ if name is None else str(name)

    def __str__(self) -> str:
        return self._name

    def _state(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def reset(self) -> None:
        """Set numbers and arrays to zero, and other state to None."""
        for key, value in self._state().items():
            setattr(
                self,
                key,
                np.zeros_like(value)
                if isinstance(value, (np.ndarray, np.generic))
                else type(value)()
                if isinstance(value, (int, float))
                else None,
            )

    def get_config(self) -> dict[str, Any]:
        return {"name": self._name, "states": self._state()}

    def update(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs an update method.")

    def eval(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs an eval method.")


class CompositeMetric(MetricBase):
    """Several metrics of the same predictions and labels."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._metrics: list[MetricBase] = []

    def add_metric(self, metric: MetricBase) -> None:
        self._metrics.append(metric)

    def reset(self) -> None:
        for each in self._metrics:
            each.reset()

    def update(self, preds: np.ndarray, labels: np.ndarray) -> None:
        for each in self._metrics:
            each.update(preds, labels)

    def eval(self) -> list[Any]:
        return [each.eval() for each in self._metrics]


class Precision(metric.Precision, MetricBase):
    """The share of true ones among the predictions that round to 1."""

    eval = metric.Precision.accumulate


class Recall(metric.Recall, MetricBase):
    """The share of true ones whose prediction rounds to 1."""

    eval = metric.Recall.accumulate


class Auc(metric.Auc, MetricBase):
    """The area under the "ROC" or the "PR" curve."""

    def __init__(self, name: str, curve: str = "ROC", num_thresholds: int = 4095) -> None:
        super().__init__(curve, num_thresholds, name)

    eval = metric.Auc.accumulate


class Accuracy(MetricBase):
    """The weighted mean of the accuracies of batches."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.value = self.weight = 0.0

    def update(self, value: float | np.ndarray, weight: TensorLike) -> None:
        if _number(weight) < 0:
            raise ValueError(f"weight cannot be negative, but it is {weight}.")
        self.value += value * _number(weight)
        self.weight += _number(weight)

    def eval(self) -> float | np.ndarray:
        if not self.weight:
            raise ValueError("There is nothing to average. Call update first.")
        return self.value / self.weight


class ChunkEvaluator(MetricBase):
    """Precision, recall and F1, from the counts of `layers.chunk_eval`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.num_infer_chunks = self.num_label_chunks = self.num_correct_chunks = 0

    def update(
        self, num_infer_chunks: TensorLike, num_label_chunks: TensorLike, num_correct_chunks: TensorLike
    ) -> None:
        self.num_infer_chunks += _number(num_infer_chunks)
        self.num_label_chunks += _number(num_label_chunks)
        self.num_correct_chunks += _number(num_correct_chunks)

    def eval(self) -> tuple[float, float, float]:
        correct, inferred, labelled = self.num_correct_chunks, self.num_infer_chunks, self.num_label_chunks
        return (
            (correct / inferred, correct / labelled, 2 * correct / (inferred + labelled))
            if correct
            else (0.0, 0.0, 0.0)
        )


class EditDistance(MetricBase):
    """The mean edit distance, and the share of sequences that have any error."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.total_distance, self.seq_num, self.instance_error = 0.0, 0, 0

    def update(self, distances: np.ndarray, seq_num: TensorLike) -> None:
        self.total_distance += float(np.sum(distances))
        self.seq_num += _number(seq_num)
        self.instance_error += _number(seq_num) - int(np.sum(np.asarray(distances) == 0))

    def eval(self) -> tuple[float, float]:
        if not self.seq_num:
            raise ValueError("There is nothing to average. Call update first.")
        return self.total_distance / self.seq_num, self.instance_error / self.seq_num
