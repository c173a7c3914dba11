"""Opening a saved model, whether dualmode or Paddle wrote it."""

from __future__ import annotations

import os
from pathlib import Path

from dualmode.core.context import eagerly
from dualmode.formats.locating import locate
from dualmode.formats.native import model_file
from dualmode.formats.paddle import file_names
from dualmode.formats.saved_model import SavedModel
from dualmode.io import foreign
from dualmode.io.paths import PathLike


def read_model(path: PathLike, params_path: PathLike | None = None) -> SavedModel:
    """The model at a prefix, in a folder or in a file, of any kind that dualmode opens.

    `params_path` names the combined weights of a Paddle model, where they are not beside it under a usual name.
    A `.dualmode` file holds its own weights.
    """
    return read_file(locate(path), params_path)


def _is_native(file: Path) -> bool:
    if file.suffix not in file_names.PROGRAM_SUFFIXES:
        return file.suffix == model_file.SUFFIX or not file_names.is_program(file)
    with file.open("rb") as stream:  # a `model_filename` may give our own format one of Paddle's suffixes
        return foreign.is_saved_model(stream.read(foreign.START_BYTES))


def read_file(file: Path, params_path: PathLike | None = None) -> SavedModel:
    with eagerly():
        if _is_native(file):
            return model_file.read_file(file, params_path)
        from dualmode.formats.paddle import model  # slow to import, and it needs all of the API

        return model.read(file, None if params_path is None else Path(params_path))


def read_named(path: PathLike, model_filename: str | None, params_filename: str | None) -> SavedModel:
    """`read_model`, for callers that name the two files within a folder, as 1.x does."""
    folder = Path(path) if os.path.isdir(path) else Path(path).parent
    weights = None if params_filename is None else folder / params_filename
    return read_model(path if model_filename is None else folder / model_filename, weights)
