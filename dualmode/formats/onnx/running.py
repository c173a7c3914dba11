"""Running a model on ONNX Runtime's CPU engine."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from dualmode.formats.onnx.encoding import Model

_FATAL = 4


class Session:
    """`threads` of 0 is one for each core. ONNX Runtime's errors share no base class but Exception."""

    def __init__(self, model: Model | Path, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _FATAL, threads
        source: Any = model
        if isinstance(model, Model):
            #: ONNX Runtime may go on reading these.
            self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in model.weights.values()]
            options.add_external_initializers(list(model.weights), self._weights)
            source = model.proto.SerializeToString()
        self._session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        self._names = [each.name for each in self._session.get_inputs()]

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._session.run(None, dict(zip(self._names, arrays, strict=True)))
