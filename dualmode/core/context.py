"""What each thread is doing: which mode it is in, and whether it records gradients."""

from __future__ import annotations

import abc
import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.sites import Site
from dualmode.ir.graph import Attrs, Aval, Role, Var
from dualmode.ops.registry import Op

if TYPE_CHECKING:
    from dualmode.core.tape import Edge
    from dualmode.core.tensor import Tensor
    from dualmode.core.value import EagerValue
    from dualmode.foundation.targets import Target


class Mode(abc.ABC):
    """Everything that differs between running ops and recording them. The API above never asks which it is."""

    #: The one eager mode, which installs itself here.
    eager: ClassVar[Mode]
    #: Whether `stop_gradient` is read when the gradient is taken, as in a Program, and not when an op is called.
    reads_stop_gradient_late = False

    @abc.abstractmethod
    def apply(self, op: Op, inputs: Sequence[Tensor], attrs: dict[str, object]) -> list[Tensor]:
        """All of an op's outputs. Attributes may hold tensors and symbolic numbers."""

    @abc.abstractmethod
    def constant(self, array: np.ndarray) -> Tensor:
        """A tensor that takes ownership of `array`."""

    @abc.abstractmethod
    def current(self, tensor: Tensor) -> Tensor:
        """The handle that holds this tensor's present value here."""

    def peek(self, tensor: Tensor) -> Tensor:
        """Like `current`, for looking only: nothing is captured or derived."""
        return tensor

    @abc.abstractmethod
    def sees(self, tensor: Tensor) -> bool:
        """False for a tensor left over from another capture."""

    @abc.abstractmethod
    def shape_of(self, tensor: Tensor) -> list[Any]: ...

    @abc.abstractmethod
    def rank_of(self, tensor: Tensor) -> int: ...

    @abc.abstractmethod
    def inherit_reliance(self, tensor: Tensor, var: Var, site: Site | None) -> None:
        """`tensor` takes the place of `var` in a replay, so it must have the shape that Python read from `var`."""

    @abc.abstractmethod
    def read(self, tensor: Tensor) -> np.ndarray:
        """The contents, which the caller must not write to."""

    @abc.abstractmethod
    def rebind(self, handle: Tensor, source: Tensor, tracked: bool) -> None:
        """Give `handle` the value of `source`, and its history too if `tracked`."""

    @abc.abstractmethod
    def commit(self, handles: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
        """Update state: all of it, or none if the work fails."""

    @abc.abstractmethod
    def declare(self, handle: Tensor, aval: Aval) -> Tensor:
        """Make a named handle persistent state, to be filled under `setup`. May return an earlier one of that name."""

    @abc.abstractmethod
    def setup(self) -> AbstractContextManager[object]:
        """A context whose ops run once, before the model does: now, or in the startup program."""

    @abc.abstractmethod
    def live(self, fetch: Callable[[], np.ndarray]) -> Tensor:
        """A tensor that holds what `fetch` gives on each run, such as a learning rate."""

    @abc.abstractmethod
    def parameter_gradients(
        self, loss: Tensor | None, parameters: Sequence[Tensor] | None, excluded: Any
    ) -> list[tuple[Tensor, Tensor]]:
        """The (parameter, gradient) pairs on which `Optimizer.minimize` works."""

    def leaf_gradients(
        self, seeds: Mapping[Edge, Tensor], retain_graph: bool, walk: Callable[[], dict[Edge, Tensor]]
    ) -> dict[Edge, Tensor]:
        """What `walk` gives: the gradients of every leaf below the seeds, before the leaves' own hooks."""
        return walk()

    def recomputing(self) -> AbstractContextManager[object]:
        """A context whose results are computed again for the backward pass, and not kept for it."""
        return using(stretch=state.stretch or object())

    def commit_update(self, handles: Sequence[Tensor], sources: Sequence[Tensor]) -> list[Any]:
        """Commit an optimizer's step, and return what stands for it among a Program's fetches."""
        self.commit(handles, sources)
        return []

    def new_list(self, dtype: NumpyDType) -> Any:
        """An empty tensor array."""
        return []

    def stored(self, tensor: Tensor, scope: Any = None) -> Tensor:
        """The handle that holds a variable's value between runs."""
        return tensor

    def as_state(self, tensor: Tensor) -> Tensor:
        """The handle under which a layer keeps `tensor` as a buffer."""
        return tensor

    def assign_attribute(self, old: object, new: Tensor) -> bool:
        """Record a layer attribute's new tensor as a write to its old one, if that is how it takes effect here."""
        return False

    def building(self, variable: Tensor, startup_program: Any = None) -> AbstractContextManager[object]:
        """A context that records into the Program of `variable`, even outside its `program_guard`."""
        return contextlib.nullcontext()

    def immediate(self) -> AbstractContextManager[object]:
        """A context for calls such as `seed` that a hand-built Program does not record."""
        return contextlib.nullcontext()

    def apart(self) -> AbstractContextManager[object]:
        """A context for ops that run only once, and so should not make the first step differ from the later ones."""
        return contextlib.nullcontext()

    def require_training(self, action: str) -> None:  # noqa: B027
        """Raise if `action`, which changes gradients or an optimizer, cannot be done here."""

    def flush(self, is_program: bool = False, waits: bool = True) -> None:  # noqa: B027
        """Run this thread's deferred ops, if the mode defers any. Unless it `waits`, a fault may be raised later."""


class ThreadState(threading.local):
    mode: Mode
    grad_enabled = True
    #: Casts an op's inputs while `auto_cast` is on.
    autocast: Callable[[Op, Sequence[Tensor]], Sequence[Tensor]] | None = None
    role = Role.FORWARD
    #: During a replay, the line that first made the op.
    site: Site | None = None
    #: And the layer that made it.
    layer_path = ""
    #: Where ops run, whatever their inputs say.
    target: Target | None = None
    #: The innermost layer whose `forward` is running.
    layer: Any = None
    #: While `to_static` captures: gives the converted form of a function, such as a layer's `forward`.
    convert: Callable[[Any], Any] | None = None
    #: A capture that fails now is replaced by an eager call, so it need not settle for an error at run time.
    may_run_eagerly = False
    #: An open axis that `squeeze` names is taken to have size 1, and the graph checks that it has.
    squeezes_open_axes = False
    #: Compile each sequence of eager ops whole the first time, as a warm loop would have it.
    fuses_at_once = False
    #: False runs what `to_static` has made as the plain eager code that it was.
    converts = True
    #: Sees each eager op, with its attributes, input values and results. While it is set, graphs run op by op.
    observer: Callable[[Op, Attrs, Sequence[EagerValue], Sequence[Tensor]], None] | None = None
    #: Gives what the tape holds in place of values. For an op's inputs, it also gets `(op, attrs, edges, results)`.
    pack: Callable[..., Any] | None = None
    #: While ops are recorded for recomputation, what marks them as one stretch.
    stretch: object = None
    #: As in Paddle 1.8, a backward pass leaves a gradient on every tensor that it passes.
    keeps_all_gradients = False
    #: Weak references to the parameters that the latest backward pass reached.
    reached: Sequence[weakref.ref[Tensor]] = ()


state = ThreadState()


@contextlib.contextmanager
def using(**settings: object) -> Iterator[None]:
    """Change fields of this thread's state for a block."""
    fields, before = vars(state), {name: getattr(state, name) for name in settings}
    try:
        fields.update(settings)
        yield
    finally:
        fields.update(before)  # one call into C, which Ctrl-C cannot cut in two


def eagerly() -> AbstractContextManager[None]:
    return using(mode=Mode.eager)
