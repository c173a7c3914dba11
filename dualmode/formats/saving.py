"""Saving a model in the format that the user names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from dualmode.capture.annotations import Example
from dualmode.formats import file_sets
from dualmode.formats.native import model_file
from dualmode.formats.paddle import file_names
from dualmode.formats.saved_model import SavedModel
from dualmode.foundation import flags
from dualmode.foundation.errors import ExportError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io.paths import PathLike, is_special

Format = Literal["dualmode", "paddle"]
#: The prefix of Paddle's files in the folder of a 1.x inference model.
PREFIX_IN_FOLDER = "model"


def is_paddle(format: str | None) -> bool:
    if format not in (None, "dualmode", "paddle"):
        hint = " Write ONNX with onnx.export." if str(format).lower() == "onnx" else ""
        raise ValueError(f"format must be 'dualmode' or 'paddle', not {format!r}.{hint}")
    return format == "paddle"


def write_at_prefix(model: SavedModel, prefix: PathLike, format: Format | None) -> None:
    """Call this and the other writers in eager mode."""
    if is_paddle(format):
        write_for_paddle(model, prefix)
    else:
        model_file.write(model, file := model_file.file_for_prefix(prefix))
        if wants_twin(format):
            write_twin(model, file)


def write_for_paddle(
    model: SavedModel, prefix: PathLike, check: bool = True, examples: Sequence[Example] | None = None
) -> None:
    from dualmode.formats.paddle.writing import writer  # slow to import, and it needs all of the API

    writer.write(model.exportable(), prefix, check, model.flat_arguments(examples), model.state)


def wants_twin(format: Format | None) -> bool:
    return format is None and flags.values["FLAGS_save_both_formats"]


def write_twin(model: SavedModel, own: Path, check: bool = True, examples: Sequence[Example] | None = None) -> None:
    """Paddle's files for the model in the file `own`. If they cannot hold it, they are made a copy of that."""
    if is_special(own):
        return
    program, weights = file_names.pair_at(own.with_suffix(""))
    try:
        write_for_paddle(model, own.with_suffix(""), check, examples)
    except ExportError as error:
        file_sets.write(own.parent, [(weights.name, b""), (program.name, own.read_bytes())])
        warn_at_user_line(f"{program} is in dualmode's format, so only dualmode opens it. {error}")
    os.utime(program, ns=(own.stat().st_atime_ns, own.stat().st_mtime_ns))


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
