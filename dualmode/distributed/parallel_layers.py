"""Layers whose weights are divided over fleet's `mp_degree`. Weights and results keep their whole shapes."""

from __future__ import annotations

from dualmode import nn
from dualmode.core import sharding
from dualmode.core.tensor import Parameter, Tensor
from dualmode.distributed import topology
from dualmode.distributed.groups import Group
from dualmode.distributed.mesh import Replicate, Shard, layout_for
from dualmode.distributed.sharded_tensors import shard_state
from dualmode.nn import functional as F
from dualmode.nn.initializer import Initializer
from dualmode.nn.param_attr import ParamAttr

_WeightAttr = ParamAttr | Initializer | str | None


def _divide(parameter: Parameter | None, axis: int) -> None:
    if parameter is not None and topology.current and topology.current[0].get_model_parallel_world_size() > 1:
        mesh = topology.current[0].stage_mesh
        shard_state(parameter, layout_for(parameter.shape, mesh, [Replicate(), Replicate(), Shard(axis)]))
        parameter.is_distributed = sharding.mesh_of(parameter) is not None


class ColumnParallelLinear(nn.Linear):
    """A linear layer of which each device holds some outputs. XLA gathers them if and where that is needed."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: _WeightAttr = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(in_features, out_features, weight_attr, None if has_bias else False, name)
        self.gather_output = gather_output
        _divide(self.weight, 1)
        _divide(self.bias, 0)


class RowParallelLinear(nn.Linear):
    """A linear layer of which each device holds the weights of some inputs."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: _WeightAttr = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(in_features, out_features, weight_attr, None if has_bias else False, name)
        self.input_is_parallel = input_is_parallel
        _divide(self.weight, 0)


class VocabParallelEmbedding(nn.Embedding):
    """An embedding of which each device holds some rows."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: _WeightAttr = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(num_embeddings, embedding_dim, weight_attr=weight_attr, name=name)
        _divide(self.weight, 0)


class ParallelCrossEntropy(nn.Layer):
    """Each row's softmax cross entropy, with a last axis of size 1, from scores that may be divided by class."""

    def __init__(self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100) -> None:
        super().__init__()
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        label = label.unsqueeze(-1) if label.ndim < input.ndim else label
        return F.cross_entropy(input, label, ignore_index=self.ignore_index, reduction="none")
