"""A Program's parameters and optimizer state, to and from checkpoints and dicts of arrays."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dualmode.core.tensor import Parameter, Tensor
from dualmode.formats import file_sets, variable_files
from dualmode.formats.native import container
from dualmode.formats.native.model_file import LEGACY_NAME
from dualmode.foundation.errors import FileFormatError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io import checkpoint
from dualmode.io.checkpoint import COMPANION_KEY
from dualmode.io.paths import PathLike, require_file_name
from dualmode.static.executor import Executor
from dualmode.static.program import Program

_SUFFIXES = (".pdparams", ".pdopt", ".pdmodel")


def state_files(program: Program, name: str, protocol: int = 4) -> list[tuple[str, bytes]]:
    parameters, others = (
        {key: np.array(value) for key, value in program.state_dict(mode).items()} for mode in ("param", "opt")
    )
    files = []
    for suffix, values in (".pdparams", parameters), (".pdopt", others | {COMPANION_KEY: container.digest(parameters)}):
        checkpoint.save(values, buffer := io.BytesIO(), protocol)
        files.append((name + suffix, buffer.getvalue()))
    return files


def save(program: Program, model_path: PathLike, protocol: int = 4) -> None:
    """Write the parameters to `<path>.pdparams`, and the rest of the Program's state to `<path>.pdopt`."""
    prefix = require_file_name(model_path)
    file_sets.write(prefix.parent, state_files(program, prefix.name, protocol))


def read_pair(prefix: Path) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """The contents of `.pdparams` and of `.pdopt`, with their name tables. None stands for an absent file."""
    files = [prefix.name + suffix for suffix in (".pdparams", ".pdopt")]
    with file_sets.reading(prefix.parent, files):
        parameters, others = (
            checkpoint.load(path, return_numpy=True, keep_name_table=True) if path.exists() else None
            for path in map(prefix.with_name, files)
        )
    checksum = others and others.pop(COMPANION_KEY, None)
    if checksum and parameters is not None and checksum != container.digest(without_tables(parameters)):
        raise FileFormatError(
            f"{files[0]} and {files[1]} in {prefix.parent} come from different saves. "
            f"Restore the matching file, or remove {files[1]} to load the parameters alone."
        )
    return parameters, others


def without_tables(contents: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in contents.items() if not key.endswith("@@")}


def checkpoint_prefix(model_path: PathLike) -> Path:
    prefix, suffix = os.path.splitext(model_path)
    is_prefix = any(os.path.exists(f"{os.fspath(model_path)}{each}") for each in (".pdparams", ".pdopt"))
    return Path(prefix if suffix in _SUFFIXES and not is_prefix else model_path)


def _legacy_state(path: Path, var_list: Sequence[Tensor] | None) -> dict[str, np.ndarray]:
    """What `fluid.io.save_vars` and its relatives wrote: a folder, or one combined file."""
    if var_list is not None:
        names = [each.name for each in var_list]
    elif path.is_dir():
        found = (each.relative_to(path) for each in sorted(path.rglob("*")) if each.is_file())
        names = [each.as_posix() for each in found if each.parts[0][0] != "." and each.name != LEGACY_NAME]
    else:
        raise ValueError(f"{path} is a combined file, which holds no names. Give the saved variables as var_list.")
    records = (
        variable_files.read(path, names, None) if path.is_dir() else variable_files.read(path.parent, names, path.name)
    )
    return {name: record.array for name, record in records.items()}


def load_program_state(model_path: PathLike, var_list: Sequence[Tensor] | None = None) -> dict[str, np.ndarray]:
    """The arrays that `save` or `fluid.io.save_vars` wrote, by variable name."""
    prefix = checkpoint_prefix(model_path)
    if not os.path.exists(f"{prefix}.pdparams") and prefix.exists():
        return _legacy_state(prefix, var_list)
    parameters, others = read_pair(prefix)
    if parameters is None:
        raise FileNotFoundError(f"There is no checkpoint at {prefix}.pdparams.")
    arrays = without_tables(parameters | (others or {}))
    if var_list is None:
        return arrays
    if missing := [each.name for each in var_list if each.name not in arrays]:
        raise ValueError(f"The checkpoint at {prefix} has no value for {missing}.")
    return {each.name: arrays[each.name] for each in var_list}


def set_program_state(program: Program, state_dict: Mapping[str, object]) -> None:
    """Give the Program's variables these values in the global scope. Nothing changes unless all of them fit."""
    program.set_state_dict(state_dict)


def load(
    program: Program, model_path: PathLike, executor: Executor | None = None, var_list: Sequence[Tensor] | None = None
) -> None:
    """Restore what `save` wrote, or only the variables in `var_list`.

    Args:
        program: The Program whose variables get their values, in the global scope.
        model_path: The path that `save` was given.
        executor: Ignored.
        var_list: The variables to restore. None means all.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> import tempfile
        >>> paddle.enable_static()
        >>> main, startup = fluid.Program(), fluid.Program()
        >>> with fluid.program_guard(main, startup):
        ...     weight = fluid.layers.create_parameter([2], "float32", attr=fluid.initializer.Constant(3.0))
        >>> _ = fluid.Executor().run(startup)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fluid.save(main, f"{folder}/model")
        ...     with fluid.scope_guard(fluid.Scope()):
        ...         fluid.load(main, f"{folder}/model")
        ...         print(fluid.Executor().run(main, fetch_list=[weight])[0])
        [3. 3.]
        >>> paddle.disable_static()
    """
    arrays, variables = load_program_state(model_path, var_list), program._state_variables()
    missing = [name for name in variables if name not in arrays and var_list is None]
    if lost := [name for name in missing if isinstance(variables[name], Parameter)]:
        raise ValueError(f"The checkpoint at {model_path} has no value for the parameters {lost}.")
    if missing:
        warn_at_user_line(f"The checkpoint at {model_path} has no value for {missing}, which stay as they are.")
    program.set_state_dict({name: array for name, array in arrays.items() if name in variables})
