"""Shared storage, simulated: a write to a view is replayed onto its base, and a stale view is derived again.

Making a view only notes where it came from. Whether it could share its base's memory is worked out at the first write.
"""

from __future__ import annotations

import dataclasses
import math
import weakref
from collections.abc import Callable, Sequence

from dualmode.core import strides
from dualmode.core.context import Mode, state, using
from dualmode.core.strides import Step, StepFields, Strides
from dualmode.core.tensor import Tensor, snapshot, wrap
from dualmode.core.value import Contents
from dualmode.ir.graph import Attrs, Aval, Var
from dualmode.ops import arithmetic, framework_ops, gathering, shaping
from dualmode.ops.registry import Op

# A loop such as `x = x[1:]` would otherwise keep, and check, every earlier tensor.
_MAX_DEPTH = 64

Conversion = Callable[[Tensor], Tensor]


@dataclasses.dataclass(slots=True, eq=False)
class View:
    first_base: Tensor
    #: Shared by all views of the base. Once that moves to other storage, it holds a handle on what was left behind.
    heir: list[Tensor]
    #: The base's value from which the view's own was derived.
    source: Contents
    #: The fields of each `Step`.
    steps: tuple[StepFields, ...]
    depth: int
    #: For the same bytes in another dtype: from the base's values to those that the steps take, and back.
    conversions: tuple[Conversion, Conversion] | None = None
    known_strides: Strides | None = None

    @property
    def base(self) -> Tensor:
        return self.heir[0] if self.heir else self.first_base

    def derive(self, base: Tensor) -> Tensor:
        """The view's value, from the base's."""
        base = self.fitted(base)
        return self.select(base if self.conversions is None else self.conversions[0](base))

    def fitted(self, base: Tensor) -> Tensor:
        """The base in the shape that it had, should it have been reshaped in place."""
        if base._value.aval.shape == self.source.aval.shape:
            return base
        return _call(shaping.reshape, base, shape=tuple(wrap(self.source).shape))

    def select(self, x: Tensor) -> Tensor:
        for op, operands, attrs, _ in self.steps:
            x = _call(op, x, *map(wrap, operands), **dict(attrs))
        return x

    def written(self, view: Tensor, source: Tensor) -> Tensor:
        """The base's value once the view holds `source`."""
        base = state.mode.current(self.base)
        if self.conversions is not None:
            whole = self.conversions[0](self.fitted(base))
            result = self.conversions[1](self._put(whole, whole, view, source))
            return _call(shaping.reshape, result, shape=tuple(base.shape))
        return self._put(base, self.fitted(base), view, source)

    def _put(self, whole: Tensor, fitted: Tensor, view: Tensor, source: Tensor) -> Tensor:
        if not self.steps and whole is fitted:
            return source
        where = self.select(_call(framework_ops.positions, fitted))
        if any(step[0] is gathering.read_at for step in self.steps):
            # Windows overlap, so an element that the write left alone must not undo its twin. Its position is dropped.
            is_kept = _call(arithmetic.equal, view, source) | (view.isnan() & source.isnan())
            where = is_kept.where(whole.size, where)
        return _call(framework_ops.put_positions, whole, where, source)


def _call(op: Op, /, *inputs: Tensor, **attrs: object) -> Tensor:
    return state.mode.apply(op, inputs, attrs)[0]


def link_view(
    result: Tensor, base: Tensor, source: Contents, op: Op, operands: Sequence[Contents], attrs: Attrs
) -> None:
    _link(result, base, source, ((op, operands, attrs, result._value.aval),))


def _link(result: Tensor, base: Tensor, source: Contents, steps: tuple[StepFields, ...]) -> None:
    depth = 1 if base._view is None else base._view.depth + 1
    if base._heir is None:
        base._heir = []
    result._view = View(base, base._heir, source, steps, depth)
    if depth > _MAX_DEPTH:
        _shorten(result)


def _shorten(tensor: Tensor) -> None:
    """Make the end of a long chain a view of its start."""
    if (view := view_of(tensor)) is not None:
        tensor._view = dataclasses.replace(_direct(view), depth=1)


def _direct(view: View) -> View:
    """The same view, of the start of its chain, or of the last tensor in it that has another dtype."""
    while (earlier := view_of(view.base)) is not None and view.conversions is None:
        steps = view.steps
        if view.base._value.aval.shape != view.source.aval.shape:
            if not view.source.aval.is_fixed:
                break
            steps = ((shaping.reshape, (), (("shape", view.source.aval.shape),), view.source.aval), *steps)
        view = dataclasses.replace(
            earlier, steps=strides.joined(earlier.steps, steps), known_strides=view.known_strides
        )
    return view


def as_view(result: Tensor, base: Tensor, op: Op | None = None, *operands: Tensor, **attrs: object) -> Tensor:
    """Declare that a new tensor is what `op` selects from `base`, or else all of it, and shares its storage."""
    values = [each._value for each in operands]
    steps = () if op is None else ((op, values, tuple(attrs.items()), result._value.aval),)
    _link(result, base, state.mode.current(base)._value, steps)
    return result


def reread(base: Tensor, there: Conversion, back: Conversion) -> Tensor:
    """A view of the same bytes in another dtype."""
    result = snapshot(there(base))
    base._heir = [] if base._heir is None else base._heir
    depth = 1 if base._view is None else base._view.depth + 1
    result._view = View(base, base._heir, state.mode.current(base)._value, (), depth, (there, back))
    return result


def view_of(tensor: Tensor) -> View | None:
    """The tensor's link to its base. There is none after a reshape that real strides could not have followed."""
    view = tensor._view
    if view is not None and view.known_strides is None:
        view.known_strides = _strides_through(view, tensor._value.aval)
        if view.known_strides is None:
            view = tensor._view = None
    return view


def _strides_through(view: View, own: Aval) -> Strides | None:
    shape, now = view.source.aval.shape, view.base._value.aval.shape
    if view.conversions is not None:
        return strides.row_major(own.shape)
    found: Strides | None = strides_of(view.base)
    if found is not None and shape != now:
        found = strides.reshaped(now, found, shape)
    for step in map(Step._make, view.steps):
        if found is None:
            break
        shape, found = step.result.shape, strides.after(step, shape, found)
    return found


def strides_of(tensor: Tensor) -> Strides:
    view = view_of(tensor)
    return strides.row_major(tensor._value.aval.shape) if view is None else view.known_strides or ()


def refresh(tensor: Tensor) -> None:
    """Bring a view up to date with its base."""
    view = tensor._view
    assert view is not None
    base = state.mode.current(view.heir[0] if view.heir else view.first_base)
    if base._value is view.source or view_of(tensor) is None:
        return
    before, after = view.source.aval, base._value.aval
    if before.dtype != after.dtype or math.prod(before.shape) != math.prod(after.shape):
        tensor._view = None
        return
    with using(grad_enabled=True, autocast=None):
        fresh = view.derive(base)
    tensor._value = fresh._value
    if before.shape == after.shape:  # or else the old value still tells the shape that the steps start from
        view.source = base._value
    elif view.conversions is None:
        with using(grad_enabled=False):
            back = view.fitted(base)._view
        assert back is not None
        view.source, view.steps = base._value, back.steps[-1:] + view.steps
    if tensor._edge is None or (tensor._edge.record is not None and not tensor._edge.is_cut):
        tensor._edge, tensor._stop = fresh._edge, fresh._stop


def detach(tensor: Tensor) -> Tensor:
    """A handle on the same storage with no history. It holds no reference to that history either."""
    alias = wrap(state.mode.current(tensor)._value)
    if (view := view_of(tensor)) is not None:
        base = detach(view.base)
        base._heir, base._is_unseen = [], True
        alias._view = dataclasses.replace(view, first_base=base, heir=base._heir)
        return alias
    if tensor._aliases is None:
        tensor._aliases = weakref.WeakValueDictionary({id(tensor): tensor})
    alias._aliases = tensor._aliases
    alias._aliases[id(alias)] = alias
    return alias


def _root(tensor: Tensor, stops_at: Callable[[Tensor], bool]) -> Tensor:
    while not stops_at(tensor) and (view := view_of(tensor)) is not None:
        tensor = view.base
    return tensor


def _is_trained(tensor: Tensor) -> bool:
    return tensor.is_leaf and not tensor._stop


def _require_writable(target: Tensor) -> None:
    if state.grad_enabled and state.mode is Mode.eager and not target._stop:
        root = _root(target, _is_trained)
        if _is_trained(root):
            raise ValueError(
                f"{root.name} is a leaf that needs a gradient, so it cannot be changed in place. "
                "Do it under no_grad(), or use set_value."
            )


def overwrite(target: Tensor, source: Tensor) -> Tensor:
    """The end of every in-place op: `target` becomes `source`, for autograd too."""
    _require_writable(target)
    store(target, source, tracked=state.grad_enabled)
    return target


def rearrange(target: Tensor, result: Tensor) -> Tensor:
    """Give `target` the shape of `result`, a view made from its snapshot. It stays in its storage if it can."""
    mode, tracked = state.mode, state.grad_enabled
    assert result._view is not None
    (step,) = map(Step._make, result._view.steps)
    if _is_trained(target):
        _require_writable(target)
    if mode.current(target) is not target:  # it belongs to the code around this capture, and so do its views
        return overwrite(target, result)
    view, found = view_of(target), strides.after(step, target._value.aval.shape, strides_of(target))
    if found is None:
        unshare(target)
    elif not step.op.only_reshapes:
        is_alone = view is None and target._heir is None and target._aliases is None
        left = _leave(target)
        left._is_unseen = is_alone
        _link(target, left, left._value, (step,))
    elif view is not None:
        target._view = dataclasses.replace(view, steps=(*view.steps, step), known_strides=found)
    mode.rebind(target, result, tracked)
    update_aliases(target)
    return target


def store(target: Tensor, source: Tensor, tracked: bool = False) -> None:
    """Write `source` to `target` and to everything that shares its storage."""
    mode = state.mode
    before, after = mode.current(target)._value.aval, mode.current(source)._value.aval
    if (
        before.dtype != after.dtype
        or before.ndim != after.ndim
        or (before.is_fixed and after.is_fixed and before is not after)
    ):
        unshare(target)
    if target._view is not None:  # it is now stale, and follows when it is next used
        target, source = _written_root(target, source, tracked)
    mode.rebind(target, source, tracked)
    update_aliases(target)


def _written_root(target: Tensor, source: Tensor, tracked: bool) -> tuple[Tensor, Tensor]:
    """The tensor that owns the storage of `target`, and its value once `source` is written there."""
    with using(autocast=None, grad_enabled=tracked):
        while (view := view_of(target)) is not None:
            view = _direct(view)
            target, source = view.base, view.written(target, source)
    return target, source


def commit_view(handle: Tensor) -> None:
    """Pass a view's newly committed value on to its base."""
    root = _root(handle, lambda _: False)
    # After `p.data = w.T`, say, nothing may be left that could see the base.
    is_alone = root._is_unseen and len(root._aliases or ()) <= 1
    if root is handle or is_alone:
        handle._view = None
        return
    root, value = _written_root(handle, wrap(handle._value), tracked=False)
    state.mode.commit([root], [value])


def update_aliases(tensor: Tensor) -> None:
    for alias in list(tensor._aliases.values()) if tensor._aliases is not None else ():
        if alias is not tensor and state.mode.sees(alias):
            state.mode.rebind(alias, tensor, tracked=False)


def _take_place(tensor: Tensor, of: Tensor) -> None:
    """Hand over one tensor's link to its base and its aliases."""
    tensor._view, tensor._aliases = of._view, of._aliases
    of._view = of._aliases = None
    if tensor._aliases is not None:
        tensor._aliases.pop(id(of), None)
        tensor._aliases[id(tensor)] = tensor


def _leave(tensor: Tensor) -> Tensor:
    """Take a tensor out of its storage, and return the handle under which its views and aliases keep that."""
    left = wrap(tensor._value, tensor._edge)
    left._stop = tensor._stop
    _take_place(left, tensor)
    if tensor._heir is not None:
        tensor._heir.append(left)
        tensor._heir = None
    return left


def unshare(tensor: Tensor) -> Tensor:
    """Give a tensor storage of its own."""
    if state.mode.current(tensor) is tensor and tensor._heir is not None:
        _leave(tensor)
    elif tensor._aliases is not None:
        tensor._aliases.pop(id(tensor), None)
    tensor._view = tensor._aliases = None
    return tensor


def share(target: Tensor, source: Tensor) -> None:
    """Move `target` to the storage of `source`, unseen by autograd. What shared the old storage keeps it."""
    mode = state.mode
    if mode.reads_stop_gradient_late:  # a Program's variable is its storage
        store(target, source)
    elif mode.current(target) is target:
        alias = detach(source)
        mode.rebind(unshare(target), alias, tracked=False)
        _take_place(target, alias)
    else:
        # A capture leaves a tensor from outside where it is. Only the aliases that it has made stay behind.
        group = target._aliases if target._aliases is not None else {}
        made = weakref.WeakValueDictionary({key: each for key, each in group.items() if isinstance(each._value, Var)})
        made.pop(id(target), None)
        for key, each in made.items():
            each._aliases = made
            del group[key]
        store(target, source)
