"""Putting batches on a mesh."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import jax
import numpy as np

from dualmode.core import sharding
from dualmode.core.backward import linked
from dualmode.core.context import Mode, state, using
from dualmode.core.tensor import Parameter, Tensor, wrap
from dualmode.core.value import Value
from dualmode.distributed.collective import from_trainer
from dualmode.distributed.groups import ranks_of
from dualmode.distributed.mesh import ProcessMesh, target_of
from dualmode.distributed.wrapping import ModelWrapper
from dualmode.foundation import nests
from dualmode.foundation.meshes import Layout, MeshTarget
from dualmode.foundation.targets import Target
from dualmode.nn import Layer
from dualmode.tensor import stack

__all__ = ["shard_dataloader"]


class Rows:
    """The axes of a mesh over which a batch's rows are dealt out."""

    def __init__(self, target: MeshTarget, names: Sequence[str]) -> None:
        self.target, self.names = target, tuple(names)
        by_rows = self.layout(1)
        self.parts = by_rows.parts(0)
        held = by_rows.sharding.addressable_devices_indices_map((self.parts,)).values()
        #: How many different batches the trainers bring.
        self.feeders = self.parts // len({index[0].start for index in held})  # type: ignore[index]

    def layout(self, rank: int) -> Layout:
        return Layout(self.target, (self.names, *[()] * (rank - 1))[:rank])

    def dealt(self, batch: Tensor) -> Tensor:
        """A batch that every trainer holds whole. One that does not divide, as a last one may not, is replicated."""
        layout = self.layout(batch.ndim)
        return sharding.resharded(
            batch, layout if layout.fits(batch.shape) else Layout(self.target, ((),) * batch.ndim)
        )

    def joined(self, own: Tensor) -> Tensor:
        """The trainers' own batches as one, through which gradients flow back."""
        if self.feeders == 1 or not own.ndim:
            return self.dealt(own)
        return linked([self._joined(own)], [own], lambda seeds: [self._own(seeds[0]) * self.feeders])[0]

    def own(self, whole: Tensor, has_rows: bool) -> Tensor:
        """This trainer's rows, or else a copy. The gradient is that of the mean of the trainers' losses."""

        def pullback(seeds: dict[int, Tensor]) -> list[Tensor]:
            if has_rows:
                return [self._joined(seeds[0]) / self.feeders]
            return [self._joined(stack([seeds[0]] * (self.parts // self.feeders))).mean(0)]  # a copy for each device

        return linked([self._own(whole) if has_rows else _per_process(state.mode.read(whole))], [whole], pullback)[0]

    def _joined(self, own: Tensor) -> Tensor:
        array, each = state.mode.read(own), self.parts // self.feeders
        if len(array) % each:
            raise ValueError(f"A batch of {len(array)} rows cannot be divided over this trainer's {each} devices.")
        with jax.enable_x64(True):
            whole = jax.make_array_from_process_local_data(self.layout(array.ndim).sharding, array)
        return wrap(sharding.on_target(Value.of(whole), self.target))

    def _own(self, whole: Tensor) -> Tensor:
        shards = sharding.laid_out(whole._value, self.layout(whole.ndim)).resolved().addressable_shards
        parts = {shard.index[0].start or 0: np.asarray(shard.data) for shard in shards}
        return _per_process(np.concatenate([parts[start] for start in sorted(parts)]))


@functools.cache
def _own_device() -> Target:
    target = Target(jax.local_devices()[:1])
    target.is_per_process = True
    return target


def _per_process(array: np.ndarray) -> Tensor:
    return wrap(sharding.on_target(Value.of(array), _own_device()))


class OnMesh(ModelWrapper):
    """Wraps a model that is on a mesh. Each trainer gives it a batch of its own, and gets back its own rows."""

    def __init__(self, layers: Layer, rows: Rows) -> None:
        super().__init__()
        self._layers, self._rows = layers, rows

    def forward(self, *inputs: object, **kwargs: object) -> Any:
        if state.mode is not Mode.eager:
            return self._layers(*inputs, **kwargs)
        rows = self._rows
        inputs, kwargs = map_tensors(rows.joined, (inputs, kwargs))
        outputs = self._layers(*inputs, **kwargs)
        if rows.feeders == 1:
            return outputs
        count = next(len(each) for each in nests.leaves((inputs, kwargs)) if isinstance(each, Tensor) and each.ndim)
        return map_tensors(lambda each: rows.own(each, bool(each.ndim) and len(each) % count == 0), outputs)

    def get_all_parameters(self, convert2cpu: bool = False) -> list[Parameter]:
        """The parameters, which always have their whole shapes."""
        return self.parameters()


def map_tensors(function: Callable[[Tensor], object], nest: object) -> Any:
    return nests.map_leaves(lambda leaf: function(leaf) if isinstance(leaf, Tensor) else leaf, nest)


class _Loader(Protocol):
    def __iter__(self) -> Iterator[object]: ...

    def __len__(self) -> int: ...


class _ShardedLoader:
    def __init__(self, loader: _Loader, places: Sequence[Rows], keys: Sequence[str] | None, is_split: bool) -> None:
        self._loader, self._places, self._keys, self._is_split = loader, places, keys, is_split

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        for batch in self._loader:
            if isinstance(batch, Mapping):
                keys = self._keys or list(batch)
                yield {**batch, **dict(zip(keys, self._placed([batch[key] for key in keys]), strict=True))}
            else:
                yield self._placed(batch) if isinstance(batch, (list, tuple)) else self._placed([batch])[0]

    __call__ = __iter__

    def _placed(self, fields: Sequence[object]) -> list[object]:
        if len(self._places) not in (1, len(fields)):
            raise ValueError(
                f"A batch has {len(fields)} fields, for {len(self._places)} meshes. Give one, or one each."
            )
        places = list(self._places) * (len(fields) // len(self._places))
        return [
            map_tensors(functools.partial(self._put, rows), each) for rows, each in zip(places, fields, strict=True)
        ]

    def _put(self, rows: Rows, batch: Tensor) -> Tensor:
        if self._is_split:
            return rows.joined(batch)
        if rows.target.spans_processes:  # each trainer's loader may shuffle by itself
            with using(grad_enabled=False):
                (batch,) = from_trainer([batch], 0, ranks_of(None))
        return rows.dealt(batch)


def shard_dataloader(
    dataloader: _Loader,
    meshes: ProcessMesh | Sequence[ProcessMesh],
    input_keys: Sequence[str] | None = None,
    shard_dims: int | str | Sequence[int | str | None] | None = None,
    is_dataset_splitted: bool = False,
    dense_tensor_idx: object = None,
) -> _ShardedLoader:
    """A loader whose batches are on a mesh, with their rows dealt out over its axis `shard_dims`, or replicated.

    Lists give a mesh and an axis for each field, or for each of `input_keys`. With `is_dataset_splitted`, each
    trainer's loader gives only its own rows.
    """
    if dense_tensor_idx is not None:
        raise NotImplementedError("dense_tensor_idx is not supported. Use unshard_dtensor on those fields.")
    chosen = list(meshes) if isinstance(meshes, (list, tuple)) else [meshes]
    dims = shard_dims if isinstance(shard_dims, (list, tuple)) else [shard_dims] * len(chosen)
    if len(dims) != len(chosen):
        raise ValueError(f"There are {len(chosen)} meshes and {len(dims)} shard_dims. Give one for each mesh.")
    places = [
        Rows(target_of(mesh), [] if dim is None else [mesh.dim_names[mesh._axis(dim)]])  # type: ignore[arg-type, union-attr]
        for mesh, dim in zip(chosen, dims, strict=True)
    ]
    return _ShardedLoader(dataloader, places, input_keys, is_dataset_splitted)
