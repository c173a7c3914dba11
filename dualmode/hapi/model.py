"""Loops over datasets for training, evaluation and prediction."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.nests import listed
from dualmode.hapi.callbacks import Callback, LRScheduler, ModelCheckpoint, ProgBarLogger
from dualmode.hapi.model_summary import InputSizes, summary
from dualmode.hapi.steps import Stepper
from dualmode.io import DataLoader, Dataset, IterableDataset

__all__ = ["Model"]


#: Samples to batch, or batches, such as a DataLoader gives.
Data: TypeAlias = Dataset | Iterable[object]


def _loader(
    data: Data, batch_size: int, num_workers: int, shuffle: bool = False, drop_last: bool = False
) -> Iterable[object]:
    if not isinstance(data, Dataset):
        return data
    shuffle = shuffle and not isinstance(data, IterableDataset)
    return DataLoader(data, batch_size=batch_size, shuffle=shuffle, drop_last=drop_last, num_workers=num_workers)


def _length(loader: Any, limit: int | None = None) -> int | None:
    try:
        return len(loader) if limit is None else min(len(loader), limit)
    except (TypeError, ValueError, RuntimeError):  # a stream
        return None


def _flat(batch: object) -> Iterator[object]:
    if isinstance(batch, (list, tuple, Mapping)):
        for each in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _flat(each)
    else:
        yield batch


def _notify(callbacks: Sequence[Callback], event: str, *arguments: object) -> None:
    for callback in callbacks:
        getattr(callback, f"on_{event}")(*arguments)


class Model(Stepper):
    """Trains, evaluates and saves a Layer, in eager mode.

    The first fields of a sample are the network's inputs and the rest are labels. `inputs`, a list of InputSpecs,
    says how many; without it, there is one for each argument of `forward` that has no default.
    """

    def _split(self, batch: object) -> tuple[list[Any], list[Any]]:
        fields, count = list(_flat(batch)), len(self._inputs)
        if not count and self._labels and len(fields) > len(self._labels):
            count = len(fields) - len(self._labels)
        if not count:
            parameters = inspect.signature(self.network.forward).parameters.values()
            count = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        return fields[: count or 1], fields[count or 1 :]

    def _result_names(self) -> list[str]:
        return ["loss"] * (self._loss is not None) + [name for each in self._metrics for name in listed(each.name())]

    def _callbacks(
        self, given: Callback | Sequence[Callback] | None, defaults: Sequence[Callback], **params: object
    ) -> list[Callback]:
        chosen = listed(given)
        chosen = [each for each in defaults if not any(isinstance(own, type(each)) for own in chosen)] + chosen
        for callback in chosen:
            callback.set_model(self)
            callback.set_params({"metrics": self._result_names(), **params})
        return chosen

    def _run(
        self,
        mode: str,
        loader: Iterable[object],
        callbacks: Sequence[Callback],
        limit: int | None = None,
        group_size: int = 1,
    ) -> dict[str, Any]:
        """One pass of "train" or "eval". The loss is the last batch's, and metrics cover the whole pass."""
        logs: dict[str, Any] = {}
        for metric in self._metrics:
            metric.reset()
        steps = _length(loader, limit)
        for step, batch in enumerate(itertools.islice(loader, limit)):
            _notify(callbacks, f"{mode}_batch_begin", step, logs)
            inputs, labels = self._split(batch)
            if mode == "eval":
                result = self.eval_batch(inputs, labels)
            else:
                result = self.train_batch(inputs, labels, (step + 1) % group_size == 0 or step + 1 == steps)
            if self._loss is not None:
                logs["loss"] = [float(each.mean()) for each in (result[0] if self._metrics else result)]
            for metric in self._metrics:
                logs.update(zip(listed(metric.name()), listed(metric.accumulate()), strict=False))
            logs.update(step=step, batch_size=len(inputs[0]) if isinstance(inputs[0], (Tensor, np.ndarray)) else 1)
            _notify(callbacks, f"{mode}_batch_end", step, logs)
            if mode == "train" and self.stop_training:
                break
        return logs

    def _evaluate(
        self, loader: Iterable[object], callbacks: Sequence[Callback], limit: int | None = None
    ) -> dict[str, Any]:
        _notify(callbacks, "eval_begin", {"steps": _length(loader, limit), "metrics": self._result_names()})
        logs = self._run("eval", loader, callbacks, limit)
        _notify(callbacks, "eval_end", logs)
        return {name: logs[name] for name in self._result_names() if name in logs}

    def fit(
        self,
        train_data: Data | None = None,
        eval_data: Data | None = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train on a Dataset or a DataLoader, for `epochs` passes or else for `num_iters` batches.

        `batch_size` may be a pair, for training and for evaluation.
        """
        if train_data is None:
            raise ValueError("fit needs train_data.")
        sizes = listed(batch_size)
        training = _loader(train_data, sizes[0], num_workers, shuffle, drop_last)
        evaluation = None if eval_data is None else _loader(eval_data, sizes[-1], num_workers)
        steps = _length(training, num_iters)
        if num_iters is not None and steps:
            epochs = math.ceil(num_iters / steps)
        defaults = ProgBarLogger(log_freq, verbose), LRScheduler(), ModelCheckpoint(save_freq, save_dir)
        settings = {"epochs": epochs, "steps": steps, "batch_size": sizes[0], "verbose": verbose, "save_dir": save_dir}
        callbacks, self.stop_training = self._callbacks(callbacks, defaults, **settings), False
        logs: dict[str, Any] = {}
        _notify(callbacks, "train_begin", logs)
        for epoch in range(epochs):
            _notify(callbacks, "epoch_begin", epoch, {})
            logs = self._run("train", training, callbacks, num_iters, accumulate_grad_batches)
            _notify(callbacks, "epoch_end", epoch, logs)
            if evaluation is not None and epoch % eval_freq == 0:
                self._evaluate(evaluation, callbacks)
            if num_iters is not None:
                num_iters -= logs.get("step", -1) + 1
            if self.stop_training or num_iters == 0:
                break
        _notify(callbacks, "train_end", logs)

    def evaluate(
        self,
        eval_data: Data,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """The metrics over all the data, and as in Paddle the "loss" of the last batch."""
        callbacks = self._callbacks(callbacks, [ProgBarLogger(log_freq, verbose)], verbose=verbose)
        return self._evaluate(_loader(eval_data, batch_size, num_workers), callbacks, num_iters)

    def predict(
        self,
        test_data: Data,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callback | Sequence[Callback] | None = None,
    ) -> list[Any]:
        """For each output of the network, a tuple of its batches, or with `stack_outputs` one array."""
        loader, batches = _loader(test_data, batch_size, num_workers), []
        callbacks = self._callbacks(callbacks, [ProgBarLogger(1, verbose)], verbose=verbose)
        logs = {"steps": _length(loader)}
        _notify(callbacks, "predict_begin", logs)
        for step, batch in enumerate(loader):
            _notify(callbacks, "predict_batch_begin", step, logs)
            batches.append(self.predict_batch(self._split(batch)[0]))
            _notify(callbacks, "predict_batch_end", step, logs)
        _notify(callbacks, "predict_end", logs)
        return [np.vstack(each) if stack_outputs else each for each in zip(*batches, strict=True)]

    def summary(
        self, input_size: InputSizes | None = None, dtype: DTypeLike | Sequence[DTypeLike] | None = None
    ) -> dict[str, int]:
        """`summary` of the network."""
        return summary(self.network, input_size or self._inputs or self._seen_inputs or None, dtype)
