"""Running a Python callable on stand-in tensors to capture it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dualmode.capture import freezing, results
from dualmode.capture.annotations import Thunk
from dualmode.capture.locations import Location
from dualmode.capture.python_state import Snapshot
from dualmode.capture.variants import Variant
from dualmode.core.context import using
from dualmode.core.function import FunctionFrame
from dualmode.core.tensor import Parameter, Tensor, snapshot
from dualmode.foundation import nests
from dualmode.foundation.errors import CaptureError, ShapeError
from dualmode.foundation.sites import Site, user_site
from dualmode.nn.layer.layers import Layer


@contextlib.contextmanager
def recording(
    frame: FunctionFrame,
    layer: Layer | None,
    before: Snapshot,
    on_open_text: Callable[[Site, str], None] = freezing.warn,
    **settings: object,
) -> Iterator[None]:
    """Record the block's ops into the frame. If that fails, Python's state goes back to how it was `before`."""
    if layer is not None:
        frame.layer_paths = {id(each): path for path, each in layer.named_sublayers(include_self=True)}
    try:
        with freezing.watching(before, on_open_text), using(mode=frame, layer=layer, **settings):
            yield
    except BaseException:
        before.restore()
        raise


def capture(frame: FunctionFrame, call: Thunk, layer: Layer | None, *roots: object, **settings: Any) -> Variant:
    """Run `call`, which uses the frame's arguments, and return a record of it that needs no Python to run again."""
    before = Snapshot(layer, *roots)
    with recording(frame, layer, before, grad_enabled=True, **settings):
        outputs: list[Tensor] = []
        returned = results.with_slots(call(), outputs)
        changes = before.changes()
        _keep_state_in_tensors(frame, before, changes)
        variant = Variant(frame.finish(outputs), returned)
    # A layer that has built itself on its first call stays built.
    has_built = any(isinstance(leaf, (Layer, Parameter)) for leaf in nests.leaves(list(changes.values())))
    before.restore(place for place, new in changes.items() if not has_built or results.holds_captured(new))
    if not has_built:
        freezing.warn_of_counters(before, changes)
    return variant


def or_with_squeezes(attempt: Callable[[], Variant]) -> Variant:
    """Code for one image at a time squeezes an open batch axis, and then its shapes fit only if that axis goes."""
    try:
        return attempt()
    except ShapeError:
        with contextlib.suppress(Exception), using(squeezes_open_axes=True):
            return attempt()
        raise


def _keep_state_in_tensors(frame: FunctionFrame, before: Snapshot, changes: Mapping[Location, object]) -> None:
    """Record `self.total = self.total + x` as a write to the tensor that the attribute held."""
    writes = []
    for place, new in changes.items():
        old_leaves, new_leaves = nests.leaves(before.before(place)), nests.leaves(new)
        for old, value in zip(old_leaves, new_leaves, strict=False):
            if not isinstance(old, Tensor) or old is value or not frame.sees(old) or frame.owns(old):
                continue
            if isinstance(value, Tensor) and frame.peek(value)._value.aval is frame.peek(old)._value.aval:
                writes.append((old, snapshot(value)))
            elif frame.capture_key(old) in frame.captures:
                raise CaptureError(
                    f"{user_site()}: {place.label} carries state from call to call, and its shape or type changes. "
                    "A saved model's state has one shape. Pass this state as an argument, and return the new one."
                )
    for old, value in writes:
        frame.rebind(old, value, tracked=not old.persistable)


@contextlib.contextmanager
def in_mode(layer: Layer | None, training: bool) -> Iterator[None]:
    """Put a layer in train or eval mode, and every sublayer back as it was afterwards."""
    layers = layer.sublayers(include_self=True) if layer is not None else []
    before = [each.training for each in layers]
    try:
        # A layer that is in this mode already keeps the exceptions that its owner made, such as a frozen BatchNorm.
        if layer is not None and layer.training != training:
            layer.train() if training else layer.eval()
        yield
    finally:
        for each, flag in zip(layers, before, strict=True):
            each.training = flag
