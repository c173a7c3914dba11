"""What Paddle calls a model's files, and how its programs start."""

from __future__ import annotations

import os
from pathlib import Path

from dualmode.io.paths import PathLike, require_file_name

PROGRAM_SUFFIXES = (".json", ".pdmodel")
_WEIGHTS_SUFFIX = ".pdiparams"
#: After the name of the weights, for the file that has their `state_dict` keys.
NOTES_SUFFIX = ".info"
#: What 1.x users called the two files.
_PROGRAM_NAMES = ("__model__", "model")
_WEIGHTS_NAMES = ("__params__", "params", "__variables__")


def is_json(data: bytes) -> bool:
    """Whether this starts a JSON object, in any Unicode encoding. A protobuf program starts with a block's tag."""
    text = data[:256].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").lstrip()
    return text[:1] == b"{" and text[1:].lstrip()[:1] == b'"'


def is_program(file: Path) -> bool:
    """Whether the file starts as one of Paddle's programs does."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(256)
    if is_json(start):
        return any(key in start.replace(b"\0", b"") for key in (b'"base_code"', b'"program"'))
    return start[:1] == b"\n" and b"\x08\x00\x10" in start[2:10]  # block 0, and then its parent


def prefix_of(path: str) -> str:
    stem, suffix = os.path.splitext(path)
    return stem if suffix in PROGRAM_SUFFIXES else path


def pair_at(prefix: PathLike) -> tuple[Path, Path]:
    """The protobuf program and the weights that are saved under a prefix."""
    path = require_file_name(prefix)
    stem = path.name.removesuffix(".pdmodel")
    return path.with_name(stem + ".pdmodel"), path.with_name(stem + _WEIGHTS_SUFFIX)


def programs_at(prefix: str) -> list[Path]:
    """A `.json` beside a model is often something else, such as its settings."""
    json, protobuf = (Path(prefix + suffix) for suffix in PROGRAM_SUFFIXES)
    return [json] * is_program(json) + [protobuf] * protobuf.is_file()


def programs_in(folder: Path) -> list[Path]:
    return [
        file
        for file in sorted(folder.iterdir())
        if (file.suffix == ".pdmodel" and file.is_file())
        or ((file.suffix == ".json" or file.name in _PROGRAM_NAMES) and is_program(file))
    ]


def combined_weights(program: Path) -> Path | None:
    """The one file with all the weights of this program, if there is one under a usual name."""
    names = [program.stem + _WEIGHTS_SUFFIX, *(() if program.suffix in PROGRAM_SUFFIXES else _WEIGHTS_NAMES)]
    return next((file for name in names if (file := program.with_name(name)).is_file()), None)
