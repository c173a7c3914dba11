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
    obj: object,
    path: PathLike | BinaryIO,
    protocol: int = 4,
    *,
    use_binary_format: bool = False,
    safetensors: bool = False,
    pickle_protocol: int | None = None,
) -> None:
    """Write tensors and plain data in the form of Paddle's `.pdparams`. The file is replaced whole.

    What `load` could not give back is refused. A dataclass by itself is the exception: it is written with a warning,
    for `pickle.load`. A Program is written without the values of its variables, in a form that only dualmode reads.

    Args:
        obj: A `state_dict`, a tensor, or any nest of tensors, arrays and plain values.
        path: The file's whole name, or a binary stream. Missing folders are made.
        protocol: Pickle's protocol: 2, 3 or 4.
        use_binary_format: Write one tensor as Paddle's tensor record.
        safetensors: Write one flat dict in that format. A path that ends in `.safetensors` does so too.
        pickle_protocol: Overrides `protocol`.

    Examples:
        >>> import dualmode as paddle
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     paddle.save({"weight": paddle.ones([2]), "epoch": 3}, f"{folder}/last.pdparams")
        ...     checkpoint = paddle.load(f"{folder}/last.pdparams")
        >>> checkpoint["weight"].tolist(), checkpoint["epoch"]
        ([1.0, 1.0], 3)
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

    Args:
        path: A file or a binary stream. The prefix or the folder of a saved model, or a folder with a file for each
            variable, gives a dict of its weights.
        return_numpy: Give arrays in place of tensors.
        keep_name_table: Keep the entry that maps the keys of a `state_dict` to its parameters' names.
        safetensors: Refuse a file of any other format. One of this format is recognised without it.
        model_filename: The program's file in the folder of a saved model, if its name is unusual.
        params_filename: Likewise, the file of its weights.

    Returns:
        What was saved, in the same containers.

    Examples:
        >>> import dualmode as paddle
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     paddle.save(paddle.nn.Linear(3, 2).state_dict(), f"{folder}/linear.pdparams")
        ...     state = paddle.load(f"{folder}/linear.pdparams")
        >>> {key: tensor.shape for key, tensor in state.items()}
        {'weight': [3, 2], 'bias': [2]}
    """

    def given(array: np.ndarray, name: str | None = None) -> Tensor | np.ndarray:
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
