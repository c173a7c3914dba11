"""The names of Paddle 1.8's compiled core that Python programs use."""

from dualmode.core.tensor import Tensor as VarBase
from dualmode.fluid.lod_tensor import LoDTensor, LoDTensorArray
from dualmode.fluid.predictor import *  # noqa: F403
from dualmode.fluid.predictor import __all__ as _serving
from dualmode.framework.core import *  # noqa: F403
from dualmode.framework.core import __all__ as _modern
from dualmode.static.recorder import GRADIENT_SUFFIX

__all__ = ["GRADIENT_SUFFIX", "LoDTensor", "LoDTensorArray", "VarBase", "grad_var_suffix"]
__all__ += _modern
__all__ += _serving


def grad_var_suffix() -> str:
    """What follows a variable's name in the name of its gradient."""
    return GRADIENT_SUFFIX
