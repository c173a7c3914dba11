"""Layers as Flax NNX modules, and the reverse."""

from __future__ import annotations

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from dualmode.core.context import Mode
from dualmode.core.dispatch import apply_many
from dualmode.core.operands import operand
from dualmode.interop.functions import as_function
from dualmode.nn.initializer import Assign
from dualmode.nn.layer.layers import Layer
from dualmode.nn.param_attr import ParamAttr, Untrained
from dualmode.ops.registry import Op, as_outputs, register

_numbers = itertools.count()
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

    def _state(self) -> Any:
        return {kind: {key: each[...] for key, each in getattr(self, kind).items()} for kind in ("params", "buffers")}

    def __call__(self, *inputs: Any) -> Any:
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
        for (path, variable), is_trained in zip(self._flax.variables, self._flax.trained, strict=True):
            array = np.asarray(variable[...])
            attr = (ParamAttr if is_trained else Untrained)(initializer=Assign(array))
            self.add_parameter("_".join(map(str, path)), self.create_parameter(array.shape, attr, array.dtype))

    def forward(self, *inputs: Any) -> Any:
        results = apply_many(self._flax.op, *self._parameters.values(), *map(operand, inputs), training=self.training)  # type: ignore[arg-type]
        return results[0] if len(results) == 1 else tuple(results)

    def write_back(self) -> None:
        """Give the module this layer's present weights."""
        for (_, variable), parameter in zip(self._flax.variables, self.parameters(), strict=True):
            variable[...] = jnp.array(Mode.eager.read(parameter))


def _split(module: nnx.Module) -> Any:
    """The structure, the random streams, and the rest of the state."""
    return nnx.split(module, nnx.RngState, ...)


class _Flax:
    """The op that runs one module."""

    def __init__(self, module: nnx.Module) -> None:
        self.structure, self.draws, rest = _split(module)
        self.tree = jax.tree.structure(rest)
        self.variables = list(nnx.to_flat_state(rest))
        self.trained = [isinstance(variable, nnx.Param) for _, variable in self.variables]
        writes = tuple(at for at, is_trained in enumerate(self.trained) if not is_trained)
        facts = {"random": True, "writes": writes, "training_attr": "training", "save_refusal": _SAVE_REFUSAL}
        self.op: Op = register(f"flax.{type(module).__name__}_{next(_numbers)}", is_foreign=True, **facts)(self.kernel)

    def __deepcopy__(self, memo: Any) -> _Flax:
        return self

    def kernel(self, key: Any, *arrays: Any, training: bool) -> list[Any]:
        count, streams = len(self.variables), itertools.count()

        def reseeded(leaf: Any) -> Any:
            if not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
                return jnp.zeros_like(leaf)
            return jax.random.split(jax.random.fold_in(key, next(streams)), leaf.shape)

        held = jax.tree.unflatten(self.tree, arrays[:count])
        module = nnx.merge(self.structure, jax.tree.map(reseeded, self.draws), held, copy=True)
        module.train() if training else module.eval()
        outputs = as_outputs(module(*arrays[count:]))
        after = jax.tree.leaves(_split(module)[2])
        kept = zip(after, arrays, self.trained, strict=False)
        return [*outputs, *(new.astype(old.dtype) for new, old, is_trained in kept if not is_trained)]


def from_flax(module: nnx.Module) -> FlaxLayer:
    """An NNX module as a sublayer that trains in either mode."""
    if not isinstance(module, nnx.Module):
        raise TypeError(f"from_flax takes a flax.nnx.Module, not a {type(module).__name__}.")
    return FlaxLayer(module)
