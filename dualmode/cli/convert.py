"""Turn a saved model, of Paddle's or ours, into a .dualmode file, an ONNX file or Paddle's files."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from dualmode import onnx
from dualmode.cli.arguments import existing_path
from dualmode.core.context import eagerly
from dualmode.core.spec import InputSpec
from dualmode.formats import loading, locating
from dualmode.formats.native import model_file
from dualmode.foundation import nests
from dualmode.jit import saving
from dualmode.jit.translated_layer import TranslatedLayer


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    try:
        parts = sizes.strip("[]() ").lower().replace("x", ",").split(",")
        return name, [-1 if each.strip() in ("?", "none") else int(each) for each in parts if each.strip()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as x=-1,3,48,-1") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the model's prefix, folder or program file")
    parser.add_argument("output", nargs="?", metavar="OUTPUT", help="a prefix or file name; by default, beside MODEL")
    parser.add_argument("--to", type=str.lower, choices=("dualmode", "onnx", "paddle"), default="dualmode")
    parser.add_argument("--params", type=existing_path, help="the file of all the weights, if it has an unusual name")
    parser.add_argument(
        "--shape", type=_shape, action="append", metavar="NAME=SIZES", help="an input's shape, with -1 for an open axis"
    )
    parser.add_argument("--opset", type=int, help="for ONNX; by default 17, or the first after it that holds the model")
    parser.add_argument(
        "--int8",
        type=existing_path,
        metavar="INPUTS",
        help="quantise the ONNX file, calibrating on the rows of a .npy file, or of a .npz file's arrays by input name",
    )


def _default_output(program: Path) -> Path:
    """A prefix by which the path that found the model finds the new one."""
    return program.with_name(model_file.NAME_IN_FOLDER if program.name == "__model__" else program.name).with_suffix("")


def _specs(layer: TranslatedLayer, shapes: list[tuple[str, list[int]]]) -> list[Any]:
    specs = list(layer._input_specs("forward").values())
    names = [leaf.name for leaf in nests.leaves(specs) if isinstance(leaf, InputSpec)]
    given = {name or (names[0] if len(names) == 1 else ""): sizes for name, sizes in shapes}
    if unknown := sorted(given.keys() - set(names)):
        raise ValueError(f"--shape names {unknown[0]!r}, and the model's inputs are {names}.")
    return nests.map_leaves(
        lambda leaf: InputSpec(given[leaf.name], leaf.dtype, leaf.name) if getattr(leaf, "name", 0) in given else leaf,
        specs,
    )


def _calibration(file: Path, specs: list[InputSpec]) -> list[dict[str, np.ndarray]]:
    """Batches of one row, or of as many as the model is fixed to."""
    try:
        stored = np.load(file)
        arrays = [stored] if isinstance(stored, np.ndarray) else None
    except (ValueError, EOFError):
        raise ValueError(f"{file} is not a .npy or .npz file of numbers. Save the inputs with numpy.save.") from None
    if arrays is None:
        keys = list(stored) if len(stored) == len(specs) == 1 else [spec.name for spec in specs]
        if missing := [key for key in keys if key not in stored]:
            raise ValueError(f"{file} has the arrays {list(stored)}, and none for the input {missing[0]!r}.")
        arrays = [stored[key] for key in keys]
    if len(arrays) != len(specs):
        raise ValueError(f"The model has {len(specs)} inputs. Save them by name with numpy.savez.")
    rows = next((max(spec.shape[0], 1) for spec in specs if spec.shape), 1)
    counts = {len(array) for array, spec in zip(arrays, specs, strict=True) if spec.shape and array.ndim}
    if len(counts) > 1:
        raise ValueError(f"The arrays in {file} must have one number of rows, not {sorted(counts)}.")
    arrays = [
        array.astype(spec.dtype.name, casting="same_kind")
        if array.dtype.kind == "f" == np.dtype(spec.dtype.name).kind
        else array
        for array, spec in zip(arrays, specs, strict=True)
    ]
    return [
        {spec.name: array[at : at + rows] if array.ndim else array for array, spec in zip(arrays, specs, strict=True)}
        for at in range(0, max(counts, default=1) - rows + 1, rows)
    ]


def main(options: argparse.Namespace) -> int:
    if options.to != "onnx" and (options.opset is not None or options.int8):
        raise ValueError("--opset and --int8 are for ONNX files. Add --to onnx.")
    program = locating.locate(options.model, paddle_only=options.to == "dualmode")
    prefix = options.output or _default_output(program)
    with eagerly():
        layer = TranslatedLayer(loading.read_file(program, options.params))
    specs = options.shape and _specs(layer, options.shape)
    if options.to == "dualmode":
        output = model_file.file_for_prefix(prefix)
        with eagerly():
            saving.save(layer, output, specs) if specs else model_file.write(layer._model, output)
    elif options.to == "paddle":
        output = _paddle_file(prefix, program, options.output)
        saving.save(layer, output.with_suffix(""), specs, format="paddle")
    else:
        from dualmode.formats.onnx import writer  # slow to import

        output = writer.file_for_prefix(f"{prefix}.int8" if options.int8 and not options.output else prefix)
        if options.int8:
            leaves = nests.leaves(specs or layer._input_specs("forward"))
            inputs = _calibration(options.int8, [leaf for leaf in leaves if isinstance(leaf, InputSpec)])
            print(onnx.quantize(layer, output, inputs, specs, options.opset))
        else:
            onnx.export(layer, output, specs, options.opset)
    print(f"Wrote {output} from {program}.")
    return 0


def _paddle_file(prefix: str | Path, program: Path, given: str | None) -> Path:
    output = Path(prefix) if Path(prefix).suffix == ".pdmodel" else Path(f"{prefix}.pdmodel")
    if given is None and output.with_suffix(".pdiparams").exists() and program.suffix != model_file.SUFFIX:
        raise ValueError(f"That would replace the weights of {program}. Give another OUTPUT.")
    return output
