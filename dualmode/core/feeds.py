"""Checking what is fed to a graph against what it declares."""

from __future__ import annotations

import numpy as np

from dualmode.core.context import Mode, state
from dualmode.core.operands import cast_to, host_array
from dualmode.core.tensor import Tensor
from dualmode.foundation import sizes
from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.errors import SpecError
from dualmode.ir.graph import Aval, Var


def checked_input(value: object, name: str, declared: Var) -> Tensor:
    """`value` as a tensor that fits the input `declared`. Lists and numbers take the declared dtype."""
    if not isinstance(value, Tensor):
        value = state.mode.constant(_as_array(value, name, declared))
    if value._value.aval is not declared.aval and not declared.is_hint:
        require_fit(value._value.aval, name, declared)
    return cast_to(value, declared.aval.dtype)


def checked_array(value: object, name: str, declared: Var) -> np.ndarray:
    """Like `checked_input`, as an array that may be `value` itself."""
    if isinstance(value, Tensor):
        value = Mode.eager.read(value)
    elif type(value) is not np.ndarray or value.dtype != declared.aval.dtype:
        value = _as_array(value, name, declared)
    if declared.is_hint and np.can_cast(value.dtype, declared.aval.dtype, "same_kind"):
        return value.astype(declared.aval.dtype, copy=False)
    require_fit(value, name, declared)
    return value


def _as_array(value: object, name: str, declared: Var) -> np.ndarray:
    try:
        return host_array(value, None if hasattr(value, "dtype") else _lossless_dtype(value, declared.aval.dtype))
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(
            f"Input {name!r} must be a tensor, an array or a rectangular list of numbers, "
            f"unlike this {type(value).__name__}."
        ) from error


def require_fit(given: Aval | np.ndarray, name: str, declared: Var) -> None:
    wanted = declared.aval

    def shapes() -> str:
        return f"Its shape is {sizes.describe(given.shape)}, and the declared one is {sizes.describe(wanted.shape)}."

    if given.dtype != wanted.dtype:
        raise SpecError(f"Input {name!r} must be {wanted.dtype}, but it is {given.dtype}. Convert it with astype.")
    if given.ndim != wanted.ndim:
        raise SpecError(f"Input {name!r} must have {wanted.ndim} axes, but it has {given.ndim}. {shapes()}")
    for axis, (size, want) in enumerate(zip(given.shape, wanted.shape, strict=True)):
        if type(want) is int and type(size) is int and size != want:
            raise SpecError(
                f"Input {name!r} must have size {want} on axis {axis}, but it has {size}. {shapes()} "
                "Declare an axis as None to let it vary."
            )


def _lossless_dtype(value: object, wanted: NumpyDType) -> NumpyDType | None:
    """The declared dtype, unless that would cut fractions off; the mismatch is then reported."""
    return None if host_array(value).dtype.kind == "f" and wanted.kind in "iub" else wanted
