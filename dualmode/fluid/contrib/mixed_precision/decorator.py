"""An optimizer that trains a Program in mixed precision."""

from dualmode.static.amp import OptimizerWithMixedPrecision, decorate

__all__ = ["OptimizerWithMixedPrecision", "decorate"]
