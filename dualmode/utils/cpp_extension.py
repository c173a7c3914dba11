"""Paddle's C++ and CUDA extensions, which link against Paddle itself and so cannot run here."""

from typing import Any, NoReturn

__all__ = ["CUDAExtension", "CppExtension", "load", "load_op_meta_info_and_register_op", "setup"]


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("dualmode cannot build or load Paddle's C++ ops. Write the op in Python, as a PyLayer.")


CppExtension = CUDAExtension = load = load_op_meta_info_and_register_op = setup = _refuse
