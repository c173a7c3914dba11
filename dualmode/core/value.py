"""The immutable contents of an eager tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, final

import numpy as np

from dualmode.foundation.annotations import AnyArray
from dualmode.foundation.dtypes import numpy_dtype
from dualmode.ir.graph import Atom, Aval, Literal

if TYPE_CHECKING:
    from dualmode.foundation.targets import Target


class Pending(Protocol):
    def flush(self) -> None: ...


@final
class Value:
    """An array, the promise of one from a batch of deferred ops, or the fault that took its place."""

    # Defaults, since one of these is made for every op.
    array: Any = None
    batch: Pending | None = None
    slot = 0
    fault: Exception | None = None
    #: Something else holds the array too, so its buffer may never be donated.
    is_shared = False
    #: How many batches have read it while it was a NumPy array.
    host_reads = 0
    #: It was made by the host, and not by a batch.
    is_given = False
    #: Where it is, or for a host array will go. None is JAX's default device.
    target: Target | None = None

    def __init__(self, aval: Aval, array: AnyArray | None = None) -> None:
        self.aval, self.array, self.is_given = aval, array, True

    @classmethod
    def of(cls, array: np.ndarray) -> Value:
        """Takes ownership of `array`."""
        return cls(Aval(array.shape, numpy_dtype(array.dtype)), array)

    def resolved(self) -> Any:
        """The NumPy or JAX array, computed now if need be."""
        batch = self.batch
        if batch is not None:
            batch.flush()
        if self.fault is not None:
            raise self.fault.with_traceback(None)
        return self.array


#: What a tensor holds in eager mode.
EagerValue = Value | Literal
#: And in any mode.
Contents = Value | Atom
