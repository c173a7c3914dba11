"""State dicts to and from `.pdparams` and `.pdopt`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dualmode.core.tensor import Parameter
from dualmode.io import checkpoint
from dualmode.io.paths import PathLike, require_file_name
from dualmode.static.persistence import checkpoint_prefix, read_pair, without_tables

__all__ = ["load_dygraph", "save_dygraph"]


def save_dygraph(state_dict: Mapping[str, object], model_path: PathLike) -> None:
    """Write a layer's state to `<path>.pdparams`, or an optimizer's, which has no parameters, to `<path>.pdopt`."""
    suffix = ".pdparams" if any(isinstance(value, Parameter) for value in state_dict.values()) else ".pdopt"
    checkpoint.save(dict(state_dict), f"{require_file_name(model_path)}{suffix}")


def load_dygraph(model_path: PathLike, keep_name_table: bool = False) -> tuple[Any, Any]:
    """The layer's state and the optimizer's, as dicts of arrays. One that was not saved is None."""
    prefix = checkpoint_prefix(model_path)
    parameters, others = read_pair(prefix)
    if parameters is None and others is None:
        raise FileNotFoundError(f"There is no checkpoint at {prefix}.pdparams or {prefix}.pdopt.")
    return parameters if keep_name_table else parameters and without_tables(parameters), others and without_tables(
        others
    )
