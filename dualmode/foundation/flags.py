"""Process-wide switches, set by `set_flags` or by an environment variable of the same name."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_DEFAULTS: dict[str, bool | str] = {
    "FLAGS_engine": "auto",
    "FLAGS_op_by_op": False,
    "FLAGS_check_nan_inf": False,
    "FLAGS_compile_cache": True,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_keep_freed_memory": True,
    "FLAGS_matmul_precision": "float32",
    "FLAGS_save_both_formats": False,
}
_CHOICES = {
    "FLAGS_engine": ("auto", "numpy", "xla"),
    "FLAGS_matmul_precision": ("float32", "tensorfloat32", "bfloat16"),
}

#: Paddle's switches for its own kernels and allocator. Programs set them, so they are kept, but nothing reads them.
_paddle_only: dict[str, object] = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_call_stack_level": 1,
    "FLAGS_conv_workspace_size_limit": 512,
    "FLAGS_cudnn_batchnorm_spatial_persistent": False,
    "FLAGS_cudnn_exhaustive_search": False,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_embedding_deterministic": 0,
    "FLAGS_fraction_of_gpu_memory_to_use": 0.92,
    "FLAGS_gemm_use_half_precision_compute_type": False,
    "FLAGS_max_inplace_grad_add": 0,
    "FLAGS_sort_sum_gradient": False,
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_stride_kernel": True,
}


def _parse(name: str, value: object) -> Any:
    kind = type(_DEFAULTS[name])
    if kind is bool and isinstance(value, str):
        return value.strip().lower() not in ("", "0", "false", "off", "no")
    if name in _CHOICES:
        *others, last = _CHOICES[name]
        if (chosen := str(value).strip().lower()) not in _CHOICES[name]:
            raise ValueError(f"{name} must be {', '.join(map(repr, others))} or {last!r}, not {value!r}.")
        return chosen
    return kind(value)


values = {name: _parse(name, os.environ.get(name, default)) for name, default in _DEFAULTS.items()}
#: What must happen when a flag is about to get another value, which is passed.
before_change: dict[str, Callable[[Any], None]] = {}


def _require_known(names: Iterable[str]) -> None:
    for name in names:
        if name not in values and name not in _paddle_only:
            raise ValueError(f"dualmode has no flag {name!r}. Its flags are: {', '.join(sorted(values))}.")


def set_flags(flags: Mapping[str, object]) -> None:
    """Set flags from a dict of name to value."""
    _require_known(flags)
    parsed = {name: _parse(name, value) for name, value in flags.items() if name in values}
    for name in parsed.keys() & before_change.keys():
        if parsed[name] != values[name]:
            before_change[name](parsed[name])
    values.update(parsed)
    _paddle_only.update({name: value for name, value in flags.items() if name in _paddle_only})


def get_flags(flags: str | Iterable[str]) -> dict[str, Any]:
    """The values of one flag or several, by name."""
    names = [flags] if isinstance(flags, str) else list(flags)
    _require_known(names)
    return {name: (values | _paddle_only)[name] for name in names}
