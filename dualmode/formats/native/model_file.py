"""Reading and writing `.dualmode` files. `docs/file-format.md` describes them."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np

from dualmode.capture.variants import Slot, Variant
from dualmode.core.context import Mode
from dualmode.core.dispatch import random_state
from dualmode.core.function import Function
from dualmode.core.tensor import Parameter, Tensor, wrap
from dualmode.core.value import Value
from dualmode.formats import file_sets, variable_files
from dualmode.formats.native import container
from dualmode.formats.saved_model import Method, SavedModel
from dualmode.formats.tensor_records import TensorRecord
from dualmode.foundation import collector
from dualmode.foundation.errors import FileFormatError
from dualmode.io.paths import PathLike, replacing, require_file_name
from dualmode.ir.serialization import decode_graph, encode_graph

SUFFIX = ".dualmode"
#: The file's name when a model is saved to a folder.
NAME_IN_FOLDER = "model" + SUFFIX
#: Its name in the folders of Paddle 1.x, where the weights have files of their own.
LEGACY_NAME = "__model__"


def file_for_prefix(prefix: PathLike) -> Path:
    path = require_file_name(prefix)
    return path if path.name.endswith(SUFFIX) else path.with_name(path.name + SUFFIX)


def write(model: SavedModel, path: Path) -> None:
    write_bytes(to_bytes(model), path)


def write_bytes(data: bytes, path: Path) -> None:
    with replacing(path) as file:
        file.write(data)


def write_folder(
    model: SavedModel,
    folder: Path,
    model_filename: str | None = None,
    params_filename: str | None = None,
    with_weights: bool = True,
) -> None:
    """The layout of Paddle 1.x. The model's file holds a checksum for each weight that is written with it."""
    document, arrays = _encode(model)
    named = {entry["name"]: entry["array"] for entry in document["tensors"] if entry["kind"] != "captured"}
    if len(named) != sum(entry["kind"] != "captured" for entry in document["tensors"]):
        raise ValueError("Two of the model's weights have one name, so they cannot have a file each. Rename one.")
    records = {name: TensorRecord(arrays.pop(key)) for name, key in named.items()}
    weights = {
        name: [named[name], _form(each.array), container.digest({name: each.array}) if with_weights else None]
        for name, each in records.items()
    }
    document["outside"] = {"file": params_filename, "weights": weights}
    files = variable_files.contents(records, params_filename) if with_weights and records else ()
    file_sets.write(folder, itertools.chain(files, [(model_filename or LEGACY_NAME, container.pack(document, arrays))]))


def _form(array: np.ndarray) -> str:
    return f"{array.dtype}{list(array.shape)}"


def _outside_weights(outside: Any, file: Path | None, params_path: PathLike | None) -> dict[str, np.ndarray]:
    weights = outside["weights"]
    if not weights:
        return {}
    if file is None:
        raise FileFormatError("its weights are in other files, so it must be loaded from its folder")
    folder, combined = (
        (Path(params_path).parent, Path(params_path).name) if params_path else (file.parent, outside["file"])
    )
    records = variable_files.read(folder, weights, combined)
    for name, (_, form, checksum) in weights.items():
        array = records[name].array
        if _form(array) != form or checksum not in (None, container.digest({name: array})):
            raise FileFormatError(f"{name} is not the weight that was saved with it, so the folder mixes two saves")
    return {key: records[name].array for name, (key, _, _) in weights.items()}


def read_file(file: Path, params_path: PathLike | None = None) -> SavedModel:
    """`params_path` is the combined weights of a model from `write_folder`, if they have been moved or renamed."""
    with file_sets.reading(file.parent, [file.name]) if file.name == LEGACY_NAME else contextlib.nullcontext():
        data = file.read_bytes()
    return from_bytes(data, str(file), file, params_path)


@collector.paused()
def to_bytes(model: SavedModel) -> bytes:
    return container.pack(*_encode(model))


def _encode(model: SavedModel) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}
    tensors: list[dict[str, Any]] = []
    numbers: dict[int, int | str] = {id(random_state): "random"}

    def number_of(tensor: Tensor, key: str | None = None) -> int | str:
        if id(tensor) not in numbers:
            numbers[id(tensor)] = len(tensors)
            array_key = f"state.{key}" if key is not None else f"captured.{len(tensors)}"
            arrays[array_key] = Mode.eager.read(tensor)
            tensors.append(_describe(tensor, array_key, is_named=key is not None))
        return numbers[id(tensor)]

    def encode_variant(variant: Variant) -> dict[str, object]:
        function = variant.function
        return {
            "graph": encode_graph(function.graph, arrays),
            "state": [number_of(tensor) for tensor in function.state],
            "writes": function.writes,
            "results": encode_nest(variant.results),
            "layer_calls": encode_nest(variant.layer_calls),
        }

    state = [[key, number_of(tensor, key)] for key, tensor in model.state.items()]
    methods = {
        name: {
            "parameters": [[key, encode_nest(nest)] for key, nest in method.parameters.items()],
            "variants": {mode: encode_variant(variant) for mode, variant in method.variants.items()},
            "train_refusal": method.train_refusal,
        }
        for name, method in model.methods.items()
    }
    document = {"tensors": tensors, "state": state, "methods": methods, "metadata": encode_nest(model.metadata)}
    return document, arrays


def _describe(tensor: Tensor, array_key: str, is_named: bool) -> dict[str, object]:
    entry = {
        "array": array_key,
        "name": tensor.name if is_named else array_key,
        "trainable": getattr(tensor, "trainable", False),
    }
    if not (is_named and isinstance(tensor, Parameter)):
        return {**entry, "kind": "buffer" if is_named else "captured", "trainable": False}
    rate = getattr(tensor, "optimize_attr", {}).get("learning_rate", 1.0)
    return {**entry, "kind": "parameter", "learning_rate": rate, "need_clip": tensor.need_clip}


@collector.paused()
def from_bytes(data: bytes, label: str, file: Path | None = None, params_path: PathLike | None = None) -> SavedModel:
    try:
        document, arrays = container.unpack(data)
        if "outside" in document:
            arrays |= _outside_weights(document["outside"], file, params_path)
        return _decode(document, arrays)
    except FileFormatError as error:
        raise FileFormatError(f"Cannot load {label}: {str(error).rstrip('.')}.") from None
    except (LookupError, ArithmeticError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise FileFormatError(f"Cannot load {label}: its contents are damaged or malformed ({error!r}).") from error


def _decode(document: Any, arrays: dict[str, np.ndarray]) -> SavedModel:
    tensors = [_rebuild(entry, arrays[entry["array"]]) for entry in document["tensors"]]

    def decode_variant(entry: Any) -> Variant:
        state = tuple(random_state if number == "random" else tensors[number] for number in entry["state"])
        function = Function(decode_graph(entry["graph"], arrays), state, tuple(entry["writes"]))
        return Variant(function, decode_nest(entry["results"]), decode_nest(entry["layer_calls"]))

    methods = {
        name: Method(
            {key: decode_nest(nest) for key, nest in entry["parameters"]},
            {mode: decode_variant(variant) for mode, variant in entry["variants"].items()},
            entry["train_refusal"],
        )
        for name, entry in document["methods"].items()
    }
    state = {key: tensors[number] for key, number in document["state"]}
    return SavedModel(methods, state, decode_nest(document["metadata"]))


def _rebuild(entry: Any, array: np.ndarray) -> Tensor:
    tensor = wrap(Value.of(array), kind=Parameter if entry["kind"] == "parameter" else Tensor)
    tensor._name, tensor.persistable = entry["name"], entry["kind"] != "captured"
    if isinstance(tensor, Parameter):
        tensor.stop_gradient = False  # gives it an edge, so that it can be thawed in a Program too
        tensor.stop_gradient = not entry["trainable"]
        tensor.optimize_attr, tensor.need_clip = {"learning_rate": entry["learning_rate"]}, entry["need_clip"]
    return tensor


def encode_nest(nest: object) -> object:
    if isinstance(nest, Slot):
        return {nest.kind: nest.index}
    if isinstance(nest, dict):
        return {"dict": [[encode_nest(key), encode_nest(item)] for key, item in nest.items()]}
    if isinstance(nest, tuple) and hasattr(nest, "_fields"):
        return {"namedtuple": type(nest).__name__, "fields": encode_nest(nest._asdict())}  # type: ignore[attr-defined]
    if isinstance(nest, (list, tuple)):
        return {"list" if isinstance(nest, list) else "tuple": [encode_nest(item) for item in nest]}
    nest = nest.item() if isinstance(nest, np.generic) else nest
    if isinstance(nest, float) and not math.isfinite(nest):
        return {"float": repr(nest)}
    if nest is None or isinstance(nest, (bool, int, float, str)):
        return nest
    raise TypeError(
        f"A saved model cannot hold a {type(nest).__name__}. Its arguments, results and metadata may be tensors, "
        "numbers, strings and None, in lists, tuples and dicts."
    )


def decode_nest(data: Any) -> Any:
    match data:
        case {"tensor": index} | {"number": index} | {"tensors": index} | {"numbers": index}:
            return Slot(index, *data)
        case {"dict": pairs}:
            return {decode_nest(key): decode_nest(item) for key, item in pairs}
        case {"namedtuple": name, "fields": fields}:
            values = decode_nest(fields)
            return collections.namedtuple(name, values, rename=True)(*values.values())
        case {"list": items}:
            return [decode_nest(item) for item in items]
        case {"tuple": items}:
            return tuple(decode_nest(item) for item in items)
        case {"float": text}:
            return float(text)
    return data
