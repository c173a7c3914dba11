"""Run a script in which `import paddle` gives dualmode."""

from __future__ import annotations

import argparse
import os
import runpy
import sys

from dualmode.cli.arguments import script_path
from dualmode.compat import install, stand_in
from dualmode.foundation import flags

_BOTH_FORMATS = "FLAGS_save_both_formats"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--paddle", choices=["1.8", "2.6", "3.3"], help="the release that the script was written for")
    parser.add_argument("script", type=script_path, help="a Python file")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the script")


def main(options: argparse.Namespace) -> int:
    install(options.paddle)
    # Paddle's toolkits look for the files that Paddle would have written, in this process and in its children.
    flags.set_flags({_BOTH_FORMATS: os.environ.setdefault(_BOTH_FORMATS, "1")})
    stand_in.offer_to_children(options.paddle)
    sys.argv = [str(options.script), *options.arguments]
    sys.path.insert(0, str(options.script.resolve().parent))
    runpy.run_path(str(options.script), run_name="__main__")
    return 0
