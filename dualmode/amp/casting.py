"""Choosing the precision of each op as it is called."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

from dualmode.core.context import state, using
from dualmode.core.operands import cast_to, dtype_of
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes
from dualmode.foundation.annotations import NumpyDType, PlaceLike
from dualmode.foundation.sites import warn_at_user_line
from dualmode.ops.registry import OPS, Op

__all__ = ["auto_cast", "get_autocast_dtype", "is_autocast_enabled", "is_bfloat16_supported", "is_float16_supported"]

_CASTABLE = (dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT32)

#: The ops that Paddle's names in a custom list stand for, where the names differ.
_PADDLE_NAMES = {
    paddle_name: tuple(ours.split())
    for theirs, ours in {
        "matmul matmul_v2 mul": "matmul linear",
        "linear_v2 fused_gemm_epilogue": "linear",
        "conv2d conv3d depthwise_conv2d": "conv",
        "conv2d_transpose conv3d_transpose": "conv_transpose",
        "elementwise_add": "add",
        "elementwise_sub": "subtract",
        "elementwise_mul scale": "multiply",
        "elementwise_div": "divide",
        "elementwise_pow": "pow",
        "elementwise_max": "maximum",
        "elementwise_min": "minimum",
        "reduce_sum": "sum",
        "reduce_mean": "mean",
        "reduce_prod": "prod",
        "reduce_max": "amax",
        "reduce_min": "amin",
        "p_norm pnorm frobenius_norm": "vector_norm",
        "sync_batch_norm": "batch_norm",
        "instance_norm": "group_norm",
        "hard_swish": "hardswish",
        "swish": "silu",
        "pool2d pool3d": "max_pool avg_pool adaptive_max_pool adaptive_avg_pool",
        "lookup_table lookup_table_v2": "embedding",
        "cross_entropy softmax_with_cross_entropy c_softmax_with_cross_entropy": "log_softmax negative_pick",
        "bilinear_interp bilinear_interp_v2 nearest_interp nearest_interp_v2 bicubic_interp_v2": "resize",
        "grid_sampler": "grid_sample",
    }.items()
    for paddle_name in theirs.split()
}


def half_dtype(dtype: dtypes.DTypeLike, argument: str) -> NumpyDType:
    if (low := dtypes.numpy_dtype(dtype)) not in (dtypes.FLOAT16, dtypes.BFLOAT16):
        raise ValueError(f"{argument} must be 'float16' or 'bfloat16', not {dtype!r}.")
    return low


def checked_settings(level: str, dtype: dtypes.DTypeLike) -> tuple[str, NumpyDType]:
    if level.upper() not in ("O0", "OD", "O1", "O2"):
        raise ValueError(f"level must be 'O0', 'OD', 'O1' or 'O2', not {level!r}.")
    return level.upper(), half_dtype(dtype.lower() if isinstance(dtype, str) else dtype, "dtype")


def require_disjoint(white: Set[str], black: Set[str]) -> None:
    if both := sorted(white & black):
        raise ValueError(f"{both} are in both custom_white_list and custom_black_list.")


def op_names(listed: Iterable[str] | None) -> frozenset[str]:
    given = [listed] if isinstance(listed, str) else listed or ()
    found = frozenset(ours for name in given for ours in _PADDLE_NAMES.get(name, (name,)))
    if unknown := sorted(found - OPS.keys()):
        warn_at_user_line(f"There are no ops named {unknown}, so listing them has no effect.")
    return found


@dataclasses.dataclass(frozen=True)
class Policy:
    """The precision of each op, under `auto_cast` and in a rewritten Program.

    `state.autocast` holds one. Equal policies cast alike, so one can be part of a cache's key.
    """

    level: str
    dtype: NumpyDType
    lowered: frozenset[str]
    raised: frozenset[str]
    promotes: bool

    def __call__(self, op: Op, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if op.sets_dtype or op.is_view or op.staged or op.reads_shapes_only:
            return inputs
        found = {
            at: dtype_of(each)
            for at, each in enumerate(inputs)
            if isinstance(each, Tensor) and at not in op.writes and dtype_of(each) in _CASTABLE
        }
        target = self._target(op, set(found.values()))
        if target is None:
            return inputs
        return [cast_to(each, target) if at in found else each for at, each in enumerate(inputs)]

    def keeps_wide(self, op: Op) -> bool:
        """Whether the op computes in float32 at every level."""
        return op.name not in self.lowered and (op.name in self.raised or op.precision == "full")

    def _target(self, op: Op, found: set[NumpyDType]) -> NumpyDType | None:
        if self.keeps_wide(op):
            return dtypes.FLOAT32
        if op.name in self.lowered:
            return self.dtype
        if op.precision is not None:
            return self.dtype if op.precision == "low" else None
        if op.differentiable and self.level == "OD":
            return dtypes.FLOAT32
        if op.differentiable and self.level == "O2" and not self.promotes:
            return self.dtype
        return dtypes.FLOAT32 if len(found) > 1 else None


@contextlib.contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Iterable[str] | None = None,
    custom_black_list: Iterable[str] | None = None,
    level: str = "O1",
    dtype: dtypes.DTypeLike = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """Run products and convolutions in `dtype`, and sums, exponentials and losses in float32.

    Other ops follow their inputs, except that level "OD" runs them in float32, and level "O2" without `use_promote`
    in `dtype`. Ops named in the white list run in `dtype`, and those in the black list in float32.
    """
    level, low = checked_settings(level, dtype)
    policy = None
    if enable and level != "O0":
        lowered, raised = op_names(custom_white_list), op_names(custom_black_list)
        require_disjoint(lowered, raised)
        if level != "O2":
            raised |= {"layer_norm", "group_norm"}
        policy = Policy(level, low, lowered, raised, use_promote)
    with using(autocast=policy):
        yield


def is_autocast_enabled(device_type: PlaceLike | None = None) -> bool:
    """Whether this thread is under `auto_cast`."""
    return state.autocast is not None


def amp_state() -> dict[str, Any] | None:
    """The settings of the present `auto_cast`, or None outside one."""
    policy = state.autocast
    if not isinstance(policy, Policy):
        return None
    lists = {"custom_white_list": set(policy.lowered), "custom_black_list": set(policy.raised)}
    return {"enable": True, "level": policy.level, "dtype": policy.dtype.name, "use_promote": policy.promotes, **lists}


def get_autocast_dtype(device_type: PlaceLike | None = None) -> str:
    """The low precision of the present `auto_cast`, or else the default one."""
    return state.autocast.dtype.name if isinstance(state.autocast, Policy) else "float16"


def is_float16_supported(device: PlaceLike | None = None) -> bool:
    """True: XLA computes in float16 on every device."""
    return True


def is_bfloat16_supported(device: PlaceLike | None = None) -> bool:
    """True: XLA computes in bfloat16 on every device."""
    return True
