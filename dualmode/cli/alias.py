"""Make `import paddle` give dualmode in this whole environment, and tell pip that paddlepaddle is installed."""

from __future__ import annotations

import argparse
import importlib.metadata
import sysconfig
from pathlib import Path

from dualmode import version
from dualmode.compat import stand_in

_SUMMARY = "A stand-in that gives dualmode. It is not PaddlePaddle."
_METADATA = {"Metadata-Version": "2.1", "Name": "paddlepaddle", "Version": version.full_version, "Summary": _SUMMARY}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--into", type=Path, help="a folder on Python's path; by default, this Python's site-packages")


def main(options: argparse.Namespace) -> int:
    folder = options.into or Path(sysconfig.get_path("purelib"))
    installed = [
        each for each in importlib.metadata.distributions(path=[str(folder)]) if each.name.startswith("paddlepaddle")
    ]
    if (folder / "paddle").exists() or any(each.metadata["Summary"] != _SUMMARY for each in installed):
        raise FileExistsError(f"The real Paddle is installed in {folder}. Uninstall it, or use another environment.")
    record = f"paddlepaddle-{version.full_version}.dist-info"
    files = {
        "paddle.py": stand_in.SOURCE.read_text(),
        f"{record}/METADATA": "".join(f"{key}: {value}\n" for key, value in _METADATA.items()),
        f"{record}/INSTALLER": "dualmode\n",
    }
    files[f"{record}/RECORD"] = "".join(f"{name},,\n" for name in (*files, f"{record}/RECORD"))
    (folder / record).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    print(f"`import paddle` now gives dualmode in {folder}. To undo that, run `pip uninstall paddlepaddle`.")
    return 0
