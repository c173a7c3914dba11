"""`jit.load`, and the Layer that it returns."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from dualmode.capture import signatures
from dualmode.capture.results import call_variant
from dualmode.capture.variants import Slot, Variant
from dualmode.core.context import eagerly
from dualmode.core.dispatch import random_state
from dualmode.core.feeds import checked_input
from dualmode.core.spec import HintedSpec, InputSpec
from dualmode.core.tensor import Parameter, Tensor
from dualmode.formats import loading
from dualmode.formats.saved_model import SavedModel
from dualmode.foundation import nests
from dualmode.foundation.caches import BoundedCache
from dualmode.io.paths import PathLike
from dualmode.jit import sublayers
from dualmode.nn.layer.layers import Layer
from dualmode.static.inlining import record_function
from dualmode.static.program import Program

__all__ = ["TranslatedLayer", "load"]


class TranslatedLayer(Layer):
    """A saved model, which needs none of its source. It starts in eval mode and has the original `state_dict` keys."""

    def __init__(self, model: SavedModel) -> None:
        super().__init__()
        self._model = model
        #: Where each saved tensor now lives, so that replacing a parameter takes effect.
        self._homes: dict[int, tuple[Layer, str]] = {}
        self._parts: dict[str, Layer] = {"": self}
        self._derived_variants: BoundedCache[Hashable, Variant] = BoundedCache(16)
        for key, tensor in model.state.items():
            path, _, name = key.rpartition(".")
            owner = self._part(path)
            (owner._parameters if isinstance(tensor, Parameter) else owner._buffers)[name] = tensor  # type: ignore[assignment]
            self._homes.setdefault(id(tensor), (owner, name))
        for method in model.methods.values():
            for variant in method.variants.values():
                for path, _, _ in variant.layer_calls:
                    self._part(path)
        self.eval()

    def _part(self, path: str) -> Layer:
        if path not in self._parts:
            parent, _, name = path.rpartition(".")
            self._parts[path] = self._part(parent)._sub_layers[name] = sublayers.Part()
        return self._parts[path]

    def forward(self, *args: object, **kwargs: object) -> Any:
        return self._call("forward", *args, **kwargs)

    def __getitem__(self, index: int | str) -> Layer:
        return sublayers.child(self, index)

    def __getattr__(self, name: str) -> Any:
        if "_model" in vars(self) and name in self._model.methods:
            return functools.partial(self._call, name)
        return super().__getattr__(name)

    def fetch(self, paths: str | Sequence[str], /, *args: object, **kwargs: object) -> Any:
        """Run `forward`, and return the results of the sublayers at these dotted paths of the original model.

        One path gives its result, and several give a list. A sublayer that is called twice gives its last result.
        """
        wanted = nests.listed(paths)
        _, calls = self._run("forward", args, kwargs, set(wanted))
        found = {path: results for path, _, results in calls}
        if missing := [path for path in wanted if path not in found]:
            known = sorted({path for path, _, _ in self._variant("forward").layer_calls})
            raise ValueError(f"The saved forward calls no sublayer at {missing}. It calls these: {known}.")
        return found[paths] if isinstance(paths, str) else [found[path] for path in wanted]

    def _call(self, method_name: str, /, *args: object, **kwargs: object) -> object:
        hooked = {path for path, part in self._parts.items() if path and sublayers.has_hooks(part)}
        results, calls = self._run(method_name, args, kwargs, hooked)
        for path, inputs, outputs in calls:
            sublayers.show_hooks(self._parts[path], inputs, outputs)
        return results

    def _run(
        self, method_name: str, args: Sequence[object], kwargs: Mapping[str, object], paths: set[str]
    ) -> tuple[Any, Any]:
        variant = self._variant(method_name)
        values = signatures.bind(self._model.methods[method_name].parameters, args, kwargs)
        declared = variant.function.arguments
        arguments = [checked_input(value, var.name, var) for value, var in zip(values, declared, strict=True)]
        if not paths:
            return call_variant(variant, arguments), ()
        key = variant.function.graph, frozenset(paths)
        exposing = self._derived_variants.obtain(key, lambda: sublayers.exposing(variant, paths))
        function = dataclasses.replace(exposing.function, state=variant.function.state)
        return call_variant(Variant(function, exposing.results), arguments)

    @property
    def metadata(self) -> Any:
        """What `jit.save` was given as `metadata`."""
        return self._model.metadata

    def _input_specs(self, method_name: str) -> dict[str, object]:
        method = self._model.require_method(method_name)
        declared = method.variants["eval"].function.arguments

        def spec(leaf: object) -> object:
            if not isinstance(leaf, Slot):
                return leaf
            var = declared[leaf.index]
            sizes = [size if type(size) is int else None for size in var.aval.shape]
            return (HintedSpec if var.is_hint else InputSpec)(sizes, var.aval.dtype, var.name)

        return nests.map_leaves(spec, method.parameters)

    def _variant(self, method_name: str) -> Variant:
        method = self._model.require_method(method_name)
        resting = frozenset(path for path, part in self._parts.items() if not part.training)
        if len(resting) == len(self._parts) or ("train" not in method.variants and method.train_refusal is None):
            variant = method.variants["eval"]
        elif method.train_refusal is not None:
            raise RuntimeError(
                "This model was saved for eval mode only, because its training path could not be captured "
                f"({method.train_refusal}). Call eval() on it; it is still differentiable."
            )
        elif resting:
            variant = self._derived_variants.obtain(
                (method_name, resting), lambda: sublayers.partly_in_eval(method, resting)
            )
        else:
            variant = method.variants["train"]
        state = tuple(map(self._present, variant.function.state))
        return dataclasses.replace(variant, function=dataclasses.replace(variant.function, state=state))

    def _present(self, saved: Tensor) -> Tensor:
        if id(saved) not in self._homes:
            return saved
        owner, name = self._homes[id(saved)]
        return owner._parameters[name] if name in owner._parameters else owner._buffers[name]  # type: ignore[return-value]

    def __deepcopy__(self, memo: dict[int, object]) -> TranslatedLayer:
        memo[id(random_state)] = random_state
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        twin._homes = {id(memo[key]): home for key, home in twin._homes.items()}
        return twin

    def program(self, method_name: str = "forward") -> Program:
        """The Program that the method runs in the present mode."""
        program = Program()
        record_function(program, self._variant(method_name).function)
        return program


def load(path: PathLike, model_filename: str | None = None, params_filename: str | None = None) -> TranslatedLayer:
    """Load a model that dualmode or Paddle saved, from its prefix, its file name, or a folder that holds it."""
    with eagerly():
        return TranslatedLayer(loading.read_named(path, model_filename, params_filename))
