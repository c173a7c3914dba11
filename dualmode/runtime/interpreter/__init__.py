"""The engine that compiles nothing: it turns a kernel's jaxpr into a Python function over NumPy arrays."""

from dualmode.runtime.interpreter import (
    convolution,
    elementwise,
    indexing,
    layout,
    linalg,
    products,
    random,
    reductions,
    windows,
)
