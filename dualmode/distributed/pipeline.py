"""A list of layers cut into stages, each on devices of its own, and trained in micro-batches."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dualmode import tensor as T
from dualmode.core.context import Mode, state, using
from dualmode.core.tensor import Tensor
from dualmode.distributed import topology
from dualmode.distributed.recomputing import chained, recompute
from dualmode.distributed.sharded_batches import map_tensors
from dualmode.distributed.sharded_tensors import shard_layer
from dualmode.distributed.topology import HybridCommunicateGroup
from dualmode.distributed.wrapping import ModelWrapper
from dualmode.foundation import nests
from dualmode.nn import Layer, LayerDict

if TYPE_CHECKING:
    from dualmode.amp.grad_scaler import GradScaler
    from dualmode.distributed.fleet import DistributedStrategy
    from dualmode.optimizer.lr.scheduler import LRScheduler
    from dualmode.optimizer.optimizer import Optimizer


class LayerDesc:
    """A layer's class and arguments, from which it is built on its stage."""

    def __init__(self, layer_func: Callable[..., Layer], *inputs: object, **kwargs: object) -> None:
        self.layer_func, self.inputs, self.kwargs = layer_func, inputs, kwargs

    def build_layer(self) -> Layer:
        return self.layer_func(*self.inputs, **self.kwargs)


class SharedLayerDesc(LayerDesc):
    """A layer that is built once for each `key`. Later uses may call `forward_func(layer, inputs)` in its place."""

    def __init__(
        self,
        key: str,
        layer_func: Callable[..., Layer],
        forward_func: Callable[..., object] | None = None,
        shared_weight_attr: str | Sequence[str] = "weight",
        *inputs: object,
        **kwargs: object,
    ) -> None:
        super().__init__(layer_func, *inputs, **kwargs)
        self.layer_name, self.forward_func, self.shared_weight_attr = key, forward_func, shared_weight_attr


def _boundaries(entries: Sequence[object], stages: int, method: str | Sequence[int]) -> list[int]:
    """Where each stage starts, and then the end."""
    if not isinstance(method, str):
        starts = [*method][:stages]
        if len(starts) < stages or starts[0] != 0 or starts != sorted(starts) or starts[-1] > len(entries):
            raise ValueError(f"seg_method must give the first layer of each of {stages} stages, from 0, not {method}.")
        return [*starts, len(entries)]
    if method != "uniform" and not method.startswith("layer:"):
        raise ValueError(f"seg_method must be 'uniform', 'layer:<class name>' or a list of starts, not {method!r}.")
    classes = [each.layer_func if isinstance(each, LayerDesc) else type(each) for each in entries]
    pattern = method.partition(":")[2]
    counted = [at for at, each in enumerate(classes) if re.search(pattern, getattr(each, "__name__", ""), re.I)]
    if len(counted) < stages:
        raise ValueError(f"{len(counted)} layers fit seg_method {method!r}, which is too few for {stages} stages.")
    return [0, *(int(part[-1]) + 1 for part in np.array_split(counted, stages)[:-1]), len(entries)]


class PipelineLayer(Layer):
    """Layers, their descriptions or functions, applied in order. Each takes the one before's result.

    With `recompute_interval`, only the inputs of every so many layers are kept for the backward pass.
    """

    def __init__(
        self,
        layers: Sequence[LayerDesc | Callable[..., object]],
        num_stages: int | None = None,
        topology: HybridCommunicateGroup | None = None,
        loss_fn: Callable[..., Tensor] | None = None,
        seg_method: str | Sequence[int] = "uniform",
        recompute_interval: int = 0,
        recompute_ctx: object = None,
        num_virtual_pipeline_stages: int | None = None,
    ) -> None:
        super().__init__()
        self._group = group = _group_for(num_stages, topology)
        self._num_stages = group.get_pipe_parallel_world_size()
        self._loss_fn, self._recompute_interval = loss_fn, recompute_interval
        chunks = self._num_stages * (num_virtual_pipeline_stages or 1)
        self.segment_parts = _boundaries(layers, chunks, seg_method)
        self.shared_layers = LayerDict()
        self.run_function: list[Callable[..., object]] = []
        for index, entry in enumerate(layers):
            with group.in_stage(self.get_stage_from_index(index)):
                self.run_function.append(self._function_for(index, entry))

    def _function_for(self, index: int, entry: LayerDesc | Callable[..., object]) -> Callable[..., object]:
        if isinstance(entry, SharedLayerDesc):
            if entry.layer_name not in self.shared_layers:
                self.shared_layers[entry.layer_name] = self._placed(entry.build_layer())
            layer = self.shared_layers[entry.layer_name]
            return layer if entry.forward_func is None else functools.partial(entry.forward_func, layer)
        built = entry.build_layer() if isinstance(entry, LayerDesc) else entry
        return self.add_sublayer(str(index), self._placed(built)) if isinstance(built, Layer) else built

    def _placed(self, layer: Layer) -> Layer:
        return shard_layer(layer, self._group.stage_mesh) if self._group.uses_mesh else layer

    def get_stage_from_index(self, layer_idx: int) -> int:
        """The stage that holds a layer."""
        return (int(np.searchsorted(self.segment_parts, layer_idx, "right")) - 1) % self._num_stages

    def forward(self, input: object) -> Any:
        is_placed = self._group.uses_mesh and state.mode is Mode.eager
        for chunk, (start, stop) in enumerate(itertools.pairwise(self.segment_parts)):
            if is_placed:
                input = map_tensors(self._group.rows(chunk % self._num_stages).dealt, input)
            step = self._recompute_interval or max(stop - start, 1)
            for first in range(start, stop, step):
                run = functools.partial(chained, self.run_function[first : min(first + step, stop)])
                input = recompute(run, input) if self._recompute_interval else run(input)
        return input


def _group_for(stages: int | None, given: HybridCommunicateGroup | None) -> topology.HybridCommunicateGroup:
    group = given or (topology.current[0] if topology.current else None)
    if group is None or (stages not in (None, group.get_pipe_parallel_world_size()) and group.nranks == 1):
        return topology.HybridCommunicateGroup({"dp_degree": 1, "pp_degree": stages or 1})
    if stages not in (None, degree := group.get_pipe_parallel_world_size()):
        raise ValueError(f"num_stages is {stages}, but the strategy's pp_degree is {degree}. Make them equal.")
    return group


class PipelineParallel(ModelWrapper):
    """Trains a PipelineLayer on `accumulate_steps` parts of each batch, with the result of the whole batch."""

    def __init__(self, layers: PipelineLayer, hcg: object, strategy: DistributedStrategy) -> None:
        super().__init__()
        configs: Mapping[str, Any] = strategy.pipeline_configs
        self._layers, self.accumulate_steps = layers, configs.get("accumulate_steps", 1)

    def _micro_batches(self, data: object) -> Iterator[Sequence[object]]:
        count = self.accumulate_steps
        if isinstance(data, Iterator):
            return itertools.islice(data, count)
        leaves = [
            each if isinstance(each, Tensor) or each is None else T.to_tensor(each) for each in nests.leaves(data)
        ]
        if uneven := [len(each) for each in leaves if each is not None and len(each) % count]:
            raise ValueError(
                f"A batch of {uneven[0]} rows cannot be cut into {count} equal micro-batches. Make it a multiple of "
                "accumulate_steps, and drop a short last batch."
            )
        parts = [[None] * count if each is None else T.split(each, count) for each in leaves]
        return (nests.refill(data, list(part)) for part in zip(*parts, strict=True))

    def _loss(self, inputs: object, labels: object) -> Tensor:
        if self._layers._loss_fn is None:
            raise ValueError("The PipelineLayer has no loss_fn. Give it one that takes the output and the labels.")
        return self._layers._loss_fn(self._layers(inputs), labels) / self.accumulate_steps

    def forward_backward_pipeline(self, data: object, scaler: GradScaler | None = None) -> Tensor:
        """Add the gradients of `[inputs, labels]` to the parameters', and give the mean loss."""
        losses = []
        for inputs, labels in self._micro_batches(data):
            loss = self._loss(inputs, labels)
            (loss if scaler is None else scaler.scale(loss)).backward()
            losses.append(loss.detach())
            state.mode.flush()
        return T.add_n(losses)

    def train_batch(
        self,
        data: object,
        optimizer: Optimizer,
        lr_scheduler: LRScheduler | None = None,
        scaler: GradScaler | None = None,
    ) -> Tensor:
        """One step on `[inputs, labels]`. It clears the gradients, and gives the mean loss."""
        self.train()
        loss = self.forward_backward_pipeline(data, scaler)
        if scaler is None:
            optimizer.step()
        else:
            scaler.step(optimizer)
            scaler.update()
        optimizer.clear_grad()
        if lr_scheduler is not None:
            lr_scheduler.step()
        return loss

    def eval_batch(self, data: object, compute_loss: bool = False) -> Any:
        """The mean loss on `[inputs, labels]`, or else the output for each micro-batch."""
        self.eval()
        with using(grad_enabled=False):
            parts = self._micro_batches(data)
            return T.add_n([self._loss(*each) for each in parts]) if compute_loss else [self(each[0]) for each in parts]
