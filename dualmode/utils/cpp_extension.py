"""Paddle's C++ and CUDA extensions, which link against Paddle itself and so cannot run here."""

from dualmode.foundation.refusals import refused

__all__ = ["CUDAExtension", "CppExtension", "load", "load_op_meta_info_and_register_op", "setup"]

_REASON = "dualmode cannot build or load Paddle's C++ ops. Write the op in Python, as a PyLayer."

CUDA_HOME = None
CUDAExtension, CppExtension, load, load_op_meta_info_and_register_op, setup = (
    refused(name, _REASON) for name in __all__
)
BuildExtension = refused("BuildExtension", _REASON)
_import_module_from_library = refused("_import_module_from_library", _REASON)
_jit_compile = refused("_jit_compile", _REASON)
