"""The argument checks that layers written outside Paddle borrow from it."""

from __future__ import annotations

from collections.abc import Collection
from types import UnionType

from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike, dtype_name

__all__ = ["check_dtype", "check_type", "check_variable_and_dtype", "convert_dtype"]


def convert_dtype(dtype: DTypeLike) -> str:
    """The NumPy name of a dtype. For bfloat16 that is "uint16"."""
    return dtype_name(dtype).replace("bfloat16", "uint16")


def check_type(
    input: object,
    input_name: str,
    expected_type: type | UnionType | tuple[type, ...],
    op_name: str,
    extra_message: str = "",
) -> None:
    """Raise TypeError unless `input` is an instance of `expected_type`."""
    if not isinstance(input, expected_type):
        raise TypeError(f"{op_name} needs {input_name} to be {expected_type}, not {type(input)}. {extra_message}")


def check_dtype(
    input_dtype: DTypeLike, input_name: str, expected_dtype: Collection[str], op_name: str, extra_message: str = ""
) -> None:
    """Raise TypeError unless the dtype is one of those named."""
    name = dtype_name(input_dtype)
    if name not in expected_dtype and convert_dtype(name) not in expected_dtype:
        raise TypeError(f"{op_name} needs {input_name} to be one of {expected_dtype}, not {name}. {extra_message}")


def check_variable_and_dtype(
    input: Tensor, input_name: str, expected_dtype: Collection[str], op_name: str, extra_message: str = ""
) -> None:
    """Raise TypeError unless `input` is a tensor of one of the dtypes named."""
    check_type(input, input_name, Tensor, op_name, extra_message)
    check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)
