"""Saving a model with fewer entries in a dict of inputs than `to_static` declared, since no result needs the others."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

from dualmode.capture.capturing import in_mode
from dualmode.capture.signatures import Export, positional_names
from dualmode.core.spec import InputSpec
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.ir import passes
from dualmode.jit.static_function import StaticFunction
from dualmode.tensor import ones


class _Inputs(dict[Hashable, object]):
    """Code may still look up a spare entry, to pass it around. It then gets ones."""

    spare: dict[Hashable, InputSpec]

    def __missing__(self, key: Hashable) -> Tensor:
        if key not in self.spare:
            raise KeyError(key)
        spec = self.spare[key]
        batch = next((each.shape[0] for each in self.values() if isinstance(each, Tensor) and each.ndim), 1)
        return ones([size if size >= 0 else 1 if axis else batch for axis, size in enumerate(spec.shape)], spec.dtype)


def allowing_spares(export: Export, function: Callable[..., object]) -> Export:
    if not isinstance(function, StaticFunction) or function._input_spec is None:
        return export
    declared = dict(zip(positional_names(function, len(function._input_spec)), function._input_spec, strict=True))
    absent = {
        name: {key: spec for key, spec in whole.items() if key not in part and isinstance(spec, InputSpec)}
        for name, whole in declared.items()
        if isinstance(whole, dict) and isinstance(part := export.specs.get(name), dict)
    }
    if not any(absent.values()):
        return export
    needed, layer = _needed_specs(function), function._layer

    def adapt(name: str, argument: Any) -> object:
        if not absent.get(name) or (layer is not None and layer.training):  # training may need what eval does not
            return argument
        inputs = _Inputs(argument)
        inputs.spare = {key: spec for key, spec in absent[name].items() if id(spec) not in needed}
        return inputs

    return dataclasses.replace(export, adapt=adapt)


def _needed_specs(function: StaticFunction) -> set[int]:
    """The ids of the declared specs that a result depends on in eval mode."""
    with in_mode(function._layer, training=False):
        captured = function._declared_function()
    graph = captured.graph
    read = set(passes.free_vars(passes.needed_nodes(graph.nodes, graph.outputs), graph.outputs))
    specs = [leaf for leaf in nests.leaves(function._input_spec) if isinstance(leaf, InputSpec)]
    return {id(spec) for spec, var in zip(specs, captured.arguments, strict=True) if var in read}
