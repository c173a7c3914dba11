"""Types of argument that several sub-commands take."""

import argparse
from pathlib import Path


def existing_path(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text)


def script_path(text: str) -> Path:
    if text.endswith(".ipynb"):  # its JSON may run as Python, and do nothing
        raise argparse.ArgumentTypeError(f"{text} is a notebook. Export it with `jupyter nbconvert --to script`")
    return existing_path(text)
