"""Saving a model in the format that the user names."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from dualmode.formats.native import model_file
from dualmode.formats.paddle import file_names
from dualmode.formats.saved_model import SavedModel
from dualmode.io.paths import PathLike

Format = Literal["dualmode", "paddle"]
#: The prefix of Paddle's files in the folder of a 1.x inference model.
PREFIX_IN_FOLDER = "model"


def is_paddle(format: str) -> bool:
    if format not in ("dualmode", "paddle"):
        hint = " Write ONNX with onnx.export." if str(format).lower() == "onnx" else ""
        raise ValueError(f"format must be 'dualmode' or 'paddle', not {format!r}.{hint}")
    return format == "paddle"


def write_at_prefix(model: SavedModel, prefix: PathLike, format: Format) -> None:
    """Call this and the next two in eager mode."""
    if is_paddle(format):
        write_for_paddle(model, prefix)
    else:
        model_file.write(model, model_file.file_for_prefix(prefix))


def write_for_paddle(
    model: SavedModel, prefix: PathLike, check: bool = True, examples: Sequence[Any] | None = None
) -> None:
    from dualmode.formats.paddle.writing import writer  # slow to import, and it needs all of the API

    writer.write(model.exportable(), prefix, check, model.flat_arguments(examples), model.state)


def write_in_folder(
    model: SavedModel,
    folder: Path,
    format: Format,
    model_filename: str | None = None,
    params_filename: str | None = None,
    with_weights: bool = True,
) -> None:
    if not is_paddle(format):
        return model_file.write_folder(model, folder, model_filename, params_filename, with_weights)
    from dualmode.formats.paddle.writing import writer

    program = folder / model_filename if model_filename else file_names.pair_at(folder / PREFIX_IN_FOLDER)[0]
    weights = params_filename or file_names.pair_at(program.with_name(program.stem))[1].name
    writer.write_files(model.exportable(), program, weights if with_weights else None, state=model.state)
