"""The serving interface of Paddle 1.x, on the Predictor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode.core.annotations import TensorLike
from dualmode.inference.config import Config as AnalysisConfig
from dualmode.inference.handles import DataType as PaddleDType
from dualmode.inference.predictor import Predictor

__all__ = ["AnalysisConfig", "AnalysisPredictor", "PaddleBuf", "PaddleDType", "PaddleTensor", "create_paddle_predictor"]


class PaddleBuf:
    """A tensor's elements, in a row."""

    def __init__(self, data: TensorLike = ()) -> None:
        self.reset(data)

    def reset(self, data: TensorLike) -> None:
        values = np.array(data).ravel()
        self._values = values.astype("float32") if values.dtype == np.float64 and isinstance(data, list) else values

    def empty(self) -> bool:
        return not self._values.size

    def length(self) -> int:
        """The size in bytes."""
        return self._values.nbytes

    def tolist(self, dtype: str) -> list[Any]:
        return self._values.astype(dtype).tolist()

    def float_data(self) -> list[float]:
        return self.tolist("float32")

    def int32_data(self) -> list[int]:
        return self.tolist("int32")

    def int64_data(self) -> list[int]:
        return self.tolist("int64")


class PaddleTensor:
    """An input or a result of `AnalysisPredictor.run`. Give it an array, or set its `shape`, `dtype` and `data`."""

    def __init__(
        self, data: np.ndarray | None = None, name: str = "", lod: Sequence[Sequence[int]] = (), copy: bool = True
    ) -> None:
        array = np.zeros(0, "float32") if data is None else np.asarray(data)
        self.name, self.lod, self.data = name, [list(level) for level in lod], PaddleBuf(array)
        self.shape, self.dtype = list(array.shape), PaddleDType[array.dtype.name.upper()]

    def as_ndarray(self) -> np.ndarray:
        return self.data._values.astype(self.dtype.name.lower()).reshape(self.shape)


class AnalysisPredictor(Predictor):
    """A Predictor with the method names of 1.x."""

    get_input_tensor, get_output_tensor = Predictor.get_input_handle, Predictor.get_output_handle

    def get_input_tensor_shape(self) -> dict[str, list[int]]:
        """The declared shapes, with -1 for an open size."""
        shapes = {name: var.aval.shape for name, var in self._inputs.items()}
        return {name: [size if type(size) is int else -1 for size in shape] for name, shape in shapes.items()}

    def zero_copy_run(self) -> bool:
        """Run on what has been copied into the input tensors."""
        return super().run()

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """From PaddleTensors to PaddleTensors. They go by name if their names are the inputs', and else in order."""
        if not inputs or not all(isinstance(each, PaddleTensor) for each in inputs):
            return super().run(inputs)
        wanted, given = self.get_input_names(), [each.name for each in inputs]
        if len(given) != len(wanted):
            raise TypeError(f"run takes a PaddleTensor for each of the inputs {wanted}, but it got {len(given)}.")
        for name, tensor in zip(given if set(given) == set(wanted) else wanted, inputs, strict=True):
            handle = self.get_input_handle(name)
            handle.copy_from_cpu(tensor.as_ndarray())
            handle.set_lod(tensor.lod)
        super().run()
        outputs = {name: self.get_output_handle(name) for name in self.get_output_names()}
        return [PaddleTensor(handle.copy_to_cpu(), name, handle.lod()) for name, handle in outputs.items()]


def create_paddle_predictor(config: AnalysisConfig) -> AnalysisPredictor:
    """The predictor for a config."""
    return AnalysisPredictor(config)
