"""One capture made by `to_static`, with what it assumed of Python's state and what it did to that state."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator

from dualmode.capture import freezing, results, signatures
from dualmode.capture.annotations import Arguments
from dualmode.capture.capturing import recording
from dualmode.capture.conversion import converter
from dualmode.capture.locations import Location, is_same
from dualmode.capture.python_state import MAX_OBJECTS, Snapshot
from dualmode.capture.stand_ins import StandIn, with_stand_ins
from dualmode.core.context import using
from dualmode.core.function import Function, FunctionFrame
from dualmode.core.spec import InputSpec, open_aval
from dualmode.core.tensor import Parameter, Tensor
from dualmode.foundation import nests
from dualmode.foundation.errors import CaptureError
from dualmode.ir.graph import Aval
from dualmode.nn.layer.layers import Layer


class RecordedCall:
    def __init__(
        self,
        function: Callable[..., object],
        layer: Layer | None,
        arguments: Arguments,
        declared: dict[int, InputSpec],
        may_run_eagerly: bool,
    ) -> None:
        def declare(leaf: object) -> StandIn | None:
            if not isinstance(leaf, Tensor):
                return None
            if (spec := declared.get(id(leaf))) is None:
                return StandIn(leaf._value.aval, leaf._stop)
            return StandIn(open_aval(spec.shape, spec.dtype), leaf._stop, spec.name)

        frame = FunctionFrame()
        args, kwargs = with_stand_ins(frame, arguments, declare, shares_repeats=True)
        self._objects = _objects(arguments)
        self._before = Snapshot(function, layer, *self._objects)
        containers = [(each, Snapshot(each)) for each in _containers((*args, *kwargs.values()))]
        convert = converter()
        with recording(frame, layer, self._before, freezing.refuse, convert=convert, may_run_eagerly=may_run_eagerly):
            outputs: list[Tensor] = []
            self._results = results.with_slots(convert(function)(*args, **kwargs), outputs)
            self._changed_arguments = {
                position: results.with_slots(container, outputs)
                for position, (container, before) in enumerate(containers)
                if any(place.holder is container for place in before.changes())
            }
            if not self._before.is_whole:
                raise CaptureError(f"it can reach over {MAX_OBJECTS:,} Python objects, too many to watch for changes.")
            self._effects = self._take_effects(outputs)
            self.function = frame.finish(outputs)
        self._handles = [capture.handle for capture in frame.captures.values()]
        self._kinds = _kinds(self._handles)
        self.last_change = "another object is passed each time"

    def _take_effects(self, outputs: list[Tensor]) -> dict[Location, object]:
        effects = {}
        for place, new in self._before.changes().items():
            old = self._before.before(place)
            is_appended = place.is_sequence and is_same(tuple(old), tuple(new[: len(old)]))
            if is_appended and all(map(signatures.is_plain, nests.leaves(new[len(old) :]))):
                self._before.ignore(place.holder)  # a log, which like print is written only while capturing
            else:
                effects[place] = (
                    results.with_slots(new, outputs, keeps_outer=True) if results.holds_captured(new) else new
                )
        self._before.restore(effects)
        return effects

    def match(self, arguments: Arguments) -> Function | None:
        """The function to run, unless Python would now do something else than it did."""
        if not all(a is b for a, b in zip(self._objects, _objects(arguments), strict=True)):
            return None
        swaps: dict[int, Tensor] = {}
        for place, new in self._before.changes().items():
            if not self._only_tensors_differ(self._before.before(place), new, swaps):
                self.last_change = place.label
                return None
        if (
            _kinds([swaps.get(id(handle), handle) for handle in self._handles] if swaps else self._handles)
            != self._kinds
        ):
            self.last_change = "the shape, dtype or stop_gradient of a tensor"
            return None
        if not swaps:
            return self.function
        return dataclasses.replace(
            self.function, state=tuple(swaps.get(id(each), each) for each in self.function.state)
        )

    def _only_tensors_differ(self, old: object, new: object, swaps: dict[int, Tensor]) -> bool:
        if isinstance(old, Tensor) and isinstance(new, Tensor) and old is not new:
            is_alike = old._value.aval is new._value.aval and isinstance(old, Parameter) == isinstance(new, Parameter)
            # If the old tensor is still held elsewhere, there is no telling by which name the capture reached it.
            return is_alike and swaps.setdefault(id(old), new) is new and not self._before.reaches(old)
        if isinstance(old, (list, tuple)) and type(old) is type(new) and len(old) == len(new):
            return all(self._only_tensors_differ(a, b, swaps) for a, b in zip(old, new, strict=True))
        return is_same(old, new)

    def run(self, function: Function, arguments: Arguments, as_given: Arguments) -> object:
        with using(autocast=None):  # its casts were captured
            outputs = function(_tensors(arguments))
        for place, new in self._effects.items():
            place.set(results.filled(new, outputs) if results.holds_slots(new) else new)
        if self._changed_arguments:
            containers = list(_containers((*as_given[0], *as_given[1].values())))
            for position, nest in self._changed_arguments.items():
                container, contents = containers[position], results.filled(nest, outputs)
                container.clear()
                container.update(contents) if isinstance(container, dict) else container.extend(contents)
        return results.filled(self._results, outputs)


def _tensors(arguments: Arguments) -> list[Tensor]:
    return list({id(leaf): leaf for leaf in nests.leaves(arguments) if isinstance(leaf, Tensor)}.values())


def _objects(arguments: Arguments) -> list[object]:
    return [leaf for leaf in nests.leaves(arguments) if not isinstance(leaf, Tensor) and not signatures.is_plain(leaf)]


def _containers(nest: object) -> Iterator[list[object] | dict[object, object]]:
    if isinstance(nest, (list, dict)):
        yield nest
    if isinstance(nest, (list, tuple, dict)):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from _containers(item)


def _kinds(handles: list[Tensor]) -> list[tuple[Aval, bool]]:
    return [(handle._value.aval, handle._stop and handle.persistable) for handle in handles]
