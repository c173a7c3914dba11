"""Gradients as values, and gradient rules of your own."""

from dualmode.autograd.functions import backward, grad, hessian, jacobian
from dualmode.autograd.packing import saved_tensors_hooks
from dualmode.autograd.py_layer import PyLayer, PyLayerContext
from dualmode.core.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__all__ = [
    "PyLayer",
    "PyLayerContext",
    "backward",
    "enable_grad",
    "grad",
    "hessian",
    "is_grad_enabled",
    "jacobian",
    "no_grad",
    "saved_tensors_hooks",
    "set_grad_enabled",
]
