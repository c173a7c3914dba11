"""`save` and `load`: choosing among the forms in which Paddle keeps weights."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dualmode.core.context import Mode, eagerly
from dualmode.core.tensor import Tensor
from dualmode.formats import tensor_records, variable_files
from dualmode.foundation.errors import FileFormatError
from dualmode.io import checkpoint, safetensors_file
from dualmode.io.paths import PathLike

#: What the file of a whole Program starts with.
_PROGRAM = b"dualmode Program\n"


def save(
    obj: Any,
    path: PathLike | BinaryIO,
    protocol: int = 4,
    *,
    use_binary_format: bool = False,
    safetensors: bool = False,
    pickle_protocol: int | None = None,
) -> None:
    """Write tensors and plain data in the form of Paddle's `.pdparams`. The file is replaced whole.

    What `load` could not give back is refused. `safetensors`, or a path with that suffix, writes one flat dict in that
    format. `use_binary_format` writes one tensor as Paddle's tensor record. `pickle_protocol` overrides `protocol`.
    A dataclass by itself is the exception: it is written with a warning, for `pickle.load`.
    A Program is written without the values of its variables, in a form that only dualmode reads.
    """
    programs = sys.modules.get("dualmode.static.program")  # slow to import, and without it there is no Program
    if programs is not None and isinstance(obj, programs.Program) and not (use_binary_format or safetensors):
        from dualmode.static import program_file

        data = program_file.to_bytes(obj)
        with checkpoint.writing(path) as file:
            file.write(_PROGRAM + data)
        return
    if not use_binary_format:
        checkpoint.save(obj, path, protocol if pickle_protocol is None else pickle_protocol, safetensors)
        return
    if safetensors:
        raise ValueError("use_binary_format and safetensors are two formats. Choose one.")
    if not isinstance(obj, Tensor):
        raise TypeError(f"use_binary_format writes one Tensor, not a {type(obj).__name__}. Leave it out.")
    with eagerly():
        data = tensor_records.encode(tensor_records.TensorRecord(np.asarray(Mode.eager.read(obj))))
    with checkpoint.writing(path) as file:
        file.write(data)


def load(
    path: PathLike | BinaryIO,
    return_numpy: bool = False,
    keep_name_table: bool = False,
    *,
    safetensors: bool = False,
    model_filename: str | None = None,
    params_filename: str | None = None,
) -> Any:
    """Read what `save` or Paddle wrote, in any of their formats. No code in the file is ever run.

    The prefix or the folder of a saved model, or a folder with a file for each variable, gives a dict of its weights.
    """

    def given(array: np.ndarray, name: str | None = None) -> Any:
        tensor = Mode.eager.constant(array)
        tensor._name = name
        return tensor.numpy() if return_numpy else tensor

    if isinstance(path, (str, os.PathLike)) and (os.path.isdir(path) or not os.path.exists(path)):
        with eagerly():
            weights = _weights_at(path, model_filename, params_filename)
            return {key: given(*each) for key, each in weights.items()}
    label = str(path) if checkpoint.is_path(path) else "the checkpoint"
    with checkpoint.reading(path) as file, eagerly():
        start = checkpoint.peek(file)
        if start.startswith(_PROGRAM):
            from dualmode.static import program_file

            return program_file.from_bytes(file.read()[len(_PROGRAM) :], label)
        if safetensors or not start.startswith(bytes(4)) or safetensors_file.is_safetensors(start):
            return checkpoint.read(file, label, return_numpy, keep_name_table, safetensors)
        records = tensor_records.decode(file.read(), label)
        if len(records) != 1:
            raise FileFormatError(
                f"Cannot load {label}: it holds {len(records)} tensors without their names. Give the prefix of its "
                "model, or use static.load with a var_list."
            )
        return given(records[0].array)


def _weights_at(
    path: PathLike, model_filename: str | None, params_filename: str | None
) -> dict[str, tuple[np.ndarray, str]]:
    """Each weight's value and name, by its key."""
    from dualmode.formats import loading, locating  # slow to import, and a checkpoint needs neither

    if model_filename is not None or locating.candidates(path):
        state = loading.read_named(path, model_filename, params_filename).state
        return {key: (np.array(Mode.eager.read(tensor)), tensor.name) for key, tensor in state.items()}
    folder = Path(path)
    files = [each.relative_to(folder) for each in sorted(folder.rglob("*")) if each.is_file()]
    if names := [each.as_posix() for each in files if not each.parts[0].startswith(".")]:
        return {name: (record.array, name) for name, record in variable_files.read(folder, names, None).items()}
    nearby = [name for suffix in (".pdparams", ".pdopt") if os.path.isfile(name := f"{os.fspath(path)}{suffix}")]
    raise FileNotFoundError(
        f"There is no checkpoint at {path}." + (f" Give the file's whole name: {nearby[0]}." if nearby else "")
    )
