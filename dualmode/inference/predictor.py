"""The Predictor."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dualmode import version
from dualmode.capture import divergence, results, signatures
from dualmode.capture.variants import Slot
from dualmode.core.context import Mode, eagerly
from dualmode.core.feeds import checked_array, require_fit
from dualmode.formats.loading import read_model
from dualmode.foundation import nests, places
from dualmode.foundation.errors import ShapeError, SpecError
from dualmode.foundation.targets import choice
from dualmode.inference import passes
from dualmode.inference.config import Config
from dualmode.inference.engine import Engine
from dualmode.inference.handles import Held, Tensor
from dualmode.io.paths import PathLike


class Predictor:
    """A model ready to serve, from a Config or a path. Any number of threads may use one at once."""

    def __init__(self, config: Config | PathLike, method: str = "forward") -> None:
        config = Config(config)
        if not config._model:
            raise ValueError("This Config names no model. Pass it a path, or call set_model.")
        with eagerly():
            model = read_model(config._model, config._params or None)
        saved = model.require_method(method)
        variant = saved.variants["eval"]
        #: What `jit.save` was given as `metadata`.
        self.metadata = model.metadata
        self._parameters, self._results = saved.parameters, variant.results
        function = passes.optimised(variant.function) if config._optimises else variant.function
        self._engine = Engine(
            function, config._pads_batches, places.target_unless_default(config._place) or choice.default
        )
        self._inputs = {var.name: var for var in function.arguments}
        count = len(function.graph.outputs) - len(function.writes)
        self._outputs = {f"fetch_name_{index}": function.graph.outputs[index] for index in range(count)}
        self._gives_only_tensors = all(
            getattr(leaf, "kind", "tensor") == "tensor" for leaf in nests.leaves(self._results)
        )
        self._fed, self._fetched = Held(), Held()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """From arrays to arrays, with the arguments and the results of the saved function."""
        if kwargs and kwargs.keys() == self._inputs.keys() and not args:
            args, kwargs = tuple(checked_array(kwargs[name], name, var) for name, var in self._inputs.items()), {}
        outputs = self._compute(signatures.bind(self._parameters, args, kwargs))
        if self._gives_only_tensors:
            return nests.map_leaves(lambda leaf: outputs[leaf.index] if isinstance(leaf, Slot) else leaf, self._results)
        with eagerly():
            return divergence.on_host(results.filled(self._results, [Mode.eager.constant(each) for each in outputs]))

    def _compute(self, values: Sequence[Any]) -> list[np.ndarray]:
        pairs = zip(values, self._inputs.items(), strict=True)
        arrays = [checked_array(value, name, var) for value, (name, var) in pairs]
        try:
            return self._engine.run(arrays)
        except ShapeError:
            # A Paddle model's sizes are only hints, but one that a failed request contradicts is the likely cause.
            for array, (name, var) in zip(arrays, self._inputs.items(), strict=True):
                require_fit(array, name, var)
            raise

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """Run on what this thread has put in the input handles. Given a list of tensors, return a list of tensors."""
        self._fetched.arrays = {}  # after a failure, no handle may give the previous request's answer
        if inputs is not None:
            if not isinstance(inputs, (list, tuple)) or len(inputs) != len(self._inputs):
                raise TypeError(f"run takes a list with a tensor for each of the inputs {list(self._inputs)}.")
            return [Mode.eager.constant(output) for output in self._compute(inputs)]
        if missing := [name for name in self._inputs if name not in self._fed.arrays]:
            raise SpecError(f"This thread has not set the inputs {missing}. Call copy_from_cpu on their handles.")
        outputs = self._compute([self._fed.arrays[name] for name in self._inputs])
        self._fetched.arrays = dict(zip(self._outputs, outputs, strict=True))
        return True

    def warmup(self, shapes: Sequence[Any]) -> None:
        """Compile now. Each entry is a shape, or for several inputs a list of shapes or a dict of them by name."""
        for entry in shapes:
            if isinstance(entry, Mapping):
                entry = [entry[name] for name in self._inputs if name in entry]
            if isinstance(entry, (list, tuple)) and all(isinstance(size, (int, np.integer)) for size in entry):
                entry = [entry]
            if not isinstance(entry, (list, tuple)) or len(entry) != len(self._inputs):
                raise ValueError(f"Each entry of warmup needs a shape for each of the inputs {list(self._inputs)}.")
            pairs = zip(entry, self._inputs.items(), strict=True)
            blanks = [checked_array(np.zeros(shape, var.aval.dtype), name, var) for shape, (name, var) in pairs]
            self._engine.warm_up(tuple(blank.shape for blank in blanks))

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._outputs)

    def get_input_handle(self, name: str) -> Tensor:
        return _handle("input", name, self._inputs, self._fed)

    def get_output_handle(self, name: str) -> Tensor:
        return _handle("output", name, self._outputs, self._fetched)

    def clone(self) -> Predictor:
        """A Predictor with handles of its own, which shares this one's weights and compiled code."""
        twin = copy.copy(self)
        twin._fed, twin._fetched = Held(), Held()
        return twin

    def clear_intermediate_tensor(self) -> None:
        """Does nothing: no intermediate result outlives a run."""

    def try_shrink_memory(self) -> None:
        """Does nothing: memory is bounded, and compiled code is what a service needs to keep."""


def _handle(role: str, name: str, atoms: Mapping[str, Any], held: Held) -> Tensor:
    if name not in atoms:
        raise ValueError(f"This model has no {role} named {name!r}. Its {role}s are {list(atoms)}.")
    return Tensor(name, atoms[name].aval, held)


def create_predictor(config: Config) -> Predictor:
    """The Predictor for a Config."""
    return Predictor(config)


class PredictorPool:
    """`size` clones of one Predictor."""

    def __init__(self, config: Config, size: int = 1) -> None:
        first = Predictor(config)
        self._predictors = [first.clone() for _ in range(size)]

    def retrieve(self, index: int) -> Predictor:
        return self._predictors[index]

    retrive = retrieve  # Paddle 2's spelling


def get_version() -> str:
    """The version of Paddle whose interface this is, in Paddle's form."""
    return f"version: {version.full_version}\ncommit: {version.commit}\n"
