"""Finding NaNs and infinities, and seeing in which precision each op runs."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from dualmode.core.context import state
from dualmode.core.tensor import Tensor
from dualmode.core.value import Value
from dualmode.foundation import nests
from dualmode.foundation.flags import set_flags
from dualmode.ir.graph import Attrs, Literal
from dualmode.ops.registry import Op
from dualmode.tensor import to_tensor

__all__ = [
    "DebugMode",
    "TensorCheckerConfig",
    "check_layer_numerics",
    "check_numerics",
    "collect_operator_stats",
    "disable_operator_stats_collection",
    "disable_tensor_checker",
    "enable_operator_stats_collection",
    "enable_tensor_checker",
]

_Result = TypeVar("_Result")


class DebugMode(enum.Enum):
    """What a check does: raise at a NaN or an infinity, print it, print what float16 cannot hold, or print all."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


def check_numerics(
    tensor: Tensor, op_type: str, var_name: str, debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT
) -> tuple[Tensor, Tensor]:
    """The counts of NaNs, infinities and zeros, and the greatest, least and mean value."""
    values = tensor.astype("float64").numpy()
    nans, infinities, zeros = (int(found.sum()) for found in (np.isnan(values), np.isinf(values), values == 0))
    summary = [float(reduce(values)) if values.size else 0.0 for reduce in (np.max, np.min, np.mean)]
    report = f"{var_name} of {op_type} has {nans} NaNs and {infinities} infinities. Its max, min and mean: {summary}."
    if nans + infinities and debug_mode is DebugMode.CHECK_NAN_INF_AND_ABORT:
        raise FloatingPointError(report)
    overflows = debug_mode is DebugMode.CHECK_ALL_FOR_OVERFLOW and (abs(values) > np.finfo(np.float16).max).any()
    if nans + infinities or overflows or debug_mode is DebugMode.CHECK_ALL:
        print(report)
    return to_tensor([nans, infinities, zeros]), to_tensor(summary, "float32")


def check_layer_numerics(func: Callable[..., _Result]) -> Callable[..., _Result]:
    """Decorate a layer's `forward`, to raise if a tensor that it takes or gives has a NaN or an infinity."""

    def check(layer: object, values: object, role: str) -> None:
        for each in nests.leaves(values):
            if isinstance(each, Tensor) and each.is_floating_point():
                check_numerics(each, type(layer).__name__, role)

    @functools.wraps(func)
    def checked(self: object, *args: object, **kwargs: object) -> _Result:
        check(self, (args, kwargs), "An input")
        check(self, result := func(self, *args, **kwargs), "A result")
        return result

    return checked


class TensorCheckerConfig:
    """The settings of `enable_tensor_checker`. Each call of that is a step, and `debug_step` is a range of them."""

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        if output_dir or checked_op_list or skipped_op_list or debug_mode.value > DebugMode.CHECK_NAN_INF.value:
            raise NotImplementedError(
                "The checker looks at every op, for NaNs and infinities only, and writes no file. Leave out output_dir "
                "and the lists of ops, and use CHECK_NAN_INF or CHECK_NAN_INF_AND_ABORT."
            )
        self.enable, self.debug_mode, self.debug_step, self.current_step_id = enable, debug_mode, debug_step, 0


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Turn on `FLAGS_check_nan_inf`. With CHECK_NAN_INF, what it finds is printed and the program goes on."""
    config = checker_config
    config.current_step_id += 1
    is_on = config.enable and (config.debug_step is None or config.current_step_id in range(*config.debug_step))
    disable_tensor_checker()  # an earlier call may have made it only print
    set_flags({"FLAGS_check_nan_inf": is_on})
    if is_on and config.debug_mode is DebugMode.CHECK_NAN_INF:
        state.observer = functools.partial(_printing_faults, state.observer)


def _printing_faults(check: Any, *call: object) -> None:
    try:
        check(*call)
    except FloatingPointError as fault:
        print(fault)


def disable_tensor_checker() -> None:
    """Turn off `FLAGS_check_nan_inf`."""
    set_flags({"FLAGS_check_nan_inf": False})


class _OpCounter:
    def __init__(self) -> None:
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        self.earlier = state.observer

    def __call__(self, op: Op, attrs: Attrs, inputs: Sequence[Value | Literal], outputs: Sequence[Tensor]) -> None:
        name = f"{dict(attrs)['op']}_grad" if op.is_gradient else op.name
        self.counts[name, outputs[0]._value.aval.dtype.name if outputs else "none"] += 1
        if self.earlier is not None:
            self.earlier(op, attrs, inputs, outputs)


def enable_operator_stats_collection() -> None:
    """Start counting this thread's eager ops, by the dtype of their result."""
    state.observer = _OpCounter()


def disable_operator_stats_collection() -> None:
    """Stop counting, and print the counts."""
    if isinstance(counter := state.observer, _OpCounter):
        state.observer = counter.earlier
        print(f"{'Op':<32}{'Result':<12}Calls")
        for (name, dtype), count in sorted(counter.counts.items()):
            print(f"{name:<32}{dtype:<12}{count}")


@contextlib.contextmanager
def collect_operator_stats() -> Iterator[None]:
    """Count the ops of the block, and print the counts at its end."""
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()
