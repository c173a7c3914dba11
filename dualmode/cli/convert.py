"""Turn a saved model, of Paddle's or ours, into a .dualmode file, an ONNX file or Paddle's files."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from dualmode import onnx
from dualmode.cli import calibration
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
    name = model_file.NAME_IN_FOLDER if program.name == model_file.LEGACY_NAME else program.name
    return program.with_name(name).with_suffix("")


def _specs(layer: TranslatedLayer, shapes: list[tuple[str, list[int]]]) -> list[Any]:
    specs = list(layer._input_specs("forward").values())
    names = [str(leaf.name) for leaf in nests.leaves(specs) if isinstance(leaf, InputSpec)]
    given = {name or (names[0] if len(names) == 1 else ""): sizes for name, sizes in shapes}
    if unknown := sorted(given.keys() - set(names)):
        raise ValueError(f"--shape names {unknown[0]!r}, and the model's inputs are {names}.")
    return nests.map_leaves(
        lambda leaf: InputSpec(given[leaf.name], leaf.dtype, leaf.name) if getattr(leaf, "name", 0) in given else leaf,
        specs,
    )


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
            inputs = calibration.batches(options.int8, [leaf for leaf in leaves if isinstance(leaf, InputSpec)])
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
