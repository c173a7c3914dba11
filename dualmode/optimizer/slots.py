"""The state that an optimizer keeps for each parameter, and its form in a checkpoint."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode.core.context import state
from dualmode.core.operands import cast_to, dtype_of, host_array
from dualmode.core.sharding import shard_in_place
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, names
from dualmode.foundation.annotations import NumpyDType
from dualmode.nn.initializer import Assign, Constant
from dualmode.nn.param_attr import create_state
from dualmode.optimizer.copy_numbers import renumbered

Starts = dict[str, tuple[Sequence[int] | None, float]]

_MASTER = "fp32_master"


def working_dtype(parameter: Tensor) -> NumpyDType:
    """Updates are computed, and slots kept, in at least 32 bits."""
    return dtypes.FLOAT64 if dtype_of(parameter) == dtypes.FLOAT64 else dtypes.FLOAT32


def _stem(key: str) -> str:
    """`<parameter>_<kind>`, without the counters that depend on what else the saving process had made."""
    return re.sub(rf"_{_MASTER}_\d+(?=_)|_\d+$", "", key)


class Slots:
    #: Given a parameter and a new slot of it, shards that further.
    place: Callable[[Tensor, Tensor], None] | None = None

    def __init__(self) -> None:
        #: By the parameter's id: the parameter, and its master weight or itself followed by its slots.
        self._held: dict[int, tuple[Tensor, list[Tensor]]] = {}
        #: Slots by their keys in a checkpoint, and master weights by their parameters' names.
        self._slots: dict[str, Tensor] = {}
        self._masters: dict[str, Tensor] = {}
        #: Loaded values for which nothing exists yet: (key, value) by stem, and master weights.
        self._waiting: dict[str, tuple[str, np.ndarray]] = {}
        self._waiting_masters: dict[str, np.ndarray] = {}

    def of(self, parameter: Tensor, starts: Callable[[], Starts], multi_precision: bool) -> list[Tensor]:
        """The tensors that an update replaces. They are made on first use."""
        if id(parameter) not in self._held:
            dtype, prefix, held = working_dtype(parameter), parameter.name, [parameter]
            if multi_precision and dtype_of(parameter) != dtype:
                prefix, held = f"{prefix}_{_MASTER}_0", [self._new_master(parameter)]
            for kind, (shape, start) in starts().items():
                loaded = self._waiting.pop(f"{parameter.name}_{kind}", None)
                initializer = Constant(start) if loaded is None else Assign(loaded[1])
                held.append(
                    create_state(names.generate(f"{prefix}_{kind}"), shape or parameter.shape, dtype, initializer)
                )
                self._slots[f"{prefix}_{kind}_0"] = held[-1]
            self._held[id(parameter)] = parameter, held
            self._spread(parameter, held)
        return self._held[id(parameter)][1]

    def place_by(self, place: Callable[[Tensor, Tensor], None]) -> None:
        self.place = place
        for parameter, held in self._held.values():
            self._spread(parameter, held)

    def _spread(self, parameter: Tensor, held: Sequence[Tensor]) -> None:
        for slot in held:
            if slot is not parameter and parameter._layout is not None and slot.shape == parameter.shape:
                shard_in_place(slot, parameter._layout)
            if slot is not parameter and self.place is not None:
                self.place(parameter, slot)

    def _new_master(self, parameter: Tensor) -> Tensor:
        def copy(master: Tensor) -> None:
            state.mode.rebind(master, cast_to(parameter, dtypes.FLOAT32), tracked=False)

        loaded = self._waiting_masters.pop(parameter.name, None)
        name = names.generate(f"{parameter.name}_{_MASTER}")
        master = create_state(name, parameter.shape, dtypes.FLOAT32, copy if loaded is None else Assign(loaded))
        self._masters[parameter.name] = master
        return master

    def state_dict(self) -> dict[str, Any]:
        saved: dict[str, Any] = {key: state.mode.constant(array) for key, array in self._waiting.values()} | self._slots
        masters = {name: state.mode.constant(array) for name, array in self._waiting_masters.items()} | self._masters
        return saved | ({"master_weights": masters} if masters else {})

    def load(self, saved: Mapping[str, Any], expected: Sequence[tuple[Tensor, Starts]]) -> None:
        """Take over saved values, after checking all of them against the `expected` slots."""
        masters = {name: host_array(np.asarray(value)) for name, value in saved.get("master_weights", {}).items()}
        loaded = {
            _stem(key): (key, host_array(np.asarray(value)))
            for key, value in saved.items()
            if not isinstance(value, Mapping)
        }
        if any("_deepcopy_" in key for key in [*loaded, *masters]):
            masters = renumbered(masters, [each for each, _ in expected])
            loaded = renumbered(loaded, [each for each, _ in expected])
            loaded = {stem: (f"{stem}_0", array) for stem, (_, array) in loaded.items()}
        shapes = {
            f"{parameter.name}_{kind}": list(shape or parameter.shape)
            for parameter, starts in expected
            for kind, (shape, _) in starts.items()
        }
        if loaded and shapes:
            _check_fit(loaded, shapes)
        for key, slot in self._slots.items():
            if _stem(key) in loaded:
                Assign(loaded.pop(_stem(key))[1])(slot)
        for name in self._masters.keys() & masters.keys():
            Assign(masters.pop(name))(self._masters[name])
        self._waiting, self._waiting_masters = loaded, masters


def _check_fit(loaded: Mapping[str, tuple[str, np.ndarray]], shapes: Mapping[str, list[int]]) -> None:
    strangers = [key for stem, (key, _) in loaded.items() if stem not in shapes]
    if len(strangers) == len(loaded):
        raise ValueError(
            f"The state has slots such as {strangers[0]!r}, but this optimizer needs ones such as "
            f"'{next(iter(shapes))}_0'. Use the same kind of optimizer, and give the parameters the same names: "
            "build the model in a new process or under utils.unique_name.guard()."
        )
    for stem, (key, array) in loaded.items():
        if stem in shapes and list(array.shape) != shapes[stem]:
            raise ValueError(f"{key} has shape {list(array.shape)} in the state, but {shapes[stem]} is needed.")
    if strangers:
        warnings.warn(f"{len(strangers)} saved slots, such as {strangers[0]!r}, fit no parameter.", stacklevel=4)
