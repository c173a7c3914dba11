"""Faster forms of plain kernels, each declared for the platforms on which it helps.

A form has its kernel's parameters, results, gradients and messages. It may lack a forward-mode derivative.
"""

from dualmode.ops.tuned import (
    attention,
    convolution,
    embedding,
    normalization,
    patches,
    pooling,
    products,
    recurrence,
    updates,
    warping,
)

__all__ = [
    "attention",
    "convolution",
    "embedding",
    "normalization",
    "patches",
    "pooling",
    "products",
    "recurrence",
    "updates",
    "warping",
]
