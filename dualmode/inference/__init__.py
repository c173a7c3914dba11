"""Serving a saved model, with Paddle Inference's interface."""

from dualmode.inference.config import Config, EngineReport, PlaceType, PrecisionType
from dualmode.inference.handles import DataType, Tensor, get_num_bytes_of_data_type
from dualmode.inference.predictor import Predictor, PredictorPool, create_predictor, get_version

__all__ = [
    "Config",
    "DataType",
    "EngineReport",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_version",
]
