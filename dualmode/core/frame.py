"""The mode that records ops as nodes. Programs, captured functions and control-flow blocks are all Frames."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import numpy as np

from dualmode.core import aliasing
from dualmode.core.context import Mode, eagerly, state, using
from dualmode.core.replay import replay_node
from dualmode.core.symbolic import ShownSize, Symbolic, as_symbolic, scalar
from dualmode.core.tape import Edge
from dualmode.core.tensor import Tensor, wrap, wrap_results
from dualmode.core.tensor_list import TensorList
from dualmode.foundation import dtypes, sizes
from dualmode.foundation.annotations import NumpyDType
from dualmode.foundation.errors import CaptureError
from dualmode.foundation.sites import Site, user_site
from dualmode.foundation.targets import Target
from dualmode.ir import passes, shapes
from dualmode.ir.graph import Atom, Attrs, Aval, Literal, Node, Reliance, Var, map_attrs
from dualmode.ir.lowering import check_reliance
from dualmode.ops import arithmetic, framework_ops
from dualmode.ops.registry import Op, as_outputs

_MAX_TRACKED_SIZES = 16


@dataclasses.dataclass
class Capture:
    """A handle from outside the frame. Reads and writes go to `local`, so the handle itself is never disturbed."""

    handle: Tensor
    var: Var
    local: Tensor

    @property
    def is_written(self) -> bool:
        return self.local._value is not self.var


class Frame(Mode):
    #: Show an open size as -1, as a hand-built Program does.
    shows_minus_one = False
    #: Record a loop, and a walk along the first axis, minding what their Python changes. `capture.flow` installs them.
    loop: ClassVar[Callable[[Callable[[], object], Callable[[], object]], None]]
    scan: ClassVar[Callable[[Callable[[Any, Any], tuple[Any, Any]], Any, Any], tuple[Any, Any]]]

    def __init__(self, outer: Mode) -> None:
        self.outer = outer
        self.nodes: list[Node] = []
        self.defined: set[Var] = set()
        self.captures: dict[Hashable, Capture] = {}
        self.op_counts: collections.Counter[str] = collections.Counter()
        #: Attribute paths of layers by id, to label nodes with.
        self.layer_paths: dict[int, str] = {}
        #: Vars that a gradient of the finished graph could pass, and their twins that it could not.
        self.flowing: set[Var] = set()
        self.stopped_twins: dict[Var, Var] = {}
        self.placed: dict[tuple[object, ...], Target] = {}

    def new_input(self, aval: Aval, name: str, stop_gradient: bool = True) -> Tensor:
        """An input of the graph. Whether it gets a gradient is up to each caller, so it always has an edge."""
        var = Var(aval, name)
        self.defined.add(var)
        tensor = wrap(var, Edge() if aval.inexact else None)
        tensor._stop = stop_gradient
        if aval.inexact:
            self.flowing.add(var)
        return tensor

    # Handles

    def owns(self, tensor: Tensor) -> bool:
        return isinstance(tensor._value, Literal) or tensor._value in self.defined

    def sees(self, tensor: Tensor) -> bool:
        return self.owns(tensor) or self.outer.sees(tensor)

    def capture_key(self, tensor: Tensor) -> Hashable:
        return id(tensor)

    def peek(self, tensor: Tensor) -> Tensor:
        if self.owns(tensor):
            return tensor
        if capture := self.captures.get(self.capture_key(tensor)):
            return capture.local
        return self.outer.peek(tensor)

    def current(self, tensor: Tensor) -> Tensor:
        if self.owns(tensor):
            if tensor._view is not None:
                aliasing.refresh(tensor)
            return tensor
        key = self.capture_key(tensor)
        if key not in self.captures:
            if not self.sees(tensor):
                raise CaptureError(
                    f"{tensor.name} (used at {user_site()}) belongs to another Program, or to a branch, loop or "
                    "capture that has ended. Return it from there, or compute it again here."
                )
            if isinstance(tensor._value, Var) and (view := aliasing.view_of(tensor)) is not None:
                return view.derive(self.current(view.base))  # the base may be written in here
            self.captures[key] = self.capture(tensor)
        return self.captures[key].local

    def capture(self, tensor: Tensor) -> Capture:
        outside = self.peek(tensor)
        local = self.new_input(outside._value.aval, self.name_captured(tensor), outside._stop)
        local._value.is_hint = getattr(outside._value, "is_hint", False)
        return Capture(tensor, local._value, local)

    def name_captured(self, tensor: Tensor) -> str:
        return tensor._name or getattr(tensor._value, "name", "") or f"captured_{len(self.captures)}"

    def rebind(self, handle: Tensor, source: Tensor, tracked: bool) -> None:
        target = self.current(handle)
        source = self.materialised(source)
        if tracked:
            target._edge, target._stop = source._edge, source._stop
        elif self.keeps_gradient_path(target) and target._value.aval is source._value.aval:
            with using(grad_enabled=True):
                source = self.apply(framework_ops.replace_value, [target, wrap(source._value)], {})[0]
        target._value = source._value

    def keeps_gradient_path(self, target: Tensor) -> bool:
        return target._edge is not None and not target._stop and target._value in self.flowing

    def commit(self, handles: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
        for handle, source in zip(handles, sources, strict=True):
            self.current(handle)._value = self.materialised(source)._value

    def materialised(self, tensor: Tensor) -> Tensor:
        """The current handle, holding a Var and not a Literal."""
        tensor = self.current(tensor)
        return tensor if isinstance(tensor._value, Var) else self.apply(framework_ops.assign, [tensor], {})[0]

    # Recording

    def constant(self, array: np.ndarray) -> Tensor:
        return self.apply(framework_ops.constant, [], {"value": framework_ops.FrozenArray(array)})[0]

    def apply(self, op: Op, inputs: Sequence[Tensor], attrs: dict[str, object]) -> list[Tensor]:
        local = [self.current(tensor) for tensor in inputs]
        frozen: Attrs = map_attrs(self.attribute, tuple(attrs.items()))
        edges = [self.edge_of(tensor) if op.differentiable else None for tensor in local]
        is_linked = any(edges)
        atoms = [self.operand(tensor) if is_linked else tensor._value for tensor in local]
        results = self.emit(op, atoms, frozen)
        outputs = wrap_results(op, frozen, atoms, edges, results) if is_linked else [*map(wrap, results)]
        is_stopped = all(edge is None or tensor._stop for tensor, edge in zip(local, edges, strict=True))
        if op.differentiable and not self.flowing.isdisjoint(atoms):
            self.flowing.update(var for var in results[: len(results) - len(op.writes)] if var.aval.inexact)
        for output in outputs:
            output._stop = output._stop or is_stopped
            if output._edge is not None:
                self.flowing.add(output._value)
            self.note_result(output)
        if op.is_view:
            aliasing.link_view(outputs[0], inputs[0], local[0]._value, op, atoms[1:], frozen)
        return outputs

    def note_result(self, tensor: Tensor) -> None:
        """Called for each new result."""

    def edge_of(self, tensor: Tensor) -> Edge | None:
        edge = tensor._edge
        return None if edge is None or edge.is_cut or not state.grad_enabled else edge

    def operand(self, tensor: Tensor) -> Atom:
        """The tensor's atom, behind a `stop_gradient` node if a gradient of the graph must not pass."""
        var: Var = tensor._value
        if var not in self.flowing or not self.must_stop(tensor):
            return var
        if var not in self.stopped_twins:
            (self.stopped_twins[var],) = self.emit(framework_ops.stop_gradient, [var], ())
        return self.stopped_twins[var]

    def must_stop(self, tensor: Tensor) -> bool:
        return self.edge_of(tensor) is None

    def attribute(self, leaf: object) -> object:
        if (symbolic := as_symbolic(leaf)) is not None:
            leaf = symbolic._tensor()
        if isinstance(leaf, Var):
            leaf = wrap(leaf)
        if isinstance(leaf, Tensor):
            atom = self.current(leaf)._value
            return atom.value if isinstance(atom, Literal) else atom
        return leaf.item() if isinstance(leaf, np.generic) else leaf

    def emit(self, op: Op, atoms: Sequence[Atom], attrs: Attrs) -> list[Var]:
        forecast = map_attrs(lambda leaf: _forecast_attribute(leaf) if isinstance(leaf, Var) else leaf, attrs)
        avals = shapes.forecast(op, [atom.aval for atom in atoms], forecast)
        stem = self.name_op(f"{dict(attrs)['op']}_grad" if op.is_gradient else op.name)
        results = [Var(aval, f"{stem}.tmp_{index}") for index, aval in enumerate(avals)]
        layer = self.layer_paths.get(id(state.layer), "")
        if self.shows_minus_one:  # a Program has no root layer to take paths from
            layer = state.layer_path or getattr(state.layer, "_full_name", "")
        node = Node(
            op,
            tuple(atoms),
            attrs,
            tuple(results),
            state.site or user_site(),
            layer,
            state.role,
            self.target_of(op, atoms, attrs),
            state.stretch,
        )
        for result in results:
            result.is_hint = any(var.is_hint for var in node.reads)
        if op.on_sizes is not None:
            _track_sizes(node, forecast)
        self.nodes.append(node)
        self.defined.update(results)
        return results

    def target_of(self, op: Op, atoms: Sequence[Atom], attrs: Attrs) -> Target | None:
        """A gradient goes where its forward op went."""
        if state.target is not None:
            self.placed[op.name, *atoms] = state.target
        elif self.placed and op.is_gradient:
            return self.placed.get((dict(attrs)["op"], *atoms[: -len(dict(attrs)["outs"])]))
        return state.target

    def name_op(self, key: str) -> str:
        self.op_counts[key] += 1
        return f"{key}_{self.op_counts[key] - 1}"

    # What Python may learn

    def rank_of(self, tensor: Tensor) -> int:
        value = self.peek(tensor)._value
        if isinstance(value, Var):
            self.rely_on(tensor, Reliance.RANK)
        return len(value.aval.shape)

    def shape_of(self, tensor: Tensor) -> list[Any]:
        value = self.peek(tensor)._value
        if not isinstance(value, Var):
            return list(value.aval.shape)
        var = self.rely_on(tensor, Reliance.RANK if value.is_hint else Reliance.SHAPE)
        return describe_shape(var, self.shows_minus_one)

    def rely_on(self, tensor: Tensor, reliance: Reliance) -> Var:
        var: Var = self.peek(tensor)._value
        var.reliance = max(var.reliance, reliance)
        return var

    def inherit_reliance(self, tensor: Tensor, var: Var, site: Site | None) -> None:
        own = self.peek(tensor)._value
        check_reliance(var, own.aval.shape, site)
        is_rank_only = var.reliance is Reliance.RANK
        wanted = tuple(size if type(size) is int and not is_rank_only else None for size in var.aval.shape)
        if isinstance(own, Var) and (
            own.is_hint or any(a is not None and a != b for a, b in zip(wanted, own.aval.shape, strict=True))
        ):
            message = f"the model was captured with shape {sizes.describe(wanted)} here."
            self.apply(framework_ops.expect_shape, [tensor], {"shape": wanted, "message": message})
        elif isinstance(own, Var):
            own.reliance = max(own.reliance, var.reliance)

    def knows(self, tensor: Tensor) -> bool:
        """Whether the tensor's contents follow from fixed sizes, so that `read` can give them."""
        atom = self.current(tensor)._value
        return isinstance(atom, Literal) or (
            atom.sizes is not None and not atom.is_hint and not any(map(sizes.is_unknown, atom.sizes.ravel()))
        )

    def read(self, tensor: Tensor) -> np.ndarray:
        tensor = self.current(tensor)
        atom = tensor._value
        if isinstance(atom, Literal):
            return atom.array
        nodes = passes.needed_nodes(self.nodes, [atom])
        if not passes.free_vars(nodes, [atom]):
            return self.evaluate(nodes, atom, {})
        if atom.sizes is not None and not any(map(sizes.is_unknown, atom.sizes.ravel())):
            return self.guarded(tensor, atom.sizes.astype(atom.aval.dtype))
        return self.read_unknown(tensor, nodes)

    def read_unknown(self, tensor: Tensor, nodes: Sequence[Node]) -> np.ndarray:
        what = "an open size" if depends_on_shapes_only(nodes, tensor._value) else "a tensor's value"
        raise CaptureError(
            f"{user_site()}: Python reads {what} here, which is not known until the Program runs. Using it would "
            "freeze one answer into the Program. Keep it a tensor and use tensor ops, with `where` or "
            "`static.nn.cond` in place of a Python branch."
        )

    def evaluate(self, nodes: Sequence[Node], var: Var, values: dict[Var, Tensor]) -> np.ndarray:
        with using(mode=Mode.eager, grad_enabled=False, autocast=None):
            for node in nodes:
                if node.outputs[0] not in values:
                    replay_node(node, values)
            return Mode.eager.read(values[var])

    def guarded(self, tensor: Tensor, contents: np.ndarray) -> np.ndarray:
        """Hand Python `contents`, and make the graph fail whenever the tensor holds anything else."""
        expected = self.constant(contents) if contents.ndim else scalar(contents[()], contents.dtype)
        same = self.apply(arithmetic.equal, [tensor, expected], {})
        message = f"Python read {contents.tolist()} from the input's shape while capturing, and this input differs."
        self.apply(framework_ops.expect, same, {"message": message})
        return contents

    # State

    def declare(self, handle: Tensor, aval: Aval) -> Tensor:
        return self.outer.declare(handle, aval)

    def new_list(self, dtype: NumpyDType) -> Any:
        return TensorList(dtype)

    def setup(self) -> AbstractContextManager[object]:
        return eagerly() if self.outer is Mode.eager else self.outer.setup()

    def live(self, fetch: Callable[[], np.ndarray]) -> Tensor:
        raise _cannot_train("An optimizer's step")

    def parameter_gradients(
        self, loss: Tensor | None, parameters: Sequence[Tensor] | None, excluded: Any
    ) -> list[tuple[Tensor, Tensor]]:
        raise _cannot_train("minimize()")

    def require_training(self, action: str) -> None:
        raise _cannot_train(action)


def _cannot_train(action: str) -> CaptureError:
    return CaptureError(f"{user_site()}: {action} cannot be captured. Call it outside the captured function or block.")


def describe_shape(var: Var, shows_minus_one: bool) -> list[Any]:
    def describe(axis: int, size: sizes.Size) -> int | Symbolic:
        if type(size) is int and not var.is_hint:
            return size
        symbolic = Symbolic(lambda: state.mode.apply(framework_ops.size, [wrap(var)], {"axis": axis})[0], dtypes.INT64)
        return ShownSize._of(size if type(size) is int else -1, symbolic) if shows_minus_one else symbolic

    return [describe(axis, size) for axis, size in enumerate(var.aval.shape)]


def depends_on_shapes_only(nodes: Sequence[Node], var: Var) -> bool:
    derived: set[Var] = set()
    for node in nodes:
        if node.op.reads_shapes_only or derived.issuperset(node.reads):
            derived.update(node.outputs)
    return var in derived


def _can_track(aval: Aval) -> bool:
    return aval.is_fixed and math.prod(aval.shape) <= _MAX_TRACKED_SIZES


def _contents(atom: Atom) -> np.ndarray:
    if isinstance(atom, Literal):
        return atom.array.astype(object)
    if atom.sizes is None:
        atom.sizes = sizes.object_array([sizes.unknown() for _ in range(math.prod(atom.aval.shape))], atom.aval.shape)
    return atom.sizes


def _forecast_attribute(var: Var) -> object:
    if not var.aval.is_fixed:
        raise CaptureError(f"{user_site()}: a tensor used as a list of sizes must have a known length, unlike {var}.")
    return _contents(var).tolist() if var.aval.ndim == 0 else map_attrs(lambda size: size, _contents(var).tolist())


def _track_sizes(node: Node, attrs: Attrs) -> None:
    """Follow small integer tensors that come from shapes, so that ops given them can forecast their results."""
    assert node.op.on_sizes is not None
    if not all(_can_track(var.aval) and var.aval.dtype.kind in "ib" for var in node.outputs):
        return
    operands: list[Any] = [atom.aval for atom in node.inputs]
    if not node.op.reads_shapes_only:
        variables = [atom for atom in node.inputs if isinstance(atom, Var)]
        if not all(_can_track(aval) and aval.dtype.kind == "i" for aval in operands):
            return
        if variables and all(var.sizes is None for var in variables):
            return
        operands = [_contents(atom) for atom in node.inputs]
    try:
        results = node.op.on_sizes(*operands, **dict(attrs))
        for var, result in zip(node.outputs, [] if results is None else as_outputs(results), strict=False):
            items = result.ravel() if isinstance(result, np.ndarray) else [result]
            var.sizes = sizes.object_array(map(sizes.simplified, items), var.aval.shape)
    except Exception:
        return
