"""Comparing a model that is about to be saved with the eager code that it came from."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from dualmode.capture import divergence, made_up
from dualmode.capture.annotations import Example
from dualmode.capture.capturing import in_mode
from dualmode.capture.python_state import Snapshot
from dualmode.capture.signatures import Export
from dualmode.core.context import Mode, using
from dualmode.core.dispatch import random_state
from dualmode.core.operands import host_array
from dualmode.core.tensor import Tensor
from dualmode.formats.native import model_file
from dualmode.formats.saved_model import Method
from dualmode.foundation import nests
from dualmode.foundation.errors import CaptureError
from dualmode.jit.translated_layer import TranslatedLayer
from dualmode.nn.layer.layers import Layer


def check(
    data: bytes,
    exports: Mapping[str, Export],
    methods: Mapping[str, Method],
    layer: Layer | None,
    examples: Sequence[Example] | None,
) -> dict[str, str]:
    """Raise if the model in `data` answers differently from eager. For each method left unchecked, give the reason."""
    unchecked = {}
    for name, export in exports.items():
        comparison = _Comparison(data, name, export, methods[name], layer)
        given = examples if name == "forward" else None
        # A tape keeps every intermediate result, which is gigabytes for a decoder. Few models need one in eval mode.
        if not any(node.op.is_gradient for node in methods[name].variants["eval"].function.graph.walk()):
            with contextlib.suppress(Exception):  # it was captured with a tape, so the verdict with one is what counts
                if comparison.on_all(given, keeps_tape=False):
                    continue
        if not comparison.on_all(given, keeps_tape=True):
            unchecked[name] = comparison.rejection
    return unchecked


class _Comparison:
    def __init__(self, data: bytes, name: str, export: Export, method: Method, layer: Layer | None) -> None:
        self.name, self.export, self.layer = name, export, layer
        self.loaded = TranslatedLayer(model_file.from_bytes(data, "the saved model"))
        self.state = [each for variant in method.variants.values() for each in variant.function.state]
        self.saved_state = [
            each for variant in self.loaded._model.methods[name].variants.values() for each in variant.function.state
        ]
        self.rejection = ""
        #: A second call shows state that Python carries from one to the next. One input is enough for that.
        self.calls = 2
        self.keeps_tape = True

    def on_all(self, examples: Sequence[Example] | None, keeps_tape: bool) -> bool:
        """Compare on made-up inputs and on the examples. False if there is no input that eager accepts."""
        self.calls, self.keeps_tape, specs = 2, keeps_tape, self.export.specs
        compared = list(map(self.on_first_valid, made_up.trials(specs)))
        if examples is None:
            return any(compared)
        arguments = {**specs, **dict(zip(specs, examples, strict=False))}
        self.calls = 2
        self.compare(arguments, self.answers(self.eager, arguments))
        return True

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """Run a block in eval mode, and put back all state that it changes."""
        before, generators = Snapshot(self.export.function, self.layer), (random.getstate(), np.random.get_state())
        tensors = [random_state, *self.state, *self.saved_state]
        Mode.eager.flush()
        held = [(each._value, each._edge, each._stop) for each in map(Mode.eager.current, tensors)]
        try:
            with in_mode(self.layer, False), using(grad_enabled=self.keeps_tape, converts=False):
                yield
        finally:
            with contextlib.suppress(Exception):
                Mode.eager.flush()
            for tensor, fields in zip(tensors, held, strict=True):
                tensor._value, tensor._edge, tensor._stop = fields
            before.restore()
            random.setstate(generators[0])
            np.random.set_state(generators[1])

    def eager(self, arguments: dict[str, object]) -> object:
        return self.export.run(nests.map_leaves(_fresh_tensor, arguments))

    def saved(self, arguments: dict[str, object]) -> object:
        with using(autocast=None):  # the casts of an `auto_cast` around jit.save are in the file
            return self.loaded._call(self.name, **nests.map_leaves(_fresh_tensor, arguments))

    def answers(self, run: Callable[[dict[str, object]], object], arguments: dict[str, object]) -> list[object]:
        with self.undone():
            return [divergence.on_host(run(arguments)) for _ in range(self.calls)]

    def on_first_valid(self, candidates: Iterator[dict[str, object]]) -> bool:
        """Compare on the first input that eager accepts. False if there is none."""
        for arguments in candidates:
            try:
                with divergence.bounded():
                    expected = self.answers(self.eager, arguments)
            except (Exception, divergence.TooLong) as error:
                self.rejection = f"{type(error).__name__}: {error}"
                if isinstance(error, divergence.TooLong):
                    break
            else:
                self.compare(arguments, expected)
                self.calls = 1
                return True
        return False

    def compare(self, arguments: dict[str, object], expected: list[object]) -> None:
        try:
            actual = self.answers(self.saved, arguments)
        except Exception as error:
            raise self.refusal(arguments, f"raises {type(error).__name__}: {error}") from error
        for call, pair in enumerate(zip(expected, actual, strict=True)):
            if (difference := divergence.difference(*pair)) is None:
                continue
            traces = []
            for run in (self.eager, self.saved):
                with self.undone():
                    for _ in range(call):
                        run(arguments)
                    traces.append(divergence.trace(lambda run=run: run(arguments)))  # type: ignore[misc]
            if divergence.difference(traces[0].result, traces[1].result) is None:
                continue  # op by op they agree, so only the rounding of fused code differed
            when = " on its second call, so Python carries state between calls" * call
            raise self.refusal(arguments, f"gives {difference}{when}. {divergence.first_parting(traces[0], traces[1])}")

    def refusal(self, arguments: dict[str, object], what: str) -> CaptureError:
        shapes = [list(leaf.shape) for leaf in nests.leaves(arguments) if isinstance(leaf, (Tensor, np.ndarray))]
        return CaptureError(
            f"jit.save wrote nothing: on inputs of shapes {shapes}, eager {self.name} works and the saved one {what} "
            "Look for Python that acts differently while it is captured, or pass check=False to save it anyway."
        )


def _fresh_tensor(leaf: object) -> object:
    return Mode.eager.constant(host_array(np.asarray(leaf))) if isinstance(leaf, (Tensor, np.ndarray)) else leaf
