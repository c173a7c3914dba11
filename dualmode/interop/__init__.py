"""Layers as JAX functions and Flax modules, and JAX functions and Flax modules as ops and layers."""

import typing as _typing

from dualmode.interop.functions import as_function, export_stablehlo
from dualmode.interop.user_ops import register_op

if _typing.TYPE_CHECKING:  # Flax is slow to import, so these wait for their first use: see compat/deferred.py
    from dualmode.interop.flax_modules import from_flax, to_flax

__all__ = ["as_function", "export_stablehlo", "from_flax", "register_op", "to_flax"]
