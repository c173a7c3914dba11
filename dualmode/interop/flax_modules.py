"""Layers as Flax NNX modules, and the reverse."""

from __future__ import annotations

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from dualmode.core import aliasing
from dualmode.core.annotations import TensorLike
from dualmode.core.context import Mode, using
from dualmode.core.dispatch import apply_many
from dualmode.core.operands import operand
from dualmode.interop.functions import State, as_function
from dualmode.nn.initializer import Assign
from dualmode.nn.layer.layers import Layer
from dualmode.nn.param_attr import ParamAttr, Untrained
from dualmode.ops.registry import as_outputs, register

_SAVE_REFUSAL = (
    "a Flax module is Python code, which a saved model cannot hold. Save the state_dict, "
    "or use interop.export_stablehlo."
)


class LayerModule(nnx.Module):
    """A Layer as an NNX module, with its own copy of the state. It follows the module's `train()` and `eval()`."""

    def __init__(self, layer: Layer, rngs: nnx.Rngs) -> None:
        self.function, state = as_function(layer)
        self.params = nnx.Dict({key: nnx.Param(value) for key, value in state["params"].items()})
        self.buffers = nnx.Dict({key: nnx.BatchStat(value) for key, value in state["buffers"].items()})
        self.draws, self.deterministic = rngs["dropout"].fork(), not layer.training

    def _state(self) -> State:
        return {kind: {key: each[...] for key, each in getattr(self, kind).items()} for kind in ("params", "buffers")}

    def __call__(self, *inputs: object) -> Any:
        state = self._state()
        key = None if self.deterministic else self.draws()
        outputs, updated = self.function(state, *inputs, training=not self.deterministic, key=key)
        for name, value in updated["buffers"].items():
            if value is not state["buffers"][name]:
                self.buffers[name][...] = value
        return outputs

    def write_back(self) -> None:
        """Give the Layer this module's present weights."""
        self.function.assign(self._state())


def to_flax(layer: Layer, rngs: nnx.Rngs | None = None) -> LayerModule:
    """A Layer or a loaded model as an NNX module that trains with Optax."""
    return LayerModule(layer, nnx.Rngs(0) if rngs is None else rngs)


class FlaxLayer(Layer):
    """An NNX module as a Layer, with its own copy of the state. It takes tensors by position."""

    def __init__(self, module: nnx.Module) -> None:
        super().__init__()
        self._flax = _Flax(module)
        for (path, variable), is_trained in zip(self._flax.variables, self._flax.structure.trained, strict=True):
            array = np.asarray(variable[...])
            attr = (ParamAttr if is_trained else Untrained)(initializer=Assign(array))
            self.add_parameter("_".join(map(str, path)), self.create_parameter(array.shape, attr, array.dtype))

    def forward(self, *inputs: TensorLike) -> Any:
        structure = self._flax.structure
        held: list[Any] = list(self._parameters.values())
        results = apply_many(_flax_module, *held, *map(operand, inputs), structure=structure, training=self.training)
        statistics = [each for each, is_trained in zip(held, structure.trained, strict=True) if not is_trained]
        count = len(results) - len(statistics)
        with using(grad_enabled=False):
            for statistic, new in zip(statistics, results[count:], strict=True):
                aliasing.store(statistic, new)
        return results[0] if count == 1 else tuple(results[:count])

    def write_back(self) -> None:
        """Give the module this layer's present weights."""
        for (_, variable), parameter in zip(self._flax.variables, self.parameters(), strict=True):
            variable[...] = jnp.array(Mode.eager.read(parameter))


def _split(module: nnx.Module) -> Any:
    """The graph, the random streams, and the rest of the state."""
    return nnx.split(module, nnx.RngState, ...)


class _Structure:
    """A module without its weights, which the caches of compiled code would otherwise keep alive."""

    __slots__ = ("draws", "graph", "name", "trained", "tree")

    def __init__(self, module: nnx.Module) -> None:
        self.name = type(module).__name__
        self.graph, self.draws, rest = _split(module)
        self.tree = jax.tree.structure(rest)
        self.trained = tuple(isinstance(variable, nnx.Param) for _, variable in nnx.to_flat_state(rest))

    def __repr__(self) -> str:
        return self.name


class _Flax:
    """One module, which copies of its layer share."""

    def __init__(self, module: nnx.Module) -> None:
        self.structure = _Structure(module)
        self.variables = list(nnx.to_flat_state(_split(module)[2]))

    def __deepcopy__(self, memo: object) -> _Flax:
        return self


@register("flax.module", is_foreign=True, random=True, training_attr="training", save_refusal=_SAVE_REFUSAL)
def _flax_module(key: jax.Array, *arrays: jax.Array, structure: _Structure, training: bool) -> list[jax.Array]:
    """From the module's state and its inputs to its results and the new values of its untrained state."""
    count, streams = len(structure.trained), itertools.count()

    def reseeded(leaf: jax.Array) -> jax.Array:
        if not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            return jnp.zeros_like(leaf)
        return jax.random.split(jax.random.fold_in(key, next(streams)), leaf.shape)

    held = jax.tree.unflatten(structure.tree, arrays[:count])
    module = nnx.merge(structure.graph, jax.tree.map(reseeded, structure.draws), held, copy=True)
    module.train() if training else module.eval()
    outputs = as_outputs(module(*arrays[count:]))
    after = jax.tree.leaves(_split(module)[2])
    kept = zip(after, arrays, structure.trained, strict=False)
    return [*outputs, *(new.astype(old.dtype) for new, old, is_trained in kept if not is_trained)]


def from_flax(module: nnx.Module) -> FlaxLayer:
    """An NNX module as a sublayer that trains in either mode."""
    if not isinstance(module, nnx.Module):
        raise TypeError(f"from_flax takes a flax.nnx.Module, not a {type(module).__name__}.")
    return FlaxLayer(module)
