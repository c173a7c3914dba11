"""Mixed and half precision for Programs."""

from dualmode.static.amp.decorator import OptimizerWithMixedPrecision, decorate
from dualmode.static.amp.rewriting import (
    AutoMixedPrecisionLists,
    CustomOpLists,
    cast_model_to_fp16,
    cast_parameters_to_fp16,
    fp16_guard,
)

__all__ = [
    "AutoMixedPrecisionLists",
    "CustomOpLists",
    "OptimizerWithMixedPrecision",
    "cast_model_to_fp16",
    "cast_parameters_to_fp16",
    "decorate",
    "fp16_guard",
]
