"""Running one function on arrays with ONNX Runtime, which is imported for the first session."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dualmode.core.context import Mode, using
from dualmode.core.function import Function
from dualmode.foundation import collector
from dualmode.inference import passes
from dualmode.inference.watching import holds_nan, watched

if TYPE_CHECKING:
    from dualmode.formats.onnx.running import Session

#: Pairs of an argument's position and one of its axes.
Axes = frozenset[tuple[int, int]]

_building = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child could neither finish a session nor get the lock
    os.register_at_fork(before=_building.acquire, after_in_parent=_building.release, after_in_child=_building.release)


class Declined(Exception):
    """This request is for the other engine. The message says why."""


class Refused(Declined):
    """So is every other."""


class OnnxEngine:
    """One session at a time. Sizes that are only hints are fixed in it until a good request contradicts them."""

    def __init__(self, function: Function, threads: int, optimises: bool) -> None:
        self.function, self.threads, self.optimises = function, threads, optimises
        self.count = len(function.graph.outputs) - len(function.writes)
        self.floats = [at for at, var in enumerate(function.arguments) if var.aval.dtype.kind == "f"]
        self.session: Session | None = None
        self.opened: Axes = frozenset()
        #: Axes that are not opened again, and why. The doubted were opened only for a request that then failed.
        self.refused: dict[Axes, str] = {}
        self.doubted: dict[Axes, str] = {}

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        for at in self.floats:
            array = arrays[at]
            # The product is the quickest pass over an array, but it may also overflow.
            if not math.isfinite(np.vdot(array, array)) and not np.isfinite(array).all():
                raise Declined("the request holds NaN or an infinity, which ONNX Runtime does not always pass on")
        session = self.session
        if session is None or session.is_lost:
            outputs = self._run_anew(arrays)
        else:
            try:
                outputs = session(arrays)
            except Exception as error:
                if session is self.session and self._needed(arrays) == self.opened:
                    raise Declined(_failure(error)) from None
                outputs = self._run_anew(arrays)
        if len(outputs) > self.count:
            if not all(map(math.isfinite, outputs[self.count :])):
                raise Declined("NaN or an infinity arose in the model, which ONNX Runtime does not always pass on")
            del outputs[self.count :]
        return outputs

    def prepare(self, arrays: Sequence[np.ndarray] | None = None) -> None:
        """Have a session for these arguments, or for the declared ones."""
        with _building:
            axes = self.opened if arrays is None else self._needed(arrays)
            self.session, self.opened = self._session_for(axes), axes

    def note_answered(self, arrays: Sequence[np.ndarray]) -> None:
        """The other engine has answered this request, so its sizes are worth opening."""
        if self.doubted and self.doubted.pop(self._needed(arrays), ""):
            self.prepare(arrays)

    def _needed(self, arrays: Sequence[np.ndarray]) -> Axes:
        return self.opened | {
            (at, axis)
            for at, (array, var) in enumerate(zip(arrays, self.function.arguments, strict=True))
            for axis, (size, declared) in enumerate(zip(array.shape, var.aval.shape, strict=False))
            if type(declared) is int and size != declared
        }

    def _run_anew(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        with _building:
            axes = self._needed(arrays)
            if axes in self.doubted:
                raise Declined(self.doubted[axes])
            session = self._session_for(axes)
            if axes == self.opened:
                self.session = session
        try:
            outputs = session(arrays)
        except Exception as error:
            if session is not self.session:
                self.doubted[axes] = _failure(error)
            raise Declined(_failure(error)) from None
        with _building:
            if axes >= self.opened:
                self.session, self.opened = session, axes
        return outputs

    def _session_for(self, axes: Axes) -> Session:
        if self.session is not None and not self.session.is_lost and axes == self.opened:
            return self.session
        if axes not in self.refused:
            try:
                return self._translated(axes)
            except Exception as error:  # whatever went wrong, the other engine can still serve
                self.refused[axes] = f"the model does not translate: {error}"
        if axes == self.opened:
            raise Refused(self.refused[axes])
        self.prepare()
        raise Declined(f"at sizes other than the declared ones, {self.refused[axes]}")

    @collector.paused()
    def _translated(self, axes: Axes) -> Session:
        from dualmode.formats.onnx.encoding import encode
        from dualmode.formats.onnx.running import Session

        shapes = [
            [None if (at, axis) in axes else size for axis, size in enumerate(var.aval.shape)]
            for at, var in enumerate(self.function.arguments)
        ]
        with using(mode=Mode.eager, grad_enabled=False, autocast=None):
            if holds_nan(self.function):
                raise ValueError("a weight or a constant holds NaN, which ONNX Runtime does not always pass on")
            function = passes.optimised(self.function, [passes.widen_groups]) if self.optimises else self.function
            return Session(encode(watched(function), shapes=shapes), self.threads, self.optimises)


def _failure(error: Exception) -> str:
    return f"ONNX Runtime failed on this request: {error}"
