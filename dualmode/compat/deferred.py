"""What is imported on first use, so that a script pays only for the packages that it needs.

Any subpackage is, through `lookup`. The tables here are for names, and paths are relative to the package.
"""

from __future__ import annotations

import importlib
from typing import Any

from dualmode.core.methods import TensorMethods
from dualmode.tensor.binding import METHODS

#: package -> {the module that holds them: names}. The package imports them too, but only for type checkers.
NAMES: dict[str, dict[str, str]] = {
    "": {
        "autograd": "grad",
        "device": "get_cudnn_version get_device is_compiled_with_cinn is_compiled_with_cuda "
        "is_compiled_with_custom_device is_compiled_with_distribute is_compiled_with_ipu is_compiled_with_rocm "
        "is_compiled_with_xpu set_device",
        "distributed": "DataParallel",
        "framework": "disable_signal_handler",
        "hapi": "Model flops summary",
        "compat.checkpoints": "load save",
        "reader": "batch",
        "static.building": "enable_static",
    },
    "interop": {"interop.flax_modules": "from_flax to_flax"},
    "io": {"io.reader": "DataLoader"},
}

#: package -> the modules whose whole `__all__` it offers.
GATHERED: dict[str, tuple[str, ...]] = {
    "io": ("io.dataloader",),
    "vision": ("vision.image", "vision.models", "vision.transforms", "vision.datasets"),
}

#: package -> the submodules that `import *` gives.
SUBMODULES = {
    "": "amp audio autograd compat device distributed distribution errors fft framework geometric hapi io jit linalg "
    "metric nn onnx optimizer reader regularizer signal static tensor text utils version",
    "vision": "datasets models ops transforms",
}

#: module -> the members that it binds to Tensor, from a layer above `tensor`.
TENSOR_MEMBERS = {
    "distributed.sharded_tensors": "_local_shape _local_value placements process_mesh",
    "framework.tensor_members": "block get_tensor lod_level type",
    "signal": "istft stft",
}


def names_of(path: str) -> list[str]:
    """What NAMES and SUBMODULES add to a package's `__all__`."""
    return " ".join([*NAMES.get(path, {}).values(), SUBMODULES.get(path, "")]).split()


class _StandIn:
    """Holds a member's place on Tensor until its module is imported, which binds the real one over it."""

    def __init__(self, path: str, name: str) -> None:
        self._path, self._name = path, name

    def __get__(self, tensor: Any, owner: type | None = None) -> Any:
        importlib.import_module(f"dualmode.{self._path}")
        return vars(TensorMethods)[self._name].__get__(tensor, owner)

    def __set__(self, tensor: Any, value: Any) -> None:
        importlib.import_module(f"dualmode.{self._path}")
        setattr(tensor, self._name, value)


def bind_stand_ins() -> None:
    for path, names in TENSOR_MEMBERS.items():
        for name in set(names.split()) - METHODS.keys():
            setattr(TensorMethods, name, _StandIn(path, name))
