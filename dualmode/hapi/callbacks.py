"""Code that `Model` calls before and after each run, epoch and batch."""

from __future__ import annotations

import math
import os
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from dualmode.foundation.sites import warn_at_user_line
from dualmode.optimizer import lr

if TYPE_CHECKING:
    from dualmode.hapi.model import Model

__all__ = ["Callback", "EarlyStopping", "LRScheduler", "ModelCheckpoint", "ProgBarLogger", "ReduceLROnPlateau"]

#: The loss, the metrics and the counts of steps so far, by name.
Logs = dict[str, Any] | None


class Callback:
    """The base class. `model` is the `Model`, and `params` holds "epochs", "steps", "metrics" and other settings."""

    model: Any = None
    params: dict[str, Any]

    def __init__(self) -> None:
        self.params = {}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Model) -> None:
        self.model = model

    def on_train_begin(self, logs: Logs = None) -> None: ...
    def on_train_end(self, logs: Logs = None) -> None: ...
    def on_eval_begin(self, logs: Logs = None) -> None: ...
    def on_eval_end(self, logs: Logs = None) -> None: ...
    def on_predict_begin(self, logs: Logs = None) -> None: ...
    def on_predict_end(self, logs: Logs = None) -> None: ...
    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None: ...
    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None: ...
    def on_train_batch_begin(self, step: int, logs: Logs = None) -> None: ...
    def on_train_batch_end(self, step: int, logs: Logs = None) -> None: ...
    def on_eval_batch_begin(self, step: int, logs: Logs = None) -> None: ...
    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None: ...
    def on_predict_batch_begin(self, step: int, logs: Logs = None) -> None: ...
    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None: ...


class ProgBarLogger(Callback):
    """Reports every `log_freq` steps. `verbose` is 0 for silence, 1 for a progress bar and 2 for a line each time."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        self.log_freq, self.verbose = log_freq, verbose

    def _begin(self, title: str, steps: int | None) -> None:
        from tqdm import tqdm

        if self.verbose:
            print(title)
        self._steps, self._done, self._started = steps, 0, time.perf_counter()
        self._bar = tqdm(total=steps, unit="step", disable=self.verbose != 1)

    def _report(self, logs: Logs) -> None:
        values = {name: np.ravel(logs[name]) for name in self.params["metrics"] if logs and name in logs}
        parts = [f"{name}: " + " ".join(f"{each:.4f}" for each in value) for name, value in values.items()]
        if self.verbose == 1:
            self._bar.set_postfix_str(" - ".join(parts), refresh=False)
        elif self.verbose:
            pace = f"{1000 * (time.perf_counter() - self._started) / self._done:.0f}ms/step"
            print(f"step {self._done}" + (f"/{self._steps}" if self._steps else ""), *parts, pace, sep=" - ")

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._done += 1
        if self._done % self.log_freq == 0:
            self._report(logs)
        self._bar.update()

    def on_eval_end(self, logs: Logs = None) -> None:
        if self._done % self.log_freq:
            self._report(logs)
        self._bar.close()

    on_eval_batch_end = on_predict_batch_end = on_train_batch_end
    on_predict_end = on_eval_end

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._begin(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params["steps"])

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.on_eval_end(logs)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self._begin("Eval begin...", (logs or {})["steps"])

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._begin("Predict begin...", (logs or {})["steps"])


class ModelCheckpoint(Callback):
    """Saves to `<save_dir>/<epoch>` every `save_freq` epochs, and to `<save_dir>/final` at the end."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.save_dir and epoch % self.save_freq == 0:
            self.model.save(os.path.join(self.save_dir, str(epoch)))

    def on_train_end(self, logs: Logs = None) -> None:
        if self.save_dir:
            self.model.save(os.path.join(self.save_dir, "final"))


class LRScheduler(Callback):
    """Steps the optimizer's scheduler after each batch, or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise ValueError("Choose one of by_step and by_epoch. by_step is on unless it is set to False.")
        self.by_step, self.by_epoch = by_step, by_epoch

    def _step(self, is_due: bool) -> None:
        if is_due and isinstance(scheduler := getattr(self.model._optimizer, "_learning_rate", None), lr.LRScheduler):
            scheduler.step()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._step(self.by_epoch)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._step(self.by_step)


class _Monitor(Callback):
    """Watches one result of the evaluations. In mode "auto", higher is better only if its name has "acc" in it."""

    def __init__(self, monitor: str, mode: str, patience: int, verbose: int, min_delta: float) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            raise ValueError(f"mode must be 'auto', 'min' or 'max', not {mode!r}.")
        self.monitor, self.patience, self.verbose, self.min_delta = monitor, patience, verbose, abs(min_delta)
        self._sign = 1 if mode == "max" or (mode == "auto" and "acc" in monitor) else -1
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.best_value, self.wait_epoch = -self._sign * math.inf, 0

    def on_eval_end(self, logs: Logs = None) -> None:
        if not logs or self.monitor not in logs:
            warn_at_user_line(f"{type(self).__name__} watches {self.monitor!r}, which is not in {list(logs or {})}.")
            return
        value = float(np.ravel(logs[self.monitor])[0])
        if has_improved := self._sign * (value - self.best_value) > self.min_delta:
            self.best_value = value
        self.wait_epoch = 0 if has_improved else self.wait_epoch + 1
        self._react(has_improved)

    def _react(self, has_improved: bool) -> None:
        raise NotImplementedError


class EarlyStopping(_Monitor):
    """Stops after `patience` evaluations without improvement. The best model goes to `<save_dir>/best_model`."""

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        self.baseline, self.save_best_model, self.stopped_epoch = baseline, save_best_model, 0
        super().__init__(monitor, mode, patience, verbose, min_delta)

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        if self.baseline is not None:
            self.best_value = self.baseline

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.stopped_epoch = epoch + 1

    def _react(self, has_improved: bool) -> None:
        if has_improved and self.save_best_model and self.params.get("save_dir"):
            self.model.save(os.path.join(self.params["save_dir"], "best_model"))
        if not has_improved and self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose:
                print(f"Epoch {self.stopped_epoch}: Early stopping.")


class ReduceLROnPlateau(_Monitor):
    """Multiplies the rate by `factor` after `patience` evaluations without improvement, then rests for `cooldown`."""

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        if factor >= 1:
            raise ValueError(f"factor must be below 1, not {factor}.")
        self.factor, self.cooldown, self.min_lr, self.cooldown_counter = factor, cooldown, min_lr, 0

    def _react(self, has_improved: bool) -> None:
        if self.cooldown_counter:
            self.cooldown_counter -= 1
            self.wait_epoch = int(not has_improved and not self.cooldown_counter)
        optimizer = self.model._optimizer
        if self.wait_epoch >= max(self.patience, 1) and optimizer.get_lr() > self.min_lr:
            optimizer.set_lr(max(optimizer.get_lr() * self.factor, self.min_lr))
            self.cooldown_counter, self.wait_epoch = self.cooldown, 0
            if self.verbose:
                print(f"ReduceLROnPlateau sets the learning rate to {optimizer.get_lr()}.")
