"""The Frame behind a hand-built Program: named variables, feeds, and state that lives in a Scope."""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

from dualmode.core.backward import propagate
from dualmode.core.context import Mode, eagerly, state, using
from dualmode.core.dispatch import random_state
from dualmode.core.frame import Capture, Frame
from dualmode.core.tape import Edge
from dualmode.core.tensor import Parameter, Tensor, snapshot, wrap
from dualmode.foundation import names
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.errors import CaptureError
from dualmode.ir.graph import Aval, Node, Var
from dualmode.ir.recomputation import mark_between
from dualmode.static.annotations import FeedValue
from dualmode.static.scope import Scope, global_scope

if TYPE_CHECKING:
    from dualmode.static.plan import Plan

GRADIENT_SUFFIX = "@GRAD"

_recorders: weakref.WeakSet[Recorder] = weakref.WeakSet()


class StateVar(Var):
    """The value of a persistable variable's handle. It stands for whatever the Scope holds under its name."""

    __slots__ = ()


@dataclasses.dataclass(eq=False)
class Update:
    """One optimizer's step in a Program. In `fetch_list`, it selects the optimizers that run."""

    #: For each new value of a parameter or slot, the one before it.
    replaced: dict[Var, Var]


class Recorder(Frame):
    shows_minus_one = True
    reads_stop_gradient_late = True

    def __init__(self) -> None:
        super().__init__(Mode.eager)
        self.variables: dict[str, Tensor] = {}
        self.feeds: dict[str, Var] = {}
        self.live_inputs: dict[Var, Callable[[], np.ndarray]] = {}
        #: The recorders that this one is a copy of. Their handles mean the variables of the same name here.
        self.originals: list[Recorder] = []
        #: Where initializers go. Set whenever the Program becomes the default one.
        self.startup: Recorder | None = None
        #: For each value committed to state, the value that it replaced.
        self.replaced: dict[Var, Var] = {}
        self.plans: BoundedCache[Hashable, Plan] = BoundedCache(32)
        self.edits = 0
        self.updates: list[Update] = []
        #: Each gives a run some of its feeds, or none while it is not started.
        self.readers: list[Callable[[], Mapping[str, FeedValue]]] = []
        #: Into how many parts a training run divides its batch, and whether the loss is their sum and not their mean.
        self.micro_batches = 1, False
        self.random_seed, self.holds_initializers = 0, False
        _recorders.add(self)

    @property
    def version(self) -> tuple[int, int]:
        return len(self.nodes), self.edits

    def add_feed(self, name: str, aval: Aval, is_hint: bool = False) -> Tensor:
        if name in self.feeds:  # Paddle lets two parts of a model declare the same input
            known = self.feeds[name].aval
            if repr(known) == repr(aval):
                return self.variables[name]
            raise ValueError(f"This Program has an input {name!r} already, declared as {known}. Choose another name.")
        tensor = self.new_input(aval, name)
        tensor.stop_gradient, tensor._name, tensor._value.is_hint = True, name, is_hint
        self.feeds[name], self.variables[name] = tensor._value, tensor
        return tensor

    # Handles

    def twin(self, tensor: Tensor) -> Tensor:
        if self.originals and any(tensor._value in original.defined for original in self.originals):
            return self.variables.get(tensor.name, tensor)
        return tensor

    def sees(self, tensor: Tensor) -> bool:
        return isinstance(tensor._value, StateVar) or super().sees(self.twin(tensor))

    def peek(self, tensor: Tensor) -> Tensor:
        return super().peek(self.twin(tensor))

    def current(self, tensor: Tensor) -> Tensor:
        return super().current(self.twin(tensor))

    def capture_key(self, tensor: Tensor) -> Hashable:
        return tensor._value.name if isinstance(tensor._value, StateVar) else id(tensor)

    def capture(self, tensor: Tensor) -> Capture:
        if tensor.persistable and tensor is not random_state:
            self.variables.setdefault(tensor.name, tensor)
        capture = super().capture(tensor)
        capture.local._edge = tensor._edge if tensor.is_leaf else None
        return capture

    def rebind(self, handle: Tensor, source: Tensor, tracked: bool) -> None:
        self.edits += 1
        super().rebind(handle, source, tracked and not isinstance(handle, Parameter))

    def keeps_gradient_path(self, target: Tensor) -> bool:
        return False  # a Program's gradients come from its tape, where the edge stays as it was

    def commit(self, handles: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
        self.edits += 1
        before = [self.current(handle)._value for handle in handles]
        super().commit(handles, sources)
        for handle, old in zip(handles, before, strict=True):
            self.replaced[self.current(handle)._value] = old

    def commit_update(self, handles: Sequence[Tensor], sources: Sequence[Tensor]) -> list[Any]:
        self.commit(handles, sources)
        news = [self.current(handle)._value for handle in handles]
        self.updates.append(Update({new: self.replaced[new] for new in news}))
        return self.updates[-1:]

    # Recording

    def edge_of(self, tensor: Tensor) -> Edge | None:
        # A cut edge stays on the tape, since `stop_gradient` may be set back before the gradient is taken.
        return tensor._edge if state.grad_enabled else None

    def must_stop(self, tensor: Tensor) -> bool:
        edge = self.edge_of(tensor)
        return edge is None or (edge.is_cut and edge.record is not None)

    def name_op(self, key: str) -> str:
        # Counted apart from the layers, whose numbers name the parameters.
        while True:
            stem = names.generate(f"{key}@").replace("@", "")
            if f"{stem}.tmp_0" not in self.variables:
                return stem

    def note_result(self, tensor: Tensor) -> None:
        self.variables[tensor.name] = tensor

    def read(self, tensor: Tensor) -> np.ndarray:
        return super().read(tensor) if isinstance(tensor._value, Var) else Mode.eager.read(tensor)

    def read_unknown(self, tensor: Tensor, nodes: Sequence[Node]) -> np.ndarray:
        raise CaptureError(
            f"{tensor._value.name} is a variable of a Program and has no value until the Program runs. "
            "Fetch it with Executor.run; to branch on it, use static.nn.cond."
        )

    # State

    def declare(self, handle: Tensor, aval: Aval) -> Tensor:
        earlier = self.variables.get(handle.name)
        if earlier is not None and isinstance(earlier._value, StateVar):
            if earlier._value.aval is not aval:
                raise ValueError(
                    f"{handle.name!r} is declared as {earlier._value.aval} and again as {aval}. "
                    "Variables of one name are one variable, so give these different names."
                )
            return earlier
        handle._value, handle.persistable = StateVar(aval, handle.name), True
        self.variables[handle.name] = handle
        return handle

    def assign_attribute(self, old: Any, new: Tensor) -> bool:
        if not isinstance(old, Tensor) or self.owns(old) or not self.sees(old):
            return False
        if self.peek(old)._value.aval is not self.peek(new)._value.aval:
            return False
        self.rebind(old, new, tracked=not old.persistable)
        return True

    def stored(self, tensor: Tensor, scope: Scope | None = None) -> Tensor:
        if not isinstance(tensor._value, StateVar) or self.startup is None:  # initializers write to the Program
            return tensor
        return (scope or global_scope())._require(tensor.name)

    def as_state(self, tensor: Tensor) -> Tensor:
        if not self.owns(tensor):
            return tensor
        try:
            contents = self.read(tensor)
        except CaptureError:
            return tensor
        handle = wrap(None)
        handle._name = names.generate("buffer")
        handle = self.declare(handle, tensor._value.aval)
        with self.setup():
            assert self.startup is not None
            self.startup.rebind(handle, self.startup.constant(contents), tracked=False)
        return handle

    def setup(self) -> AbstractContextManager[object]:
        (self.startup or self).holds_initializers = True
        return using(mode=self.startup or self, grad_enabled=False)

    @contextlib.contextmanager
    def building(self, variable: Tensor, startup_program: Any = None) -> Iterator[None]:
        recorder = self if self.sees(variable) else owner_of(variable) or self
        earlier = recorder.startup
        recorder.startup = earlier if startup_program is None else startup_program._recorder
        try:
            with using(mode=recorder):
                yield
        finally:
            recorder.startup = earlier

    def immediate(self) -> AbstractContextManager[object]:
        return eagerly()

    def live(self, fetch: Callable[[], np.ndarray]) -> Tensor:
        example = fetch()
        tensor = wrap(self.new_input(Aval(example.shape, example.dtype), names.generate("learning_rate"))._value)
        self.flowing.discard(tensor._value)
        self.live_inputs[tensor._value] = fetch
        self.note_result(tensor)
        return tensor

    # Gradients

    def require_training(self, action: str) -> None:
        raise CaptureError(f"{action} is for eager mode. In a Program, use Optimizer.minimize or append_backward.")

    def lookup(self, variable: Tensor | str) -> Tensor:
        if not isinstance(variable, str):
            return variable
        if variable in self.variables:
            return self.variables[variable]
        for tensor in self.variables.values():
            if tensor._name == variable:  # renamed by the user
                return tensor
        raise ValueError(f"This Program has no variable named {variable!r}.")

    def gradients(
        self,
        outputs: Sequence[Tensor],
        seeds: Sequence[Tensor | None],
        inputs: Sequence[Tensor] | None,
        excluded: Iterable[Tensor | str] | None,
    ) -> dict[Edge, Tensor]:
        """Append gradient ops, and give each gradient the name of its variable with `@GRAD` after it."""
        blocked = {edge for each in excluded or () if (edge := self.current(self.lookup(each))._edge)}
        targets = None if inputs is None else {edge for each in inputs if (edge := self.current(each)._edge)}
        variables = list(self.variables.items())
        with using(mode=self):
            # Gradients of chosen inputs may be differentiated again; those of parameters go to an optimizer.
            found = propagate(
                outputs,
                seeds,
                targets=targets,
                blocked=blocked,
                create_graph=inputs is not None,
                retain_graph=True,
                keep_all=True,
            )
            named: dict[Edge, Tensor] = {}
            for name, variable in variables:
                edge = self.peek(variable)._edge
                if edge in found:
                    gradient = found[edge] if type(found[edge]) is not Tensor else snapshot(found[edge])
                    gradient._name = name + GRADIENT_SUFFIX
                    self.current(gradient)  # a sparse gradient gets its dense form now, in case it is fetched
                    self.variables[gradient.name] = gradient
                    named.setdefault(edge, gradient)
        return found | named

    def recompute_between(self, checkpoints: Sequence[Tensor | str]) -> None:
        self.edits += 1
        mark_between(self.nodes, {self.current(self.lookup(each))._value for each in checkpoints})

    def parameter_gradients(
        self, loss: Any, parameters: Iterable[Tensor | str] | None, excluded: Iterable[Tensor | str] | None
    ) -> list[tuple[Tensor, Tensor]]:
        found = self.gradients([loss], [None], None, excluded)
        if parameters is None:
            parameters = [each for each in self.variables.values() if isinstance(each, Parameter)]
        pairs = [(each, self.peek(each)._edge) for each in map(self.lookup, parameters)]
        return [(parameter, found[edge]) for parameter, edge in pairs if edge in found]


def owner_of(variable: Tensor) -> Recorder | None:
    return next((each for each in _recorders if each.owns(variable)), None)
