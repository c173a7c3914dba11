"""Finding a model's file, in any format, from a prefix, a folder or a file name."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

from dualmode.formats.native import model_file
from dualmode.formats.paddle import file_names
from dualmode.io.paths import PathLike


def candidates(path: PathLike, paddle_only: bool = False) -> list[Path]:
    """The files of models that a prefix, a folder or a file name may mean."""
    text = os.fspath(path)
    # Saving adds the suffix to any prefix, even to one that looks like a file's name.
    prefixes = list(dict.fromkeys([text, file_names.prefix_of(text)]))
    found = [file for each in prefixes if (file := Path(each + model_file.SUFFIX)).is_file() and not paddle_only][:1]
    if os.path.basename(text) == model_file.LEGACY_NAME and not paddle_only:
        found += [file for file in [Path(text).with_name(model_file.NAME_IN_FOLDER)] if file.is_file()]
        found += [Path(text)] * os.path.isfile(text)
    elif os.path.isfile(text):
        is_program = text.endswith(".pdmodel") or file_names.is_program(Path(text))
        found += [Path(text)] * (is_program or not found)
    else:
        found += [file for each in prefixes for file in file_names.programs_at(each)]
    return found or (_in_folder(Path(text), paddle_only) if os.path.isdir(text) else [])


def locate(path: PathLike, paddle_only: bool = False) -> Path:
    """The file meant by a prefix, a folder or a file name. Of several kinds at one prefix, it is the newest."""
    text, found = os.fspath(path), candidates(path, paddle_only)
    prefix = file_names.prefix_of(text)
    if not found and paddle_only:
        raise FileNotFoundError(f"There is no .pdmodel, .json or __model__ file of Paddle's at {text}.")
    if not found and os.path.isfile(prefix + ".pdparams"):
        raise FileNotFoundError(
            f"There is no saved model at {text}, only the checkpoint {prefix}.pdparams, which has weights and no "
            "Program. Open it with `load`, or save the model with jit.save."
        )
    if not found:
        raise FileNotFoundError(
            f"There is no saved model at {text}: {prefix.removesuffix(model_file.SUFFIX)}{model_file.SUFFIX} does not "
            "exist, and neither does a .pdmodel, .json or __model__ file of Paddle's."
        )
    # Each time is read once, since another process may be saving the model again.
    times = {file: file.stat().st_mtime_ns for file in found}
    # The two files of a save in both formats have one time, and ours comes first.
    newest = max(times, key=times.__getitem__)
    if others := [str(file) for file, time in times.items() if time != times[newest]]:
        warnings.warn(
            f"Opening {newest}, the newest file of this model, and not {' or '.join(others)}. "
            "Remove or rename the one that you do not want.",
            stacklevel=4,
        )
    return newest


def _in_folder(folder: Path, paddle_only: bool) -> list[Path]:
    own = [] if paddle_only else sorted(folder.glob("*" + model_file.SUFFIX))
    found = [*own, *file_names.programs_in(folder)]
    if (legacy := folder / model_file.LEGACY_NAME).is_file() and legacy not in found:
        found.append(legacy)
    usual = [file for file in found if file.stem in ("model", "__model__")]
    if not usual and len({file.stem for file in found}) > 1:
        raise ValueError(f"{folder} holds several models: {', '.join(each.name for each in found)}. Name one of them.")
    return usual or found
