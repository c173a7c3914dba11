"""The eager Mode."""

from __future__ import annotations

import atexit
import contextlib
import copy
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dualmode.core import aliasing
from dualmode.core.context import Mode, ThreadState, state, using
from dualmode.core.frame import describe_shape
from dualmode.core.gradients import gradient_of
from dualmode.core.placing import target_for
from dualmode.core.replay import HostDriver
from dualmode.core.sharding import laid_out
from dualmode.core.symbolic import as_symbolic
from dualmode.core.tape import Edge, Record
from dualmode.core.tensor import Tensor, wrap, wrap_results
from dualmode.core.value import Contents, EagerValue, Value
from dualmode.eager import finite_check, repeated_walks
from dualmode.eager.batch import Batch, stale_variable
from dualmode.eager.recomputation import Stretch
from dualmode.foundation import flags
from dualmode.foundation.sites import Site, user_site
from dualmode.foundation.targets import choice, gathered, platform_of
from dualmode.ir.graph import Aval, Literal, Var, as_attr, map_attrs
from dualmode.ir.lowering import check_reliance, explain, fold_integers
from dualmode.ops.registry import Op, as_outputs
from dualmode.runtime import costs
from dualmode.runtime.calls import Call, Work, find_call, forget_calls, small_calls
from dualmode.runtime.forking import xla


class _Queue(threading.local):
    def __init__(self) -> None:
        self.batch = Batch()
        #: The latest batch that was started without waiting for its checks.
        self.unchecked: Batch | None = None


_queue = _Queue()
_flags = flags.values
_new = object.__new__


class EagerMode(Mode):
    def apply(self, op: Op, inputs: Sequence[Tensor], attrs: dict[str, object]) -> list[Tensor]:
        # This is the hot path of every eager op: one dictionary lookup, and no call into JAX.
        # A function call costs a twentieth of the whole, so the common case is written out here.
        edges: list[Edge | None] = []
        values, key, is_tracked = [], [op], False
        for tensor in inputs:
            if tensor._view is not None:
                aliasing.refresh(tensor)
            value = tensor._value
            values.append(value)
            key.append(aval := value.aval)
            if tensor._stop or not aval.inexact:
                edges.append(None)
            else:
                edges.append(tensor._edge)
                is_tracked = True
        try:
            call = small_calls.get((*key, *attrs.items()) if attrs else tuple(key))
        except TypeError:  # a list among the attributes
            call = None
        if call is None:
            call = self._find_call(op, values, attrs)
        if call.is_plain:
            batch = _queue.batch
            results = (
                None if op.check or choice.is_in_use or _flags["FLAGS_op_by_op"] else batch.append(call, values, None)
            )
            if results is None:
                results = self._defer(call, values)
            elif batch.is_full:
                self.flush()
        elif op.drive and is_tracked and state.grad_enabled and any(edges[at] for at in call.maybe_reached):
            # Staged, a path not taken would give zeros, which an optimizer treats differently from no gradient.
            return list(op.drive(HostDriver(), *inputs, **dict(call.attrs)))
        elif op.drive and (call.needs_host or (call.has_blocks and not self.stages(call, values))):
            return self.drive(call, inputs)
        else:
            results = self._compute_on_host(call, values) or self._defer(call, values)
        if not (is_tracked and op.differentiable and state.grad_enabled):
            outputs = [wrap(results[0])] if len(results) == 1 else list(map(wrap, results))
        elif state.pack is not None:
            outputs = wrap_results(op, call.attrs, state.pack(values, (op, call.attrs, edges, results)), edges, results)
        elif call.has_one_gradient:
            output, edge = _new(Tensor), _new(Edge)
            edge.record, edge.index = Record(op, call.attrs, values, edges), 0
            output._value, output._edge, output._stop = results[0], edge, False
            outputs = [output]
        else:
            outputs = wrap_results(op, call.attrs, values, edges, results)
        if op.is_view:
            aliasing.link_view(outputs[0], inputs[0], values[0], op, values[1:], call.attrs)
        if state.observer is not None:
            state.observer(op, call.attrs, values, outputs)
        return outputs

    def stages(self, call: Call, values: Sequence[EagerValue] = ()) -> bool:
        """Whether an op with blocks is one deferred step now. If not, the host drives it."""
        if _flags["FLAGS_op_by_op"] or state.observer or call.needs_host or xla.is_lost:
            return False
        if not costs.interprets(target_for(values) if choice.is_in_use else None) or state.fuses_at_once:
            return call.stage()
        return _flags["FLAGS_engine"] == "auto" and (call.is_staged or call.is_due()) and call.stage()

    def drive(self, call: Call, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Run an op with blocks by calling its inner ops, and credit it with their work."""
        assert call.op.drive is not None
        if call.needs_host or _flags["FLAGS_op_by_op"] or state.observer:
            return list(call.op.drive(HostDriver(), *inputs, **dict(call.attrs)))
        outer = _queue.batch.work
        work = outer or Work()
        before, is_tracked = copy.copy(work), state.grad_enabled and not all(each._stop for each in inputs)

        def has_paid() -> bool:
            call.note_driven(before, work)
            vars(before).update(vars(work))
            # A staged loop has no gradient, so the host would only have to drive it again.
            return not is_tracked and self.stages(call, [each._value for each in inputs])

        try:
            _queue.batch.work = work
            outputs = list(call.op.drive(HostDriver(has_paid), *inputs, **dict(call.attrs)))
        finally:
            _queue.batch.work = outer
        call.note_driven(before, work)
        return outputs

    def _find_call(self, op: Op, values: Sequence[EagerValue], attrs: dict[str, object]) -> Call:
        for value in values:
            if isinstance(value, Var):
                raise stale_variable(value)
        return find_call(op, [value.aval for value in values], map_attrs(self._attribute, tuple(attrs.items())))

    def _attribute(self, leaf: object) -> object:
        if (symbolic := as_symbolic(leaf)) is not None:
            leaf = symbolic._tensor()
        if isinstance(leaf, Tensor):
            return as_attr(self.read(leaf))
        return leaf.item() if isinstance(leaf, np.generic) else leaf

    def _defer(self, call: Call, values: Sequence[EagerValue]) -> list[Value]:
        site = (state.site or user_site()) if call.op.check or call.has_blocks else None
        if call.runs_alone:
            self.flush()
        batch, target = _queue.batch, target_for(values) if choice.is_in_use else None
        if target is None and batch.steps and not call.groups and getattr(batch.target, "is_sharded", False):
            target = batch.target  # or every mask and constant would cut the step in two
        while True:
            if batch.target is not target:
                if batch.steps or batch.inputs:
                    self.flush()
                batch = _queue.batch
                batch.target = target
            if (results := batch.append(call, values, site)) is not None:
                break
            for value in values:
                if type(value) is Value and value.batch is not batch:
                    value.resolved()
            if not batch.is_open:
                self.flush()
            batch = _queue.batch
        for result in results if target is not None else ():
            result.target = target
        if batch.is_full or call.runs_alone or _flags["FLAGS_op_by_op"]:
            self.flush()
        return results

    def _compute_on_host(self, call: Call, values: Sequence[EagerValue]) -> list[Value] | None:
        op, arrays = call.op, None
        if call.needs_host:
            operands = [value.aval if op.reads_shapes_only else _host_array(value) for value in values]
            try:
                arrays = as_outputs(op.kernel(*operands, **dict(call.attrs)))
            except (TypeError, ValueError, IndexError) as error:
                raise explain(op, operands, error) from None
        elif call.may_fold and all(type(value.array) is np.ndarray for value in values):
            dtypes = [aval.dtype for aval in call.outputs]
            arrays = fold_integers(op, [value.array for value in values], call.attrs, dtypes)
        return None if arrays is None else [_on_host(np.asarray(array, order="C"), values) for array in arrays]

    def flush(self, is_program: bool = False, waits: bool = True) -> None:
        batch, earlier = _queue.batch, _queue.unchecked
        batch.flush(is_program, waits)
        _queue.batch, _queue.unchecked = Batch(batch.work), None if batch.unchecked is None else batch
        if earlier is not None and earlier is not batch:  # by now the device has the next step to work on
            earlier.flush()
        if error := (earlier and earlier.unreported) or batch.unreported:
            raise error

    @contextlib.contextmanager
    def recomputing(self) -> Iterator[None]:
        if state.pack is not None:  # an outer stretch, or the user's hooks, decide what is kept
            yield
            return
        with contextlib.closing(Stretch()) as stretch, using(pack=stretch.keep):
            yield

    def constant(self, array: np.ndarray) -> Tensor:
        return wrap(_on_host(array))

    def current(self, tensor: Tensor) -> Tensor:
        if tensor._view is not None and not isinstance(tensor._value, Var):
            aliasing.refresh(tensor)
        return tensor

    def sees(self, tensor: Tensor) -> bool:
        return not isinstance(tensor._value, Var)

    def shape_of(self, tensor: Tensor) -> list[Any]:
        value = tensor._value
        return list(value.aval.shape) if value.aval.is_fixed else describe_shape(value, shows_minus_one=True)

    def rank_of(self, tensor: Tensor) -> int:
        return len(tensor._value.aval.shape)

    def inherit_reliance(self, tensor: Tensor, var: Var, site: Site | None) -> None:
        check_reliance(var, tensor._value.aval.shape, site)

    def read(self, tensor: Tensor) -> np.ndarray:
        return _host_array(self.current(tensor)._value)

    def rebind(self, handle: Tensor, source: Tensor, tracked: bool) -> None:
        value = self.current(source)._value
        for each in (value, handle._value):
            if isinstance(each, Var):
                raise stale_variable(each)
        value = Value.of(value.array) if type(value) is Literal else value
        if handle._layout is not None and not handle._layout.fits(value.aval.shape):
            handle._layout = None
        handle._value = value if handle._layout is None else laid_out(value, handle._layout)
        if tracked:
            handle._edge, handle._stop = source._edge, source._stop

    def commit(self, handles: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
        batch = _queue.batch
        values = [source._value for source in sources]
        for at, (handle, value) in enumerate(zip(handles, values, strict=True)):
            if value.batch is batch:
                batch.note_replacement(value, handle._value)
                continue
            value.resolved()
            if handle._layout is not None:
                values[at] = laid_out(value, handle._layout)
        # One call into C, which Ctrl-C cannot cut in two.
        list(map(setattr, handles, ["_value"] * len(values), values))
        for handle in handles:
            if handle._view is not None:
                aliasing.commit_view(handle)
            if handle._aliases is not None:
                aliasing.update_aliases(handle)

    def leaf_gradients(
        self, seeds: Mapping[Edge, Tensor], retain_graph: bool, walk: Callable[[], dict[Edge, Tensor]]
    ) -> dict[Edge, Tensor]:
        batch = _queue.batch
        if state.observer or choice.is_in_use or _flags["FLAGS_op_by_op"] or batch.work is not None:
            return walk()
        return repeated_walks.leaf_gradients(batch, seeds, retain_graph, walk)

    def declare(self, handle: Tensor, aval: Aval) -> Tensor:
        handle._value = _on_host(np.zeros(aval.shape, aval.dtype))
        return handle

    def setup(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        main, _queue.batch = _queue.batch, Batch()
        try:
            yield
            self.flush()
        finally:
            _queue.batch = main

    def live(self, fetch: Callable[[], np.ndarray]) -> Tensor:
        return self.constant(fetch())

    def parameter_gradients(
        self, loss: Tensor | None, parameters: Sequence[Tensor] | None, excluded: Iterable[Tensor | str] | None
    ) -> list[tuple[Tensor, Tensor]]:
        skipped = {each if isinstance(each, str) else each.name for each in excluded or ()}
        trainable = [each for each in parameters or () if getattr(each, "trainable", not each._stop)]
        pairs = [(each, gradient_of(each)) for each in trainable if each.name not in skipped]
        return [(parameter, gradient) for parameter, gradient in pairs if gradient is not None]


def _on_host(array: np.ndarray, sources: Sequence[EagerValue] = ()) -> Value:
    """It is copied to its device when an op first uses it."""
    value = Value.of(array)
    if choice.is_in_use:
        value.target = target_for(sources) or choice.default
    return value


def _forget_compiled_code(setting: object) -> None:
    Mode.eager.flush()
    forget_calls()
    repeated_walks.walks.clear()


def _forget_gpu_code(setting: object) -> None:
    if xla.is_started and not xla.is_lost and platform_of(None) == "gpu":
        _forget_compiled_code(setting)


def _host_array(value: Contents) -> np.ndarray:
    if isinstance(value, Var):
        raise stale_variable(value)
    return np.asarray(value.array if type(value) is Literal else gathered(value.resolved()), order="C")


@atexit.register
def _report_a_fault_of_the_last_step() -> None:
    if _queue.unchecked is not None and not xla.is_lost:
        _queue.unchecked.flush()


eager = Mode.eager = ThreadState.mode = EagerMode()
flags.before_change["FLAGS_matmul_precision"] = _forget_compiled_code
flags.before_change["FLAGS_cudnn_deterministic"] = _forget_compiled_code
flags.before_change["FLAGS_op_by_op"] = _forget_gpu_code
flags.before_change["FLAGS_check_nan_inf"] = finite_check.switch
finite_check.switch(_flags["FLAGS_check_nan_inf"])
