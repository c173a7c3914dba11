"""Turn a model that Paddle saved into a .dualmode file."""

from __future__ import annotations

import argparse
from pathlib import Path

from dualmode.cli.arguments import existing_path
from dualmode.core.context import eagerly
from dualmode.formats import loading, locating
from dualmode.formats.native import model_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the model's prefix, folder or program file")
    parser.add_argument("output", nargs="?", metavar="OUTPUT", help="a prefix or file name; by default, beside MODEL")
    parser.add_argument("--params", type=existing_path, help="the file of all the weights, if it has an unusual name")


def _default_output(program: Path) -> Path:
    """Where the path that found the Paddle model finds the new file."""
    return (
        program.with_name(model_file.NAME_IN_FOLDER)
        if program.name == "__model__"
        else program.with_suffix(model_file.SUFFIX)
    )


def main(options: argparse.Namespace) -> int:
    program = locating.locate(options.model, paddle_only=True)
    output = _default_output(program) if options.output is None else model_file.file_for_prefix(options.output)
    with eagerly():
        model_file.write(loading.read_file(program, options.params), output)
    print(f"Wrote {output} from {program}.")
    return 0
