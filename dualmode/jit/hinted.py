"""Which of the sizes that a Paddle model declares are really open. Paddle runs it at any that its ops allow."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from dualmode.capture import divergence
from dualmode.core.spec import HintedSpec, InputSpec
from dualmode.foundation import dtypes
from dualmode.jit.translated_layer import TranslatedLayer


def opened_specs(layer: TranslatedLayer, specs: list[Any]) -> list[Any]:
    """Each hinted axis is opened if the model runs with it at another size, alone or along with the other inputs'."""
    if not all(isinstance(spec, InputSpec) for spec in specs) or not any(
        isinstance(spec, HintedSpec) for spec in specs
    ):
        return specs
    from dualmode.formats.export.checking import answers  # only an export needs all that this imports

    function = layer._variant("forward").function
    hints = {
        (at, axis): size
        for at, spec in enumerate(specs)
        if isinstance(spec, HintedSpec)
        for axis, size in enumerate(spec.shape)
        if size > 0
    }

    def runs(changes: dict[tuple[int, int], int]) -> bool:
        shapes = [
            [changes.get((at, axis), size if size >= 0 else 32 if axis else 1) for axis, size in enumerate(spec.shape)]
            for at, spec in enumerate(specs)
        ]
        with contextlib.suppress(Exception, divergence.TooLong), divergence.bounded():
            answers(
                function,
                [np.ones(shape, dtypes.numpy_dtype(spec.dtype)) for shape, spec in zip(shapes, specs, strict=True)],
            )
            return True
        return False

    opened: set[tuple[int, int]] = set()
    for place, size in hints.items():
        alike = [other for other in hints if (other[1], hints[other]) == (place[1], size)]
        for group in ([place], alike)[: 1 + (len(alike) > 1)]:
            if place not in opened and runs(dict.fromkeys(group, size // 2 if size >= 128 else 2 * size)):
                opened.update(group)
    return [
        InputSpec([-1 if (at, axis) in opened else size for axis, size in enumerate(spec.shape)], spec.dtype, spec.name)
        for at, spec in enumerate(specs)
    ]
