"""List the Paddle names in a program that dualmode lacks or refuses, without running it."""

from __future__ import annotations

import argparse
import sys

from dualmode.cli.arguments import existing_path
from dualmode.cli.sources import sources
from dualmode.compat.lookup import lacking_part, refusal
from dualmode.compat.scanning import paddle_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=existing_path, metavar="PATH", help="a Python file, a notebook, or a folder of them"
    )
    parser.epilog = "The exit status is 1 if a name is lacking or refused, 2 if a file is unreadable or none is found."


def main(options: argparse.Namespace) -> int:
    used, lacking, unread, checked = set(), set(), [], 0
    for path in options.paths:
        found = list(sources(path, set()))
        if not found:
            unread.append(f"{path}: not checked: it holds no Python file and no notebook")
        for source in found:
            unread += source.unread
            checked += bool(source.places or not source.unread)
            for line, name in paddle_names(source.tree):
                used.add(name)
                if lacking_part(name):
                    lacking.add(name)
                    problem = f"refuses {name} when called: {why}" if (why := refusal(name)) else f"lacks {name}"
                    print(f"{source.place(line)}: dualmode {problem}")
    for message in unread:
        print(message, file=sys.stderr)
    print(f"Files checked: {checked}. Paddle names used: {len(used)}. Lacking: {len(lacking)}.")
    return 2 if unread else int(bool(lacking))
