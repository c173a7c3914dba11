"""Writing Paddle's files, once they have proved right."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dualmode.core.function import Function
from dualmode.core.tensor import Tensor
from dualmode.formats import file_sets
from dualmode.formats.export import checking
from dualmode.formats.paddle import file_names
from dualmode.formats.paddle import model as reader
from dualmode.formats.paddle.writing.encoding import Model, encode
from dualmode.foundation.errors import ExportError, FileFormatError
from dualmode.io.paths import PathLike

__all__ = ["Model", "encode", "read_back", "write", "write_files"]


def _contents(model: Model, program: str, weights: str) -> dict[str, bytes]:
    """The files by name, the program's last."""
    return {weights: model.weights, weights + file_names.NOTES_SUFFIX: model.notes, program: model.program}


def read_back(model: Model) -> checking.Runner:
    """The model as dualmode's reader of Paddle's files understands it."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # The writer rounds before such a cast.
        warnings.filterwarnings("ignore", r"[^;]*saved it: a cast to float16 rounds[^;]*$")
        program, weights = file_names.pair_at(Path(folder, "model"))
        for name, data in _contents(model, program.name, weights.name).items():
            Path(folder, name).write_bytes(data)
        try:
            function = reader.read(program, weights, trains=False).exportable()
        except (FileFormatError, NotImplementedError) as error:
            raise ExportError(f"Nothing was written, because the model cannot be read back. {error}") from error
    return lambda arrays: checking.answers(function, arrays)


def write(
    function: Function,
    prefix: PathLike,
    check: bool = True,
    examples: Sequence[np.ndarray] | None = None,
    state: Mapping[str, Tensor] | None = None,
) -> Path:
    """Write `<prefix>.pdmodel`, which is returned, and its weights. Call it in eager mode.

    `examples` has an array for each argument, on which the files are checked too. For `state`, see `encode`.
    """
    program, weights = file_names.pair_at(prefix)
    write_files(function, program, weights.name, check, examples, state)
    return program


def write_files(
    function: Function,
    program: Path,
    weights_name: str | None,
    check: bool = True,
    examples: Sequence[np.ndarray] | None = None,
    state: Mapping[str, Tensor] | None = None,
) -> None:
    """Without a `weights_name`, only the program is written."""
    if weights_name == program.name:
        raise ValueError(f"The program and its weights cannot both be saved as {weights_name}.")
    model = encode(function, state)
    if check:
        checking.check(function, read_back(model), lambda part: read_back(encode(part)), "Paddle", examples)
    files = _contents(model, program.name, weights_name) if weights_name else {program.name: model.program}
    file_sets.write(program.parent, files.items())
