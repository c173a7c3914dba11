"""Inference models as folders."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dualmode import static
from dualmode.core.context import eagerly
from dualmode.core.tensor import Tensor
from dualmode.fluid.io.variables import plain_program
from dualmode.formats.native import model_file
from dualmode.formats.paddle import file_names
from dualmode.formats.saving import PREFIX_IN_FOLDER, Format, write_in_folder
from dualmode.foundation.nests import listed
from dualmode.io.paths import PathLike
from dualmode.static.executor import Executor
from dualmode.static.inference_io import inference_model

__all__ = ["load_inference_model", "save_inference_model"]


def save_inference_model(
    dirname: PathLike,
    feeded_var_names: str | Sequence[str],
    target_vars: Tensor | Sequence[Tensor],
    executor: Executor | None,
    main_program: static.Program | None = None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    export_for_deployment: bool = True,
    program_only: bool = False,
    *,
    format: Format = "dualmode",
) -> list[str]:
    """Write the test-mode path from the feeds to the targets, and return the targets' names.

    The folder gets `__model__`, in dualmode's format, and unless `program_only` a file for each weight or one for all.
    With `format="paddle"` it gets `model.pdmodel` and `model.pdiparams`, unless they are given other names.
    """
    feeds, targets = listed(feeded_var_names), listed(target_vars)
    if not all(isinstance(name, str) for name in feeds):
        raise TypeError("feeded_var_names takes the names of the inputs, such as [image.name].")
    model = inference_model(plain_program(main_program), feeds, targets)
    with eagerly():
        write_in_folder(model, Path(dirname), format, _base(model_filename), _base(params_filename), not program_only)
    return [target.name for target in targets]


def load_inference_model(
    dirname: PathLike,
    executor: Executor | None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    pserver_endpoints: Sequence[str] | None = None,
) -> list[Any]:
    """Load a saved model as `[program, feed names, fetch variables]`. Its weights go to the global scope."""
    if pserver_endpoints:
        raise NotImplementedError("Parameter servers are not supported.")
    has_rival = file_names.pair_at(Path(dirname, PREFIX_IN_FOLDER))[0].is_file()  # then the newer one is opened
    if model_filename is None and Path(dirname, model_file.LEGACY_NAME).is_file() and not has_rival:
        model_filename = model_file.LEGACY_NAME
    return static.load_inference_model(dirname, executor, _base(model_filename), _base(params_filename))


def _base(filename: str | None) -> str | None:
    return filename and os.path.basename(filename)
