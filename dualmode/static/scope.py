"""Scopes, which hold the values of a Program's persistable variables between runs."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from dualmode.core.context import Mode, eagerly
from dualmode.core.operands import host_array
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import PlaceLike
from dualmode.static.annotations import FeedValue


class DenseTensor:
    """A value outside any Program, such as one in a Scope. `np.array` reads it.

    Its rows may be sequences laid end to end, and those may be grouped again: its level of detail, or LoD.
    """

    def __init__(self, tensor: Tensor | None = None) -> None:
        self._tensor = tensor
        self._lengths: list[list[int]] = []

    def recursive_sequence_lengths(self) -> list[list[int]]:
        """The lengths of the sequences at each level, outermost first."""
        return [list(level) for level in self._lengths]

    def set_recursive_sequence_lengths(self, recursive_sequence_lengths: Sequence[Sequence[int]]) -> None:
        levels = [[int(length) for length in level] for level in recursive_sequence_lengths]
        if any(length < 0 for level in levels for length in level):
            raise ValueError(f"Sequence lengths cannot be negative, and offsets cannot fall. The lengths are {levels}.")
        if any(sum(outer) != len(inner) for outer, inner in itertools.pairwise(levels)):
            raise ValueError(f"Each level's lengths must add up to the next one's count of sequences, unlike {levels}.")
        self._lengths = levels

    def has_valid_recursive_sequence_lengths(self) -> bool:
        return not self._lengths or self.shape()[:1] == [sum(self._lengths[-1])]

    def lod(self) -> list[list[int]]:
        """The offsets at which the sequences of each level start, and the end of the last."""
        return [[0, *itertools.accumulate(level)] for level in self._lengths]

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        if any(len(level) == 0 or level[0] != 0 for level in lod):
            raise ValueError(f"Offsets start at 0, unlike {lod}. For lengths, use set_recursive_sequence_lengths.")
        self.set_recursive_sequence_lengths([np.diff(level).tolist() for level in lod])

    def set(self, array: FeedValue, place: PlaceLike | None = None) -> None:
        """Replace the value with a copy of `array`."""
        source = Mode.eager.constant(host_array(np.asarray(array)))
        if self._tensor is None:
            self._tensor = source
        else:
            with eagerly():
                Mode.eager.commit([self._tensor], [source])

    def _is_initialized(self) -> bool:
        return self._tensor is not None and self._tensor._is_initialized()

    def _share_data_with(self, source: DenseTensor) -> DenseTensor:
        if self._tensor is None or source._tensor is None:
            self._tensor = source._tensor
        else:
            self._tensor._share_data_with(source._tensor)
        return self

    def _clear(self) -> None:
        if self._tensor is not None:
            self._tensor._clear()

    def shape(self) -> list[int]:
        return [0] if self._tensor is None else list(self._tensor._value.aval.shape)

    def __array__(self, dtype: np.typing.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if self._tensor is None:
            raise ValueError("This variable has no value yet. Run the startup program, or call set().")
        with eagerly():
            return np.array(self._tensor.numpy(), dtype)


def fitted_array(variable: Tensor, value: object) -> np.ndarray:
    """`value` as an array that the variable can hold."""
    with eagerly():
        array, declared = host_array(np.asarray(value)), variable._value.aval
    if array.size == 1 and declared.shape in ((), (1,)):
        array = array.reshape(declared.shape)
    if array.shape != declared.shape or array.dtype != declared.dtype:
        raise ValueError(f"{variable.name} is {declared}, so it cannot hold a {array.dtype}{list(array.shape)}.")
    return array


class ScopeVariable:
    """A named slot of a Scope."""

    def __init__(self) -> None:
        self._contents = DenseTensor()

    def get_tensor(self) -> DenseTensor:
        return self._contents


class Scope:
    """Values by name. A lookup falls back on the parent scope."""

    def __init__(self) -> None:
        self._variables: dict[str, ScopeVariable] = {}
        self._parent: Scope | None = None

    def var(self, name: str) -> ScopeVariable:
        """The variable of this name, made if it is absent."""
        return self._variables.setdefault(name, ScopeVariable())

    def find_var(self, name: str) -> ScopeVariable | None:
        found = self._variables.get(name)
        return self._parent.find_var(name) if found is None and self._parent else found

    def new_scope(self) -> Scope:
        child = Scope()
        child._parent = self
        return child

    def local_var_names(self) -> list[str]:
        return list(self._variables)

    def erase(self, names: list[str]) -> None:
        for name in names:
            self._variables.pop(name, None)

    def _find(self, name: str) -> Tensor | None:
        variable = self.find_var(name)
        return None if variable is None else variable._contents._tensor

    def _require(self, name: str) -> Tensor:
        tensor = self._find(name)
        if tensor is None:
            raise RuntimeError(
                f"{name} has no value in this scope. Run the startup program first, or load the weights."
            )
        return tensor

    def _adopt(self, name: str, tensor: Tensor) -> None:
        self.var(name)._contents._tensor = tensor


class _Current(threading.local):
    scope = Scope()


_current = _Current()


def global_scope() -> Scope:
    """The Scope that Executors use by default.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> main, startup = fluid.Program(), fluid.Program()
        >>> with fluid.program_guard(main, startup):
        ...     rate = fluid.layers.create_global_var([1], 0.5, "float32", persistable=True)
        >>> _ = fluid.Executor().run(startup)
        >>> import numpy as np
        >>> np.array(fluid.global_scope().find_var(rate.name).get_tensor()).tolist()
        [0.5]
        >>> paddle.disable_static()
    """
    return _current.scope


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make `scope` the global scope inside the block.

    Args:
        scope: Where the block's runs keep their parameters and other state.

    Examples:
        >>> from dualmode import fluid
        >>> with fluid.scope_guard(scope := fluid.Scope()):
        ...     fluid.global_scope().var("kept_apart").get_tensor().set([1, 2])
        >>> scope.find_var("kept_apart").get_tensor().shape(), fluid.global_scope().find_var("kept_apart")
        ([2], None)
    """
    earlier, _current.scope = _current.scope, scope
    try:
        yield
    finally:
        _current.scope = earlier
