"""Writing an ONNX file, once it has proved right."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from dualmode.core.function import Function
from dualmode.formats import file_sets
from dualmode.formats.export import checking
from dualmode.formats.onnx.builder import OLDEST_OPSET
from dualmode.formats.onnx.encoding import Model, encode
from dualmode.formats.onnx.running import Session
from dualmode.foundation.errors import ExportError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io.paths import PathLike, replacing, require_file_name

SUFFIX = ".onnx"
#: Protobuf holds 2 GiB, which leaves the rest of that for the graph.
MOST_INNER_BYTES = 2 * 10**9
#: ONNX Runtime maps external data only from multiples of this.
_ALIGNMENT = 2**16


def file_for_prefix(path: PathLike) -> Path:
    file = require_file_name(path)
    return file if file.suffix.lower() == SUFFIX else file.with_name(file.name + SUFFIX)


def chosen_opset(opset: int | None) -> int | None:
    newest = onnx.defs.onnx_opset_version()
    if opset is not None and not (isinstance(opset, int) and 1 <= opset <= newest):
        raise ValueError(f"opset_version must be from {OLDEST_OPSET} to {newest}, or None, but it is {opset!r}.")
    if opset is not None and opset < OLDEST_OPSET:  # Paddle's default is 9, and its exporter moves up too
        warn_at_user_line(
            f"The oldest opset that dualmode writes is {OLDEST_OPSET}, so the file has that, not {opset}."
        )
        return OLDEST_OPSET
    return opset


def _contents(model: Model, name: str) -> dict[str, Any]:
    """The files by name, the model's own last."""
    if model.weight_bytes <= MOST_INNER_BYTES:
        return {name: model.whole().SerializeToString()}
    data = bytearray()
    for tensor in model.proto.graph.initializer:
        if (array := model.weights.get(tensor.name)) is not None:
            data += bytes(-len(data) % _ALIGNMENT)
            del tensor.external_data[:]
            for key, value in {"location": f"{name}.data", "offset": len(data), "length": array.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            data += array.data
    return {f"{name}.data": data, name: model.proto.SerializeToString()}


def write(
    function: Function,
    file: Path,
    opset: int | None = None,
    check: bool = True,
    examples: Sequence[np.ndarray] | None = None,
) -> None:
    """`examples` has an array for each argument, on which the file is checked too."""
    contents = _contents(encode(function, opset), file.name)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in contents.items():
            Path(folder, name).write_bytes(data)
        try:
            onnx.checker.check_model(Path(folder, file.name), full_check=True)
            session = Session(Path(folder, file.name)) if check else None
        except Exception as error:
            raise ExportError(f"Nothing was written, because ONNX's tools reject the model: {error}") from error
        if session is not None:
            checking.check(function, session, lambda part: Session(encode(part, opset)), "ONNX", examples)
    if len(contents) > 1:
        file_sets.write(file.parent, contents.items())
    else:
        with replacing(file) as stream:
            stream.write(contents[file.name])
