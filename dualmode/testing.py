"""Checking that a model trains alike in eager mode and as a Program."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dualmode import static
from dualmode.capture.divergence import first_parting, trace
from dualmode.core import random
from dualmode.core.context import eagerly, using
from dualmode.core.tensor import Parameter, Tensor
from dualmode.foundation import flags, names
from dualmode.nn import Layer
from dualmode.optimizer import SGD, Optimizer
from dualmode.static.scope import DenseTensor
from dualmode.tensor import to_tensor

__all__ = ["assert_parity"]

Batch = Sequence[np.ndarray]
Results = dict[str, np.ndarray]
_OptimizerMaker = Callable[[list[Parameter] | None], Optimizer]

#: A gradient this far below the largest one is zero but for rounding, like that of a bias before a normalization.
_NOISE = 1e-6


class _Twins:
    """One model, built in both modes from one seed."""

    def __init__(
        self,
        make_model: Callable[[], Layer],
        make_optimizer: _OptimizerMaker,
        loss: Callable[..., Tensor],
        declare: Callable[[], Sequence[Tensor]],
        seed: int,
    ) -> None:
        self.loss, self.scope, self.executor = loss, static.Scope(), static.Executor()
        self.main, startup = static.Program(), static.Program()
        with names.guard(), static.program_guard(self.main, startup):
            random.seed(seed)
            model, self.inputs = make_model(), declare()
            self.static_loss = loss(model, *self.inputs)
            self.static_optimizer = make_optimizer(None)
            self.gradients = {
                each.name: gradient for each, gradient in self.static_optimizer.minimize(self.static_loss)[1]
            }
            self.static_state = _state(model)
        self.executor.run(startup, scope=self.scope)
        self.names = names.UniqueNameGenerator()
        with names.guard(self.names):
            random.seed(seed)
            self.model = make_model()
            self.optimizer = make_optimizer(self.model.parameters())

    def held(self, variable: Tensor) -> DenseTensor:
        return self.scope.var(variable.name).get_tensor()

    def eager_state(self) -> Results:
        return {f"value of {key}": each.numpy() for key, each in _state(self.model).items()}

    def program_state(self) -> Results:
        return {f"value of {key}": np.array(self.held(each)) for key, each in self.static_state.items()}

    def level(self) -> None:
        """Give the Program the eager model's state, so that rounding does not build up."""
        pairs = (
            (_state(self.model), self.static_state),
            (self.optimizer._slots._slots, self.static_optimizer._slots._slots),
        )
        for sources, targets in pairs:
            for key in sources.keys() & targets.keys():
                self.held(targets[key]).set(sources[key].numpy())

    def eager_step(self, batch: Batch) -> Results:
        with names.guard(self.names), using(fuses_at_once=True):
            loss = self.loss(self.model, *map(to_tensor, batch))
            loss.backward()
            gradients = {
                each.name: each.grad for each in self.model.parameters() if each.trainable and each.grad is not None
            }
            self.optimizer.minimize(loss)
        results = {"loss": loss.numpy()} | {f"gradient of {key}": each.numpy() for key, each in gradients.items()}
        for each in self.model.parameters():
            each.clear_gradient(set_to_zero=False)
        return results | self.eager_state()

    def program_step(self, batch: Batch) -> Results:
        feed = {variable.name: array for variable, array in zip(self.inputs, batch, strict=True)}
        values = self.executor.run(self.main, feed, [self.static_loss, *self.gradients.values()], scope=self.scope)
        keys = ["loss", *(f"gradient of {key}" for key in self.gradients)]
        return dict(zip(keys, values, strict=True)) | self.program_state()

    def step(self, batch: Batch, levels: bool, run: Callable[[Any], Any] = lambda step: step()) -> tuple[Any, Any]:
        if levels:
            self.level()
        position = random.stream_position()
        expected = run(lambda: self.eager_step(batch))
        random.restore_stream(position)
        return expected, run(lambda: self.program_step(batch))


def _state(model: Layer) -> dict[str, Tensor]:
    parameters = {each.name: each for each in model.parameters()}
    return parameters | {key: each for key, each in model.state_dict().items() if each.name not in parameters}


def _mismatch(expected: Results, actual: Results, tolerance: float) -> str | None:
    if lacking := sorted(expected.keys() ^ actual.keys()):
        return f"only one mode has a {lacking[0]}"
    norms = {key: np.linalg.norm(value.astype(np.float64)) for key, value in expected.items()}
    floor = _NOISE * max((norm for key, norm in norms.items() if key.startswith("gradient")), default=0)
    noise = set()
    for key, want in expected.items():
        got, (kind, _, owner) = actual[key], key.partition(" of ")
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return (
                f"the {key} is {want.dtype}{list(want.shape)} eagerly, and {got.dtype}{list(got.shape)} in the Program"
            )
        gap = np.linalg.norm(got.astype(np.float64) - want)
        if tolerance and kind == "gradient" and 0 < max(norms[key], gap) < floor:
            noise.add(owner)
        if owner not in noise and not gap <= tolerance * norms[key]:
            return f"the {key} differs by {gap:.3g}, and its norm is {norms[key]:.3g}"
    return None


@contextlib.contextmanager
def _undisturbed(op_by_op: bool) -> Iterator[None]:
    position, earlier = random.stream_position(), flags.get_flags("FLAGS_op_by_op")
    flags.set_flags({"FLAGS_op_by_op": op_by_op})
    try:
        with eagerly():
            yield
    finally:
        flags.set_flags(earlier)
        random.restore_stream(position)


def assert_parity(
    make_model: Callable[[], Layer],
    batches: Sequence[Batch],
    *,
    loss: Callable[..., Tensor] = lambda model, *inputs: model(*inputs).mean(),
    make_optimizer: _OptimizerMaker = lambda parameters: SGD(0.01, parameters),
    declare: Callable[[], Sequence[Tensor]] | None = None,
    op_by_op: bool = False,
    tolerance: float = 1e-4,
    seed: int = 1,
) -> None:
    """Train the model in both modes, a step for each batch of arrays, and raise AssertionError where they part.

    Initial values must be bit-equal. Each step then starts from equal state, and its loss, gradients and new values
    must agree within `tolerance` of their norms; with `op_by_op`, bit for bit all the way. The error names the first
    op that differs, and its line.

    `loss` takes the model and a batch. `make_optimizer` takes the parameters, or None for the Program. `declare` gives
    the Program's inputs, which by default have the first batch's shapes with an open first axis.
    """
    if not batches or isinstance(batches[0], np.ndarray):
        raise ValueError("batches must be a list of batches, each a list of arrays, such as [(images, labels)].")

    def like_first_batch() -> list[Tensor]:
        return [static.data(f"input_{at}", [None, *each.shape[1:]], each.dtype) for at, each in enumerate(batches[0])]

    def build() -> _Twins:
        return _Twins(make_model, make_optimizer, loss, declare or like_first_batch, seed)

    with _undisturbed(op_by_op):
        twins, tolerance = build(), 0 if op_by_op else tolerance
        if how := _mismatch(twins.eager_state(), twins.program_state(), 0):
            raise AssertionError(f"The modes start apart: {how}.")
        for number, batch in enumerate(batches):
            if how := _mismatch(*twins.step(batch, not op_by_op), tolerance):
                twins = build()  # the same steps again, keeping every result of the last
                for earlier in batches[:number]:
                    twins.step(earlier, not op_by_op)
                where = first_parting(*twins.step(batch, not op_by_op, trace), tolerance)
                raise AssertionError(f"The modes part in step {number + 1}: {how}. {where}")
