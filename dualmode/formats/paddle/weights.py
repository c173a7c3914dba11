"""Reading a Paddle model's weights, and making parameters and buffers of them."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from dualmode.core.tensor import Parameter, Tensor, wrap
from dualmode.core.value import Value
from dualmode.formats import tensor_records
from dualmode.formats.paddle import file_names
from dualmode.formats.paddle.program import PIR, PaddleProgram
from dualmode.foundation.errors import FileFormatError
from dualmode.io import safe_pickle

#: The slots that hold running statistics, which are buffers.
_STATISTICS = {"Mean", "Variance", "InScale", "InAccum", "InState", "OutScale", "ZeroPoint"}
_BATCH_NORMS = {PIR + "batch_norm", PIR + "batch_norm_", PIR + "sync_batch_norm_"}


def _own_file(program: Path, name: str) -> Path:
    """The name comes from the model, so it may not lead anywhere else. A link may go where the program's own does."""
    file = program.parent / name
    is_plain = not (os.path.isabs(name) or ":" in name or "\0" in name or ".." in name.replace("\\", "/").split("/"))
    if not (is_plain and any(map(file.resolve().is_relative_to, (program.parent.resolve(), program.resolve().parent)))):
        raise FileFormatError(f"Cannot load {program}: its variable {name!r} names a file outside the model's folder.")
    return file


def _arrays(names: list[str], file: Path, combined: Path | None) -> list[np.ndarray]:
    if combined is not None:
        return [record.array for record in tensor_records.read(combined, len(names))]
    files = [_own_file(file, name) for name in names]
    if absent := [each.name for each in files if not each.is_file()]:
        raise FileNotFoundError(
            f"The weights of {file} are missing: there is no {file.stem}.pdiparams beside it, and no file of their "
            f"own for {len(absent)} of its {len(names)} variables, such as {absent[0]}. If the weights are in one "
            "file, give its name as params_filename."
        )
    return [tensor_records.read(each, 1)[0].array for each in files]


def _notes(combined: Path | None) -> dict[str, Any]:
    """What 2.x's `jit.save` notes of each variable: its `state_dict` key, and whether it is trained."""
    if combined is None or not (file := combined.with_name(combined.name + ".info")).is_file():
        return {}
    with file.open("rb") as stream:
        try:
            return dict(safe_pickle.load(stream))
        except FileFormatError as error:
            raise FileFormatError(f"Cannot load {file}: {error}. The model opens without that file.") from None


def read(program: PaddleProgram, file: Path, combined: Path | None) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The weights by the program's variables, and the same tensors by their `state_dict` keys."""
    names, combined = sorted(program.weights), combined or file_names.combined_weights(file)
    if not names:
        return {}, {}
    notes, used = _notes(combined), set(program.main.reads())
    statistics = {
        variable
        for op in program.main.walk()
        for slot, variables in op.inputs.items()
        if slot in _STATISTICS or (op.type in _BATCH_NORMS and slot in (1, 2))
        for variable in variables
    }
    tensors: dict[str, Tensor] = {}
    for name, array in zip(names, _arrays(names, file, combined), strict=True):
        variable = program.weights[name]
        if variable not in used:
            continue
        dtype, shape, *_ = program.declared[variable]
        if array.dtype.name != dtype or (min(shape, default=0) >= 0 and math.prod(shape) != array.size):
            raise FileFormatError(
                f"Cannot load {file}: it declares {name} as {dtype}{list(shape)}, and the weights hold "
                f"{array.dtype}{list(array.shape)}. They belong to another model."
            )
        note = notes.get(name, {"trainable": True})  # a buffer's note has no such key
        is_parameter = "float" in dtype and variable not in statistics and "trainable" in note
        tensor = tensors[variable] = wrap(Value.of(array), kind=Parameter if is_parameter else Tensor)
        tensor._name, tensor.persistable = name, True
        if isinstance(tensor, Parameter):
            tensor.stop_gradient = False  # gives it an edge, so that it can be thawed later
            tensor.stop_gradient = name in program.frozen or note.get("stop_gradient", False) or not note["trainable"]
            tensor.optimize_attr, tensor.need_clip = {"learning_rate": 1.0}, True
    in_order_of_use = [tensors[variable] for variable in dict.fromkeys(program.main.reads()) if variable in tensors]
    state = {notes.get(each.name, {}).get("structured_name", each.name): each for each in in_order_of_use}
    return tensors, state if len(state) == len(tensors) else {each.name: each for each in in_order_of_use}
