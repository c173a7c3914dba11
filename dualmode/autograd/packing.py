"""Letting the user hold what the tape keeps for the backward pass."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from dualmode.core.context import Mode, using
from dualmode.core.operands import cast_to
from dualmode.core.tensor import Tensor, wrap
from dualmode.core.value import Value
from dualmode.ir.graph import Literal

__all__ = ["saved_tensors_hooks"]

_Kept = TypeVar("_Kept")


class _Packed(Sequence[Any]):
    """Values that are unpacked each time they are read. Python's numbers stay as they are."""

    def __init__(
        self, pack: Callable[[Tensor], _Kept], unpack: Callable[[_Kept], Tensor], values: Sequence[Value | Literal]
    ) -> None:
        self._unpack = unpack
        with using(pack=None, grad_enabled=False, autocast=None):
            self._items = [(None, x) if isinstance(x, Literal) else (x.aval, pack(wrap(x))) for x in values]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        aval, item = self._items[index]
        if aval is None:
            return item
        with using(mode=Mode.eager, pack=None, grad_enabled=False, autocast=None):
            tensor = self._unpack(item)
            if not isinstance(tensor, Tensor) or tuple(tensor.shape) != aval.shape:
                found = f"shape {tensor.shape}" if isinstance(tensor, Tensor) else f"a {type(tensor).__name__}"
                raise ValueError(f"unpack_hook must return a Tensor of shape {list(aval.shape)}, not {found}.")
            return Mode.eager.current(cast_to(tensor, aval.dtype))._value


@contextlib.contextmanager
def saved_tensors_hooks(pack_hook: Callable[[Tensor], _Kept], unpack_hook: Callable[[_Kept], Tensor]) -> Iterator[None]:
    """In eager code, keep `pack_hook(tensor)` for the backward pass, which gets the tensor from `unpack_hook`."""
    if not (callable(pack_hook) and callable(unpack_hook)):
        raise TypeError("saved_tensors_hooks takes two functions: one that packs a tensor, and one that unpacks it.")
    with using(pack=lambda values, call=None: _Packed(pack_hook, unpack_hook, values)):
        yield
