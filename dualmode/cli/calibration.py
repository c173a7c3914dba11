"""Reading the inputs on which `convert --int8` calibrates."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dualmode.core.spec import InputSpec
from dualmode.foundation.dtypes import numpy_dtype


def _arrays(file: Path, specs: Sequence[InputSpec]) -> list[np.ndarray]:
    try:
        stored = np.load(file)
    except (ValueError, EOFError):
        raise ValueError(f"{file} is not a .npy or .npz file of numbers. Save the inputs with numpy.save.") from None
    if isinstance(stored, np.ndarray):
        if len(specs) != 1:
            raise ValueError(f"The model has {len(specs)} inputs. Save them by name with numpy.savez.")
        return [stored]
    keys = list(stored) if len(stored) == len(specs) == 1 else [spec.name for spec in specs]
    if missing := [key for key in keys if key not in stored]:
        raise ValueError(f"{file} has the arrays {list(stored)}, and none for the input {missing[0]!r}.")
    return [stored[key] for key in keys]


def batches(file: Path, specs: Sequence[InputSpec]) -> list[dict[str, np.ndarray]]:
    """Of one row each, or of as many as the model is fixed to."""
    arrays = {}
    for spec, array in zip(specs, _arrays(file, specs), strict=True):
        dtype = numpy_dtype(spec.dtype)
        arrays[str(spec.name)] = array.astype(dtype) if array.dtype.kind == dtype.kind else array
    rows = next((max(spec.shape[0], 1) for spec in specs if spec.shape), 1)
    counts = {len(array) for array in arrays.values() if array.ndim}
    if len(counts) > 1:
        raise ValueError(f"The arrays in {file} must have one number of rows, not {sorted(counts)}.")
    starts = range(0, max(counts, default=1) - rows + 1, rows)
    return [{name: each[at : at + rows] if each.ndim else each for name, each in arrays.items()} for at in starts]
