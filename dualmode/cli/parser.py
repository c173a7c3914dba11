"""Choosing a sub-command.

Each is a module with `add_arguments(parser)` and `main(options)`; its docstring is its help.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import sys
from collections.abc import Sequence

from dualmode import version

COMMANDS = {
    "run": "cli.run",
    "check": "cli.check",
    "inspect": "cli.inspect",
    "launch": "distributed.launch",
    "convert": "cli.convert",
    "alias": "cli.alias",
}


def _own_version() -> str:
    try:
        return importlib.metadata.version("dualmode")
    except importlib.metadata.PackageNotFoundError:
        return "from a source tree"


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="dualmode", description="Run Paddle programs, and work with saved models.")
    parser.add_argument(
        "--version", action="version", version=f"dualmode {_own_version()} (Paddle API {version.full_version})"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    argv = sys.argv[1:] if argv is None else argv
    wanted = argv[:1] if argv and argv[0] in COMMANDS else COMMANDS  # a script should not wait for the others' imports
    modules = {name: importlib.import_module(f"dualmode.{COMMANDS[name]}") for name in wanted}
    for name, module in modules.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    options = parser.parse_args(argv)
    try:
        return modules[options.command].main(options)
    except (OSError, ValueError, NotImplementedError) as error:
        if options.command == "run":  # the script's own error, which its author wants to see whole
            raise
        parser.exit(2, f"dualmode {options.command}: {error}\n")
