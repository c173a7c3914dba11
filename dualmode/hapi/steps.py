"""What `Model` does with one batch, and its checkpoints."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode import amp, jit, nn
from dualmode.core.annotations import TensorLike, Tensors
from dualmode.core.context import using
from dualmode.core.spec import InputSpec
from dualmode.core.tensor import Parameter, Tensor
from dualmode.foundation.nests import listed
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io.checkpoint import load, save
from dualmode.metric import Metric
from dualmode.optimizer import Optimizer
from dualmode.tensor import add_n, to_tensor

_CASTING_OPTIONS = ("level", "dtype", "custom_white_list", "custom_black_list", "use_promote")


def _tensors(given: TensorLike | None) -> list[Tensor]:
    return [each if isinstance(each, Tensor) else to_tensor(each) for each in listed(given)]


class Stepper:
    def __init__(
        self,
        network: nn.Layer,
        inputs: InputSpec | Sequence[InputSpec] | Mapping[str, InputSpec] | None = None,
        labels: InputSpec | Sequence[InputSpec] | None = None,
    ) -> None:
        if isinstance(inputs, Mapping):
            inputs = [inputs[name] for name in inspect.signature(network.forward).parameters if name in inputs]
        self.network, self._inputs, self._labels = network, listed(inputs), listed(labels)
        self._seen_inputs: list[InputSpec] = []
        self.stop_training = False
        self.prepare()

    def prepare(
        self,
        optimizer: Optimizer | None = None,
        loss: Callable[..., Tensors] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: Any = None,
    ) -> None:
        """Set what training needs. `amp_configs` is a level, or a dict of `auto_cast` and `GradScaler` options."""
        if loss is not None and not callable(loss):
            raise TypeError(f"`loss` must be a Layer or a function, not a {type(loss).__name__}.")
        if not all(isinstance(each, Metric) for each in listed(metrics)):
            raise TypeError("`metrics` must be a Metric or a list of them.")
        self._optimizer, self._loss, self._metrics = optimizer, loss, listed(metrics)
        options = {"level": "O1", **amp_configs} if isinstance(amp_configs, Mapping) else {"level": amp_configs or "O0"}
        self._casting: dict[str, Any] = {name: options.pop(name) for name in _CASTING_OPTIONS if name in options}
        level, dtype = self._casting["level"], self._casting.get("dtype", "float16")
        self._scaler = amp.GradScaler(enable=level != "O0", **options)
        amp.decorate(self.network, optimizer, level, dtype)

    def parameters(self, *args: bool, **kwargs: bool) -> list[Parameter]:
        """The network's parameters."""
        return self.network.parameters(*args, **kwargs)

    def _forward(
        self, inputs: TensorLike, labels: Sequence[Tensor], with_loss: bool
    ) -> tuple[list[Tensor], list[Tensor]]:
        given = _tensors(inputs)
        self._seen_inputs = [InputSpec([None, *each.shape[1:]][: each.ndim], each.dtype) for each in given]
        with amp.auto_cast(**self._casting):
            outputs = listed(self.network(*given))
            return outputs, listed(self._loss(*outputs, *labels)) if with_loss and self._loss else []

    def _results(self, outputs: list[Tensor], labels: list[Tensor], losses: list[Tensor]) -> Any:
        with using(grad_enabled=False):
            computed = [listed(metric.compute(*outputs, *labels)) for metric in self._metrics]
        scores = [metric.update(*map(np.asarray, each)) for metric, each in zip(self._metrics, computed, strict=True)]
        values = [each.numpy() for each in losses]
        return (values, scores) if values and scores else values or scores

    def train_batch(self, inputs: TensorLike, labels: TensorLike | None = None, update: bool = True) -> Any:
        """One step. Returns the losses, or `(losses, metrics)`. Without `update`, the gradients only add up."""
        if self._optimizer is None or self._loss is None:
            raise RuntimeError("Training needs an optimizer and a loss. Pass them to prepare().")
        self.network.train()
        labels = _tensors(labels)
        outputs, losses = self._forward(inputs, labels, with_loss=True)
        self._scaler.scale(add_n(losses)).backward()
        if update:
            self._scaler.step(self._optimizer)
            self._scaler.update()
            self._optimizer.clear_grad(set_to_zero=False)
        return self._results(outputs, labels, losses)

    def eval_batch(self, inputs: TensorLike, labels: TensorLike | None = None) -> Any:
        """The losses, the metrics, or `(losses, metrics)` if there are both."""
        self.network.eval()
        labels = _tensors(labels)
        with using(grad_enabled=False):
            outputs, losses = self._forward(inputs, labels, with_loss=True)
        return self._results(outputs, labels, losses)

    def predict_batch(self, inputs: TensorLike) -> list[np.ndarray]:
        """The network's outputs, as a list of arrays."""
        self.network.eval()
        with using(grad_enabled=False):
            return [each.numpy() for each in self._forward(inputs, (), with_loss=False)[0]]

    def save(self, path: str | os.PathLike[str], training: bool = True) -> None:
        """Write `<path>.pdparams` and `<path>.pdopt`, or without `training` a model for `jit.load`."""
        if not training:
            if not (specs := self._inputs or self._seen_inputs):
                raise RuntimeError("The inputs' shapes are unknown. Pass `inputs` to Model, or run a batch first.")
            self.network.eval()
            with amp.auto_cast(**self._casting):
                return jit.save(self.network, path, specs)
        save(self.network.state_dict(), f"{path}.pdparams")
        if self._optimizer is not None:
            save(self._optimizer.state_dict(), f"{path}.pdopt")
        if self._scaler.is_enable():
            save(self._scaler.state_dict(), f"{path}.pdscaler")

    def load(self, path: str | os.PathLike[str], skip_mismatch: bool = False, reset_optimizer: bool = False) -> None:
        """Resume from `save`. With `skip_mismatch`, a parameter that is missing or of another shape keeps its value."""
        stem = os.fspath(path)
        if not os.path.exists(f"{stem}.pdparams"):
            stem = stem.removesuffix(".pdparams").removesuffix(".pdopt")
        saved, own = load(f"{stem}.pdparams"), self.network.state_dict()
        misfits = [key for key, each in own.items() if key not in saved or list(saved[key].shape) != each.shape]
        if misfits and not skip_mismatch:
            raise ValueError(f"{stem}.pdparams has nothing that fits {misfits}. Set skip_mismatch=True to keep them.")
        self.network.set_state_dict(saved)
        if reset_optimizer or self._optimizer is None or not os.path.exists(f"{stem}.pdopt"):
            return
        if misfits:
            warn_at_user_line("The parameters differ from the saved ones, so the optimizer starts afresh.")
            return
        self._optimizer.set_state_dict(_renamed(load(f"{stem}.pdopt"), {saved[key].name: own[key].name for key in own}))
        if os.path.exists(f"{stem}.pdscaler"):
            self._scaler.load_state_dict(load(f"{stem}.pdscaler"))


def _renamed(slots: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """An optimizer's state for a network whose parameters are numbered differently from the saved one's."""

    def rename(key: str) -> str:
        old = max((name for name in names if f"{key}_".startswith(f"{name}_")), key=len, default=None)
        return key if old is None else names[old] + key.removeprefix(old)

    return {rename(key): _renamed(value, names) if key == "master_weights" else value for key, value in slots.items()}
