"""Finding the one function that an export writes, in whatever the user has."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualmode.capture.annotations import Example, SpecLike
from dualmode.core.context import eagerly
from dualmode.core.function import Function
from dualmode.core.tensor import Tensor
from dualmode.formats.loading import read_model
from dualmode.formats.saved_model import SavedModel
from dualmode.io.paths import PathLike
from dualmode.jit import saving
from dualmode.jit.translated_layer import TranslatedLayer
from dualmode.static.inference_io import inference_model
from dualmode.static.program import Program

#: A Layer, a function, a Program, or the path of a saved model.
Exportable = Callable[..., object] | Program | PathLike


def model_to_export(
    source: Exportable,
    input_spec: Sequence[Any] | None,
    examples: Sequence[Example] | None,
    output_spec: Sequence[Any] | None,
    check: bool,
) -> SavedModel:
    if isinstance(source, Program):
        if not output_spec or input_spec is None:
            raise ValueError("To export a Program, pass its feeds as input_spec and its fetches as output_spec.")
        return inference_model(source, [getattr(each, "name", each) for each in input_spec], output_spec)
    if isinstance(source, (str, os.PathLike)):
        with eagerly():
            source = TranslatedLayer(read_model(source))
    return saving.forward_alone(source, input_spec, examples, output_spec, check)


def function_to_export(
    source: Exportable,
    input_spec: Sequence[SpecLike] | None,
    examples: Sequence[Example] | None,
    output_spec: Sequence[int | Tensor] | None,
    check: bool,
) -> tuple[Function, list[np.ndarray] | None]:
    """The function, and the examples as its flat arguments."""
    model = model_to_export(source, input_spec, examples, output_spec, check)
    with eagerly():
        return model.exportable(), model.flat_arguments(examples)
