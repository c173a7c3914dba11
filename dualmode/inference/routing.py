"""Which engine answers a request: what a Predictor and its clones share."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import threading
import time
import weakref
from collections.abc import Hashable, Sequence

import numpy as np

from dualmode.capture import divergence
from dualmode.core.function import Function
from dualmode.foundation import flags, places
from dualmode.foundation.caches import BoundedCache
from dualmode.foundation.errors import ExportError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.foundation.targets import choice
from dualmode.inference import passes
from dualmode.inference.config import ONNXRUNTIME, XLA, Config, EngineReport
from dualmode.inference.onnx_engine import Declined, OnnxEngine, Refused
from dualmode.inference.racing import Race, Stage
from dualmode.inference.xla_engine import XlaEngine
from dualmode.runtime import costs

Arrays = Sequence[np.ndarray]
Answer = tuple[list[np.ndarray], EngineReport]

_MAX_ROUTES = 1024
#: XLA seldom wins, so a shape is raced only once it has been served for as long as this many compiles.
_COMPILES_SERVED = 10
_PRIMITIVES_AN_OP = 8
#: Up to these sizes, computing the first answer on both engines takes no longer than importing one.
_MOST_CHECKED_OPS, _MOST_CHECKED_BYTES = 40, 2**23
#: Of the largest element of a result. The engines add in different orders.
_TOLERANCE = 1e-3
#: ONNX Runtime computes a sigmoid to about 1e-7, however near to 0 it is.
_FLOOR = 5e-7

_compiling = threading.Lock()
_routers: weakref.WeakSet[Router] = weakref.WeakSet()


@dataclasses.dataclass(slots=True)
class Route:
    """For the requests of one set of shapes."""

    report: EngineReport
    race: Race | None = None


class Router:
    """XLA's answer, or its error, is the reference. It gets every request that ONNX Runtime declines."""

    def __init__(self, function: Function, config: Config) -> None:
        function = passes.optimised(function, passes.COMMON_PASSES) if config._optimises else function
        self.config, self.target = config, places.target_unless_default(config._chosen_place()) or choice.default
        self.routes: BoundedCache[Hashable, Route] = BoundedCache(_MAX_ROUTES)
        self.xla = XlaEngine(function, config._pads_batches, self.target)
        self.ops = [node.op.name for node in function.graph.walk()]
        self.is_unchecked = len(self.ops) <= _MOST_CHECKED_OPS
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = config._threads or cores
        self.onnx: OnnxEngine | None = OnnxEngine(function, threads, config._optimises)
        # XLA would take more threads than were allowed.
        self.races = not config._prefers_onnxruntime and threads >= cores
        asked = "the Config asks for it" if config._prefers_onnxruntime else "it is the default on the CPU"
        self.usual = EngineReport(ONNXRUNTIME, asked)
        try:
            if reason := _reason_for_xla(function, self.ops, config):
                raise Refused(reason)
            if config._engine == ONNXRUNTIME:
                self.onnx.prepare()
        except Refused as refusal:
            if config._engine == ONNXRUNTIME:
                raise ExportError(
                    f"The Config pins ONNX Runtime, but {str(refusal).rstrip('.')}. Call set_engine('auto')."
                ) from None
            self._leave_onnx(str(refusal))
        _routers.add(self)

    def route(self, arrays: Arrays) -> Route:
        """For arrays that fit the function's arguments."""
        return self.routes.obtain(tuple((each.shape, each.dtype) for each in arrays), lambda: self._new_route(arrays))

    def run(self, route: Route, arrays: Arrays) -> Answer:
        onnx, report = self.onnx, route.report
        if onnx is None or report.engine == XLA:
            return self.xla.run(arrays), self.usual if onnx is None else report
        try:
            answer = (onnx.run(arrays), report) if route.race is None else self._run_timed(onnx, route, arrays)
        except Declined as why:
            report = EngineReport(XLA, str(why))
            if isinstance(why, Refused):
                self._leave_onnx(report.reason)
        else:
            return self._checked(arrays, answer) if self.is_unchecked else answer
        outputs = self.xla.run(arrays)
        with contextlib.suppress(Declined):
            onnx.note_answered(arrays)
        return outputs, report

    def warm_up(self, arrays: Arrays) -> None:
        """The arrays are made up, so the model may reject them, or loop on them for ever."""
        route = self.route(arrays)
        if (onnx := self._prepared(route, arrays)) is not None:
            with contextlib.suppress(Declined):
                if "while" not in self.ops:
                    self._race_now(onnx, route, arrays)
                return
        self.xla.warm_up(tuple(each.shape for each in arrays))  # which raises if the shapes do not fit

    def _prepared(self, route: Route, arrays: Arrays) -> OnnxEngine | None:
        """ONNX Runtime, if it serves this route."""
        if (onnx := self.onnx) is None or route.report.engine == XLA:
            return None
        try:
            onnx.prepare(arrays)
        except Declined as why:
            if isinstance(why, Refused):
                self._leave_onnx(str(why))
            return None
        return onnx

    def _new_route(self, arrays: Arrays) -> Route:
        graph = self.xla.function.graph
        for array, var in zip(arrays, graph.inputs, strict=False):
            if array.ndim != var.aval.ndim:
                return Route(EngineReport(XLA, f"input {var.name!r} does not have the declared number of axes"))
            is_always_empty = any(type(size) is int and size == 0 for size in var.aval.shape)
            if not (array.size or is_always_empty) and any(var in node.reads for node in graph.nodes):
                return Route(EngineReport(XLA, f"input {var.name!r} is empty"))
        due = _COMPILES_SERVED * costs.compile_seconds(len(self.ops) * _PRIMITIVES_AN_OP)
        return Route(self.usual, Race(due) if self.races else None)

    def _leave_onnx(self, reason: str) -> None:
        self.usual, function = EngineReport(XLA, reason), self.xla.function
        if self.config._optimises and self.onnx is not None:  # only now, or the weights would be held once more
            function = passes.optimised(function, [passes.lay_out_weights])
            self.xla = XlaEngine(function, self.config._pads_batches, self.target)
        self.onnx = None

    def _checked(self, arrays: Arrays, answer: Answer) -> Answer:
        """The first answer of a small model."""
        weights = [tensor._value.aval for tensor in self.xla.function.state]
        if sum(each.nbytes for each in (*arrays, *weights)) <= _MOST_CHECKED_BYTES:
            expected = self.xla.run(arrays)
            if how := divergence.difference(expected, answer[0], _TOLERANCE, _FLOOR):
                self._distrust(how)
                answer = expected, self.usual
        self.is_unchecked = False
        return answer

    def _difference(self, arrays: Arrays, outputs: Arrays) -> str | None:
        try:
            return divergence.difference(self.xla.run(arrays), list(outputs), _TOLERANCE, _FLOOR)
        except Exception as error:
            return f"an answer where XLA raises {type(error).__name__}"

    def _distrust(self, how: str) -> None:
        self._leave_onnx(f"ONNX Runtime disagreed with XLA: it gave {how}")
        warn_at_user_line(f"{self.usual.reason}. XLA serves this model from now on.")

    def _run_timed(self, onnx: OnnxEngine, route: Route, arrays: Arrays) -> Answer:
        if (race := route.race) is None:  # another thread has just ended it
            return self.run(route, arrays)
        stage, report, start = race.stage, route.report, time.perf_counter()
        if stage is Stage.TRYING_XLA:
            outputs, report = self.xla.run(arrays), EngineReport(XLA, "it is being timed against ONNX Runtime")
        else:
            outputs = onnx.run(arrays)
        # No thread may start once Python begins to exit. One that has started is waited for.
        if race.note(stage, time.perf_counter() - start) and threading.main_thread().is_alive() and race.claim():
            copies = [[each.copy() for each in group] for group in (arrays, outputs)]
            threading.Thread(target=self._challenge, name="dualmode-race", args=(race, *copies), daemon=False).start()
        if race.verdict is not None:
            route.report, route.race = race.verdict, None
        return outputs, report

    def _challenge(self, race: Race, arrays: Arrays, outputs: Arrays) -> None:
        with _compiling:
            is_compiled = self._compile(race, arrays)
            if how := self._difference(arrays, outputs):
                self._distrust(how)
            elif is_compiled:
                race.stage = Stage.TRYING_XLA

    def _compile(self, race: Race, arrays: Arrays) -> bool:
        """If XLA cannot take part, the race ends."""
        if costs.is_too_long(len(self.ops) * _PRIMITIVES_AN_OP, min(race.before.copy())):
            reason = "XLA would take too long to compile the model"
        else:
            try:
                if self.xla.compile(tuple(each.shape for each in arrays)):
                    return True
                reason = "XLA cannot compile the model whole"
            except Exception as error:
                reason = f"XLA failed to compile the model: {error}"
        race.verdict = EngineReport(ONNXRUNTIME, reason)
        return False

    def _race_now(self, onnx: OnnxEngine, route: Route, arrays: Arrays) -> None:
        race, outputs = route.race, onnx.run(arrays)
        if race is None or race.stage is not Stage.SERVING:
            return
        for _ in range(3):
            start = time.perf_counter()
            onnx.run(arrays)
            race.before.append(time.perf_counter() - start)
        if not race.claim():
            return
        if self._compile(race, arrays) and self._difference(arrays, outputs):
            # Made-up values are full of ties, which rounding breaks either way. Real ones will tell.
            route.race = Race(0.0)
            return
        race.stage = Stage.TRYING_XLA if race.verdict is None else race.stage
        while route.race is race:
            self._run_timed(onnx, route, arrays)


def _reason_for_xla(function: Function, ops: Sequence[str], config: Config) -> str | None:
    """Why ONNX Runtime is not even tried."""
    if config._engine == XLA:
        return "the Config asks for it"
    if config.use_gpu():
        return "the model is served on a GPU"
    if effects := {"print", "py_func"}.intersection(ops):
        return f"the model runs Python, in {min(effects)}"
    if config._prefers_onnxruntime:
        return None
    for name, usual in {"FLAGS_engine": "auto", "FLAGS_op_by_op": False, "FLAGS_check_nan_inf": False}.items():
        if flags.values[name] != usual:
            return f"{name} is {flags.values[name]!r}"
    dtypes = {atom.aval.dtype for atom in (*function.graph.inputs, *function.graph.outputs) if atom.aval.inexact}
    if odd := sorted(each.name for each in dtypes if each != np.float32):
        return f"the model has {odd[0]}, which ONNX Runtime does not compute at that precision throughout"
    return None


def _race_anew() -> None:
    """In a forked child, where what XLA won would run on NumPy."""
    _compiling.release()
    for router in _routers:
        router.routes.clear()


if hasattr(os, "register_at_fork"):  # a compile holds locks of JAX that no thread of the child would release
    os.register_at_fork(before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_race_anew)
