"""A Program's variables to and from files, one for each or one for all."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from dualmode.core.tensor import Parameter, Tensor
from dualmode.core.value import Value
from dualmode.formats import file_sets, variable_files
from dualmode.formats.tensor_records import TensorRecord
from dualmode.io.paths import PathLike, require_file_name
from dualmode.static import CompiledProgram, Program, default_main_program, global_scope
from dualmode.static.executor import Executor
from dualmode.static.persistence import state_files
from dualmode.static.scope import DenseTensor, fitted_array

__all__ = [
    "get_parameter_value",
    "get_parameter_value_by_name",
    "get_program_parameter",
    "get_program_persistable_vars",
    "is_parameter",
    "is_persistable",
    "load_params",
    "load_persistables",
    "load_vars",
    "save",
    "save_params",
    "save_persistables",
    "save_vars",
]

Predicate = Callable[[Tensor], bool] | None


def is_parameter(var: Tensor) -> bool:
    """Whether the variable is a parameter, trainable or not."""
    return isinstance(var, Parameter)


def is_persistable(var: Tensor) -> bool:
    """Whether the variable keeps its value between runs."""
    return var.persistable


def plain_program(program: Program | CompiledProgram | None) -> Program:
    program = program._program if isinstance(program, CompiledProgram) else program or default_main_program()
    if not isinstance(program, Program):
        raise TypeError(f"main_program must be a Program, not a {type(program).__name__}.")
    return program


def get_program_parameter(program: Program) -> list[Tensor]:
    """The Program's parameters."""
    return list(plain_program(program).all_parameters())


def get_program_persistable_vars(program: Program) -> list[Tensor]:
    """The Program's parameters and other state."""
    return list(plain_program(program)._state_variables().values())


def get_parameter_value(para: Tensor, executor: Executor | None) -> np.ndarray:
    """The parameter's value in the global scope, as an array."""
    held = global_scope()._require(para.name) if _in_scope(para) else para
    return DenseTensor(held).__array__()


def get_parameter_value_by_name(name: str, executor: Executor | None, program: Program | None = None) -> np.ndarray:
    """The value in the global scope of the parameter of this name, as an array."""
    return get_parameter_value(plain_program(program).global_block().var(name), executor)


def _in_scope(variable: Tensor) -> bool:
    """False for an eager tensor that a Program uses, which holds its own value."""
    return not isinstance(variable._value, Value)


def _chosen(
    program: Program | CompiledProgram | None, variables: Iterable[Tensor] | None, predicate: Predicate
) -> dict[str, Tensor]:
    if variables is None:
        variables = [
            each for each in filter(predicate or is_persistable, plain_program(program).list_vars()) if each.persistable
        ]
    return {each.name: each for each in variables}


def _placed(dirname: PathLike, filename: str | None) -> tuple[Path, str | None]:
    if filename is None:
        return Path(dirname), None
    path = Path(dirname or "", filename)
    return path.parent, path.name


def save_vars(
    executor: Executor | None,
    dirname: PathLike,
    main_program: Program | None = None,
    vars: Iterable[Tensor] | None = None,
    predicate: Predicate = None,
    filename: str | None = None,
) -> None:
    """Write `vars`, or the Program's state that `predicate` picks, to files named after them or to `filename`."""
    chosen = _chosen(main_program, vars, predicate)
    records = {name: TensorRecord(get_parameter_value(each, executor)) for name, each in chosen.items()}
    folder, combined = _placed(dirname, filename)
    file_sets.write(folder, variable_files.contents(records, combined))


def load_vars(
    executor: Executor | None,
    dirname: PathLike,
    main_program: Program | None = None,
    vars: Iterable[Tensor] | None = None,
    predicate: Predicate = None,
    filename: str | None = None,
) -> None:
    """Restore what `save_vars` wrote into the global scope. Nothing changes unless every variable fits."""
    chosen = _chosen(main_program, vars, predicate)
    folder, combined = _placed(dirname, filename)
    records = variable_files.read(folder, chosen, combined)
    arrays = {name: fitted_array(chosen[name], record.array) for name, record in records.items()}
    for name, array in arrays.items():
        (global_scope().var(name).get_tensor() if _in_scope(chosen[name]) else DenseTensor(chosen[name])).set(array)


def save_params(
    executor: Executor | None, dirname: PathLike, main_program: Program | None = None, filename: str | None = None
) -> None:
    """Write the parameters, without the optimizer's state."""
    save_vars(executor, dirname, main_program, None, is_parameter, filename)


def load_params(
    executor: Executor | None, dirname: PathLike, main_program: Program | None = None, filename: str | None = None
) -> None:
    """Restore the parameters."""
    load_vars(executor, dirname, main_program, None, is_parameter, filename)


def save_persistables(
    executor: Executor | None, dirname: PathLike, main_program: Program | None = None, filename: str | None = None
) -> None:
    """Write the parameters, the optimizer's state and the schedule's step."""
    save_vars(executor, dirname, main_program, None, is_persistable, filename)


def load_persistables(
    executor: Executor | None, dirname: PathLike, main_program: Program | None = None, filename: str | None = None
) -> None:
    """Restore what `save_persistables` wrote."""
    load_vars(executor, dirname, main_program, None, is_persistable, filename)


def save(program: Program, model_path: PathLike) -> None:
    """Write `<path>.pdparams` and `<path>.pdopt`, and to `<path>.pdmodel` a listing of the Program, as text."""
    program, prefix = plain_program(program), require_file_name(model_path)
    listing = f"{prefix.name}.pdmodel", program.to_string().encode()
    file_sets.write(prefix.parent, [*state_files(program, prefix.name), listing])
