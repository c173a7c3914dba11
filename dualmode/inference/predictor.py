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
from dualmode.core.function import Function
from dualmode.formats.loading import read_model
from dualmode.foundation import nests
from dualmode.foundation.annotations import Nest
from dualmode.foundation.errors import ShapeError, SpecError
from dualmode.inference.config import Config, EngineReport
from dualmode.inference.handles import Held, Tensor
from dualmode.inference.routing import Router
from dualmode.io.paths import PathLike
from dualmode.ir.graph import Atom
from dualmode.ops import ragged


class Predictor:
    """A model ready to serve, from a Config or a path. Any number of threads may use one at once."""

    def __init__(self, config: Config | PathLike, method: str = "forward") -> None:
        self._config = config if isinstance(config, Config) else Config(config)
        settings = Config(self._config)
        if not settings._model:
            raise ValueError("This Config names no model. Pass it a path, or call set_model.")
        with eagerly():
            model = read_model(settings._model, settings._params or None)
        saved = model.require_method(method)
        variant = saved.variants["eval"]
        #: What `jit.save` was given as `metadata`.
        self.metadata = model.metadata
        self._parameters, self._results = saved.parameters, variant.results
        function = variant.function
        count = len(function.graph.outputs) - len(function.writes)
        self._outputs = {f"fetch_name_{index}": function.graph.outputs[index] for index in range(count)}
        self._arguments = {var.name: var for var in function.arguments}
        self._inputs, self._sequences = self._arguments, None
        if _may_hold_sequences(function):
            from dualmode.inference.sequences import Sequences  # it needs `static`

            self._sequences = Sequences(function)
            function, self._inputs = self._sequences.function, self._sequences.inputs
        self._router = Router(function, settings)
        self._gives_only_tensors = all(
            getattr(leaf, "kind", "tensor") == "tensor" for leaf in nests.leaves(self._results)
        )
        self._fed, self._fetched = Held(), Held()

    def __call__(self, *args: object, **kwargs: object) -> Any:
        """From arrays to arrays, with the arguments and the results of the saved function."""
        if kwargs and kwargs.keys() == self._inputs.keys() and not args:
            values = [kwargs[name] for name in self._inputs]
        elif (
            not kwargs and len(args) == len(self._inputs) and (self._sequences or set(map(type, args)) == {np.ndarray})
        ):
            values = list(args)
        else:
            values = signatures.bind(self._parameters, args, kwargs)
        outputs = self._compute(values) if self._sequences is None else self._compute_sequences(values)[0]
        if self._gives_only_tensors:
            if type(self._results) is Slot:
                return outputs[self._results.index]
            return nests.map_leaves(lambda leaf: outputs[leaf.index] if isinstance(leaf, Slot) else leaf, self._results)
        with eagerly():
            return divergence.on_host(results.filled(self._results, [Mode.eager.constant(each) for each in outputs]))

    def _compute(self, values: list[Any]) -> list[np.ndarray]:
        """From a value for each argument."""
        router, arrays = self._router, values
        # Arrays of shapes and dtypes that have a route were checked when they got it.
        signature = tuple([(each.shape, each.dtype) if type(each) is np.ndarray else None for each in values])
        route = router.routes.get(signature)
        if route is None:
            pairs = zip(values, self._arguments.items(), strict=True)
            arrays = [checked_array(value, name, var) for value, (name, var) in pairs]
            route = router.route(arrays)
        try:
            outputs, report = router.run(route, arrays)
        except ShapeError:
            # A Paddle model's sizes are only hints, but one that a failed request contradicts is the likely cause.
            for array, (name, var) in zip(arrays, self._arguments.items(), strict=True):
                require_fit(array, name, var)
            raise
        self._fetched.report = self._config._report = report
        return outputs

    def _compute_sequences(self, values: Sequence[object]) -> tuple[list[np.ndarray], list[list[list[int]]]]:
        """From a value for each input, or for each argument, to the results and their lengths."""
        assert self._sequences is not None
        names = self._inputs if len(values) == len(self._inputs) else self._arguments
        return self._sequences.compute(self._compute, dict(zip(names, values, strict=True)), {})

    def run(self, inputs: Sequence[object] | None = None) -> Any:
        """Run on what this thread has put in the input handles. Given a list of tensors, return a list of tensors."""
        fed, fetched = self._fed.arrays, self._fetched.arrays
        fetched.clear()  # after a failure, no handle may give the previous request's answer
        if self._sequences is not None:
            self._fetched.lengths = {}
        if inputs is not None:
            if not isinstance(inputs, (list, tuple)) or len(inputs) not in (len(self._inputs), len(self._arguments)):
                raise TypeError(f"run takes a list with a tensor for each of the inputs {list(self._inputs)}.")
            outputs = self._compute(list(inputs)) if self._sequences is None else self._compute_sequences(inputs)[0]
            return [Mode.eager.constant(output) for output in outputs]
        try:
            values = list(map(fed.__getitem__, self._inputs))
        except KeyError:
            missing = [name for name in self._inputs if name not in fed]
            raise SpecError(
                f"This thread has not set the inputs {missing}. Call copy_from_cpu on their handles."
            ) from None
        if self._sequences is None:
            outputs = self._compute(values)
        else:
            outputs, lengths = self._sequences.compute(self._compute, fed, self._fed.lengths)
            self._fetched.lengths = dict(zip(self._outputs, lengths, strict=True))
        for at, name in enumerate(self._outputs):
            fetched[name] = outputs[at]
        return True

    def warmup(self, shapes: Sequence[Nest[int]]) -> None:
        """Prepare the engines now, and choose one for each entry.

        An entry is a shape, or for several inputs a list of shapes or a dict of them by name.
        """
        for entry in shapes:
            if isinstance(entry, Mapping):
                entry = [entry[name] for name in self._arguments if name in entry]
            if isinstance(entry, (list, tuple)) and all(isinstance(size, (int, np.integer)) for size in entry):
                entry = [entry]
            if not isinstance(entry, (list, tuple)) or len(entry) not in (len(self._inputs), len(self._arguments)):
                raise ValueError(f"Each entry of warmup needs a shape for each of the inputs {list(self._inputs)}.")
            declared = self._inputs if len(entry) == len(self._inputs) else self._arguments
            pairs = zip(entry, declared.items(), strict=True)
            given = {name: checked_array(_made_up(shape, var.aval.dtype), name, var) for shape, (name, var) in pairs}
            self._router.warm_up(list(given.values()) if self._sequences is None else self._sequences.as_one(given))

    def engine_report(self) -> EngineReport | None:
        """The engine of this thread's latest answer, and why. None before the first."""
        return self._fetched.report

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._outputs)

    def get_input_handle(self, name: str) -> Tensor:
        return _handle("input", name, self._arguments if name in self._arguments else self._inputs, self._fed)

    def get_output_handle(self, name: str) -> Tensor:
        return _handle("output", name, self._outputs, self._fetched)

    def clone(self) -> Predictor:
        """A Predictor with handles of its own, which shares this one's weights and engines."""
        twin = copy.copy(self)
        twin._fed, twin._fetched = Held(), Held()
        return twin

    def clear_intermediate_tensor(self) -> None:
        """Does nothing: no intermediate result outlives a run."""

    def try_shrink_memory(self) -> None:
        """Does nothing: memory is bounded, and compiled code is what a service needs to keep."""


def _may_hold_sequences(function: Function) -> bool:
    return any("@" in var.name for var in function.arguments) or any(
        node.op is ragged.with_lengths for node in function.graph.nodes
    )


def _made_up(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """Values that most models take: ones as ids, lengths and masks, and otherwise numbers from 0 to 1."""
    return np.asarray(np.ones(shape) if dtype.kind in "biu" else np.random.default_rng(0).random(shape), dtype)


def _handle(role: str, name: str, atoms: Mapping[str, Atom], held: Held) -> Tensor:
    if name not in atoms:
        raise ValueError(f"This model has no {role} named {name!r}. Its {role}s are {list(atoms)}.")
    return Tensor(name, atoms[name].aval, held)


def create_predictor(config: Config) -> Predictor:
    """The Predictor for a Config.

    Args:
        config: The model and its settings. They are read now, so later changes do not affect the Predictor.

    Returns:
        A Predictor. Call it on arrays, or fill its input handles and call `run`.

    Examples:
        >>> import dualmode as paddle
        >>> import numpy as np, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     paddle.jit.save(paddle.nn.ReLU(), f"{folder}/net", [paddle.static.InputSpec([None])])
        ...     config = paddle.inference.Config(f"{folder}/net")
        ...     config.set_engine("xla")
        ...     predictor = paddle.inference.create_predictor(config)
        >>> predictor(np.array([-1, 2], "float32")).tolist()
        [0.0, 2.0]
    """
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
