"""Views and their gradients on NumPy, with no trace. Their attributes are sizes, so most calls would need their own."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from dualmode.ir.graph import Attrs, Aval
from dualmode.ir.lowering import KERNEL_ERRORS
from dualmode.ops.registry import OPS, Op
from dualmode.runtime.interpreter.primitives import NoNumpyForm
from dualmode.runtime.traces import Traced

_SECONDS, _SECONDS_A_BYTE = 1e-6, 3e-11
_BYTE = np.zeros(1, np.uint8)


def as_view(op: Op, inputs: Sequence[Aval], attrs: Attrs) -> Traced | None:
    """None if the op is not such a view, or if it fails, which its trace will explain."""
    given = dict(attrs)
    forward, given = (OPS[given["op"]], dict(given["attrs"])) if op.is_gradient else (op, given)
    if not forward.is_view or forward.on_sizes is None or forward.check is not None:
        return None
    source, *starts = inputs[: len(inputs) - op.is_gradient]
    view = functools.partial(forward.on_sizes, **given)
    try:
        blank = np.ndarray(source.shape, np.uint8, _BYTE, 0, (0,) * source.ndim)
        result = Aval(view(blank, *[np.zeros(each.shape, each.dtype) for each in starts]).shape, source.dtype)
    except KERNEL_ERRORS:
        return None
    if op.is_gradient and inputs[-1] is not result:
        return None
    if forward.only_reshapes:
        result = source if op.is_gradient else result
        return Traced((result,), functools.partial(_reshaped, result.shape), False, _SECONDS, 1)

    def viewed(*arrays: np.ndarray) -> tuple[np.ndarray]:
        found = np.asarray(view(*arrays))
        if found.shape != result.shape:
            raise NoNumpyForm("a window that XLA moves back into range")
        return (found,)

    def placed(x: np.ndarray, *others: np.ndarray) -> tuple[np.ndarray]:
        gradient = np.zeros(x.shape, x.dtype)
        viewed(gradient, *others[:-1])[0][...] = others[-1]
        return (gradient,)

    if not op.is_gradient:
        return Traced((result,), viewed, False, _SECONDS, 1)
    # A single element comes back as a copy.
    return Traced((source,), placed, False, _SECONDS + source.nbytes * _SECONDS_A_BYTE, 1) if result.shape else None


def _reshaped(shape: tuple[int, ...], *arrays: np.ndarray) -> tuple[np.ndarray]:
    return (arrays[-1].reshape(shape),)
