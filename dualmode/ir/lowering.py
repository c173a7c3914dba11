"""Turning a Graph into JAX operations, for inputs of concrete shape."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from dualmode.foundation import flags, sizes
from dualmode.foundation.annotations import AnyArray, NumpyDType
from dualmode.foundation.errors import KernelFault, ShapeError
from dualmode.foundation.sites import Site
from dualmode.ir import layouts, passes, shared_weights
from dualmode.ir.graph import Atom, Attrs, Graph, Literal, Node, Reliance, Var, as_attr, map_attrs
from dualmode.ops.exact import sealed
from dualmode.ops.extremes import keeping_barriers, settled
from dualmode.ops.registry import OPS, Op, Shaped, as_outputs

#: Gives an input's contents if the host can know them while tracing.
Known = Callable[[], np.ndarray] | None
#: None if there is no check, else `[note number, value]`, in which note 0 means that all is well.
FaultCode = jax.Array | None
#: What tracing an op gives: its results, and its first fault.
Lowered = tuple[Sequence[AnyArray], FaultCode]
#: What a kernel raises for shapes, dtypes or attributes that do not fit.
KERNEL_ERRORS = (TypeError, ValueError, IndexError, ZeroDivisionError)


class NotStageable(Exception):
    """XLA cannot hold this computation, so the host must drive it."""


class FaultNote(NamedTuple):
    op: str
    message: str
    site: Site | None

    def error(self, value: int, site: Site | None) -> KernelFault:
        where = self.site or site
        called = f" The op was called at {where}." if where else ""
        return KernelFault(f"{self.op}: {self.message.replace('{value}', str(value))}{called}")


@dataclasses.dataclass
class Stage:
    """What an op may know about the trace that it is part of."""

    #: Shared by the whole trace. A fault code's note number counts from one.
    notes: list[FaultNote] = dataclasses.field(default_factory=list)
    #: Shared too: results, by id, that already equal their old state whenever a check has failed.
    spared: dict[int, tuple[AnyArray, AnyArray, int]] = dataclasses.field(default_factory=dict)
    known: Sequence[Known] = ()
    site: Site | None = None
    #: The first fault of everything traced before this op.
    earlier: FaultCode = None
    #: What the trace is lowered for, which chooses among an op's tuned forms. None takes the plain kernels.
    platform: str | None = None

    def run(
        self, graph: Graph, arguments: Sequence[AnyArray], known: Sequence[Known] = ()
    ) -> tuple[list[AnyArray], FaultCode]:
        """Trace a block; return its outputs and its first fault."""
        outputs, faults = lower_graph(graph, arguments, dataclasses.replace(self, known=known))
        return outputs, first_fault(*faults.values())

    def spare(self, result: AnyArray, old: AnyArray) -> None:
        """Note that `result` equals `old` if any check traced so far has failed."""
        self.spared[id(result)] = result, old, len(self.notes)

    def is_spared(self, result: AnyArray, old: AnyArray) -> bool:
        """Whether `result` equals `old` if any check of the whole trace has failed."""
        _, source, checks = self.spared.get(id(result), (None, None, None))
        return source is old and checks == len(self.notes)

    def known_input(self, position: int) -> Known:
        return self.known[position] if position < len(self.known) else None


def first_fault(*faults: FaultCode) -> FaultCode:
    present = [fault for fault in faults if fault is not None]
    return functools.reduce(lambda a, b: jnp.where(a[0] != 0, a, b), present) if present else None


def definite(fault: FaultCode) -> jax.Array:
    """A fault code as an array, for control flow that must carry one on every path."""
    return jnp.zeros(2, jnp.int64) if fault is None else fault


@contextlib.contextmanager
def usual_jax_settings() -> Iterator[None]:
    """Kernels are written for JAX's defaults, whatever a program has chosen for its own JAX code."""
    with (
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_prng_impl("threefry2x32"),
    ):
        yield


# JAX keeps the trace of each jitted `jnp` function at each shape for ever, and tracing one takes twice as long.
@jax.disable_jit()
@usual_jax_settings()
def evaluate(op: Op, arguments: Sequence[AnyArray], attrs: Attrs, stage: Stage) -> tuple[list[AnyArray], FaultCode]:
    """Trace one op and its check."""
    if op.on_host:
        raise NotStageable(f"{op.name} runs on the host")
    arguments, keywords = [jnp.asarray(argument) for argument in arguments], dict(attrs)
    if op.staged:
        outputs, fault = op.kernel_for(stage.platform)(stage, *arguments, **keywords)
        return as_outputs(outputs), fault
    if _multiplies_in_bfloat16(op, arguments, stage):
        narrow = [each.astype(jnp.bfloat16) for each in arguments]
        outputs = [each.astype(jnp.float32) for each in as_outputs(op.kernel_for(stage.platform)(*narrow, **keywords))]
    else:
        outputs = as_outputs(op.kernel_for(stage.platform)(*arguments, **keywords))
    if op.check is None:
        return outputs, None
    bad, values, message = op.check(*map(jax.lax.stop_gradient, arguments), **keywords)
    stage.notes.append(FaultNote(op.name, message, stage.site))
    lowest = jnp.iinfo(jnp.int64).min
    culprit = jnp.max(jnp.where(bad, jnp.asarray(values, jnp.int64), lowest), initial=lowest)
    return outputs, jnp.stack([jnp.any(bad) * jnp.int64(len(stage.notes)), culprit])


def _multiplies_in_bfloat16(op: Op, arguments: Sequence[AnyArray], stage: Stage) -> bool:
    """JAX's setting of that name gives TF32 on a GPU, and its explicit algorithms would narrow float64 too."""
    is_asked = stage.platform == "gpu" and flags.values["FLAGS_matmul_precision"] == "bfloat16"
    return is_asked and op.precision == "low" and all(each.dtype == jnp.float32 for each in arguments)


def linearise(
    op: Op, arguments: Sequence[AnyArray], attrs: Attrs, stage: Stage, wrt: Sequence[int], outs: Sequence[int]
) -> tuple[list[AnyArray], FaultCode, Callable[[Sequence[AnyArray]], list[jax.Array]]]:
    """Like `evaluate`, with the pullback from the outputs `outs` to the inputs `wrt`."""

    def forward(*varied: AnyArray) -> Any:
        merged = list(arguments)
        for position, value in zip(wrt, varied, strict=True):
            merged[position] = value
        outputs, fault = evaluate(op, merged, attrs, stage)
        return [jnp.asarray(outputs[index]) for index in outs], (outputs, fault)

    _, transpose, (outputs, fault) = jax.vjp(forward, *(jnp.asarray(arguments[at]) for at in wrt), has_aux=True)

    @usual_jax_settings()
    def pullback(cotangents: Sequence[AnyArray]) -> list[jax.Array]:
        # JAX's complex cotangents are the conjugates of Paddle's.
        return [_conjugate(each) for each in transpose([_conjugate(jnp.asarray(each)) for each in cotangents])]

    return outputs, fault, pullback


def _conjugate(x: jax.Array) -> jax.Array:
    return jnp.conj(x) if x.dtype.kind == "c" else x


def explain(op: Op, inputs: Sequence[Shaped], error: Exception, site: Site | None = None) -> Exception:
    """Restate a kernel's complaint with the op's name and its inputs."""
    if isinstance(error, (ShapeError, NotImplementedError)):
        return error
    given = ", ".join(f"{each.dtype}{sizes.describe(each.shape)}" for each in inputs)
    message = f"{op.name}({given}): {error}" + (f" The op was called at {site}." if site else "")
    return IndexError(message) if type(error) is IndexError else ShapeError(message)


def check_reliance(var: Var, shape: Sequence[int], site: Site | None) -> None:
    """Raise if Python built on a forecast of this Var's shape that has turned out wrong."""
    expected = var.aval.shape
    agrees = len(expected) == len(shape) and (
        var.reliance < Reliance.SHAPE
        or all(type(a) is not int or type(b) is not int or a == b for a, b in zip(expected, shape, strict=True))
    )
    if not agrees:
        raise ShapeError(
            f"{var.name}{f' (made at {site})' if site else ''} has shape {sizes.describe(shape)} for this input, "
            f"but Python read its shape as {sizes.describe(expected)} when the Program was captured. "
            "Capture the model again with an input spec that fits this input."
        )


@usual_jax_settings()
def lower_graph(
    graph: Graph, arguments: Sequence[AnyArray], stage: Stage
) -> tuple[list[AnyArray], dict[int, jax.Array]]:
    """Trace every node. Returns the outputs, and the fault code of each node that has one, by position."""
    # A trace for no platform of ours may be compiled by anyone.
    with _for_any_compiler() if stage.platform is None else contextlib.nullcontext():
        return _GraphTrace(graph, arguments, stage).finish()


@contextlib.contextmanager
def _for_any_compiler() -> Iterator[None]:
    """JAX's default on a GPU is TF32, with which a model would answer differently under a caller's `jax.jit`."""
    chosen = jax.config.values["jax_default_matmul_precision"]
    if chosen is None and jax.default_backend() != "cpu":
        chosen = flags.values["FLAGS_matmul_precision"]
    with keeping_barriers(False), jax.default_matmul_precision(chosen):
        yield


class _GraphTrace:
    def __init__(self, graph: Graph, arguments: Sequence[AnyArray], stage: Stage) -> None:
        self.graph, self.stage = graph, stage
        self.values: dict[Var, Any] = dict(zip(graph.inputs, arguments, strict=True))
        #: How the host can compute each Var that follows from shapes and constants.
        self.recipes: dict[Var, Node | Callable[[], np.ndarray]] = {}
        self.folded: dict[Var, np.ndarray] = {}
        for position, var in enumerate(graph.inputs):
            if var.reliance:
                check_reliance(var, arguments[position].shape, None)
            if known := stage.known_input(position):
                self.recipes[var] = known
        # A gradient node whose forward node is in this graph takes that node's pullback, and computes nothing twice.
        self.requests = dict(_pullback_request(node) for node in graph.nodes if node.op.is_gradient)
        self.stored = passes.compared_and_shared(graph)
        if stage.platform == "cpu":
            self.stored |= passes.ends_of_long_chains(graph)
        self.sums = shared_weights.summed_gradients(graph) if self.requests else {}
        #: What arithmetic reads in place of a Var.
        self.sealed: dict[Atom, AnyArray] = {}
        self.opaque = {var for node in graph.nodes if _is_opaque(node) for var in node.outputs}
        self.pullbacks: dict[Hashable, Callable[[Sequence[AnyArray]], list[jax.Array]]] = {}
        self.among_images = layouts.among_images(graph) if stage.platform == "cpu" else set()

    def finish(self) -> tuple[list[AnyArray], dict[int, jax.Array]]:
        faults: dict[int, jax.Array] = {}
        earlier = self.stage.earlier
        for position, node in enumerate(self.graph.nodes):
            is_arithmetic = node.op.is_elementwise and not (node.op.is_opaque or node.op.is_identity)
            arguments = list(map(self.sealed_value if is_arithmetic else self.value, node.inputs))
            try:
                outputs, fault = self.trace(node, arguments, earlier)
            except (TypeError, ValueError, IndexError) as error:
                raise explain(node.op, arguments, error, node.site) from error
            if len(outputs) != len(node.outputs):
                raise ShapeError(f"{node.op.name} gives {len(outputs)} results, not {len(node.outputs)}.")
            if fault is not None:
                faults[position], earlier = fault, first_fault(earlier, fault)
            foldable = node.op.reads_shapes_only or all(var in self.recipes for var in node.reads)
            for var, output in zip(node.outputs, outputs, strict=True):
                if var in self.sums:
                    output = self.summed_at_once(self.sums[var], output)
                self.values[var] = settled(output) if var in self.stored else output
                if foldable:
                    self.recipes[var] = node
                if var.reliance:
                    check_reliance(var, output.shape, node.site)
        return [self.value(atom) for atom in self.graph.outputs], faults

    def summed_at_once(self, total: shared_weights.Sum, term_by_term: AnyArray) -> Any:
        """The compiler drops the terms, once nothing reads them."""
        if (inputs := shared_weights.joined_inputs(total, self.value)) is None:
            return term_by_term
        pullback = linearise(total.op, inputs[:-1], total.attrs, self.stage, [total.position], [0])[2]
        return pullback(inputs[-1:])[0]

    def value(self, atom: Atom) -> Any:
        return atom.array if isinstance(atom, Literal) else self.values[atom]

    def sealed_value(self, atom: Atom) -> AnyArray:
        if isinstance(atom, Literal) or atom in self.opaque:
            return self.value(atom)
        if atom not in self.sealed:
            self.sealed[atom] = sealed(self.values[atom])
        return self.sealed[atom]

    def trace(self, node: Node, arguments: list[AnyArray], earlier: FaultCode) -> tuple[Sequence[Any], FaultCode]:
        identity = (node.op, node.attrs, node.inputs)
        if node.op.is_gradient and identity not in self.requests:
            forward, request = _pullback_request(node)
            if (forward, request) in self.pullbacks:
                return self.pullbacks[forward, request](arguments[-len(request[1]) :]), None
        known = [self.known(atom) for atom in node.inputs] if node.op.staged else ()
        stage = dataclasses.replace(self.stage, known=known, site=node.site or self.stage.site, earlier=earlier)
        attrs, op = self.attrs(node), layouts.with_channels_last(node.op) if node in self.among_images else node.op
        if identity not in self.requests:
            return evaluate(op, arguments, attrs, stage)
        request = self.requests[identity]
        outputs, fault, self.pullbacks[identity, request] = linearise(op, arguments, attrs, stage, *request)
        return outputs, fault

    def attrs(self, node: Node) -> Attrs:
        if not node.attr_vars:
            return node.attrs
        return map_attrs(lambda leaf: as_attr(self.fold(leaf)) if isinstance(leaf, Var) else leaf, node.attrs)

    def known(self, atom: Atom) -> Known:
        return functools.partial(self.fold, atom) if isinstance(atom, Literal) or atom in self.recipes else None

    def fold(self, atom: Atom) -> np.ndarray:
        """Compute an atom on the host, now."""
        if isinstance(atom, Literal):
            return atom.array
        if atom not in self.recipes:
            raise NotStageable(f"a size or an attribute depends on the data in {atom.name}")
        waiting = [atom]
        while waiting:
            var = waiting[-1]
            recipe = self.recipes[var]
            if var in self.folded:
                waiting.pop()
            elif not isinstance(recipe, Node):
                self.folded[var] = recipe()
            elif recipe.op.reads_shapes_only:
                self.folded[var] = np.asarray(self.values[var])
            elif missing := [each for each in recipe.reads if each not in self.folded]:
                waiting += missing
            else:
                arrays = [self.fold(each) for each in recipe.inputs]
                self.folded.update(zip(recipe.outputs, _fold_node(recipe, arrays, self.attrs(recipe)), strict=True))
        return self.folded[atom]


def _is_opaque(node: Node) -> bool:
    """Matrix products and convolutions, the ops of low precision, are too.

    Gradients count as such: sealing them before they are added up makes XLA transpose them, for 7% of a ResNet's step.
    """
    return node.op.is_opaque or node.op.precision == "low" or node.op.is_gradient


def _pullback_request(node: Node) -> tuple[Hashable, tuple[tuple[int, ...], tuple[int, ...]]]:
    """The identity of a gradient node's forward node, and which of its inputs and outputs are wanted."""
    attrs = dict(node.attrs)
    return (OPS[attrs["op"]], attrs["attrs"], node.inputs[: -len(attrs["outs"])]), (attrs["wrt"], attrs["outs"])


def _fold_node(node: Node, arrays: list[np.ndarray], attrs: Attrs) -> list[np.ndarray]:
    results = fold_integers(node.op, arrays, attrs, [var.aval.dtype for var in node.outputs])
    if results is not None:
        return results
    with jax.ensure_compile_time_eval():
        known = [functools.partial(np.asarray, array) for array in arrays]
        return [np.asarray(output) for output in evaluate(node.op, arrays, attrs, Stage(known=known))[0]]


def fold_integers(
    op: Op, arrays: Sequence[np.ndarray], attrs: Attrs, dtypes: Sequence[NumpyDType]
) -> list[np.ndarray] | None:
    """An op's results by its rule for sizes, with nothing compiled. None if the rule does not apply."""
    if op.on_sizes is None or any(array.dtype.kind != "i" for array in arrays):
        return None
    try:
        results = op.on_sizes(*(array.astype(object) for array in arrays), **dict(attrs))
        if results is None:
            return None
        return [np.array(result, dtype) for result, dtype in zip(as_outputs(results), dtypes, strict=True)]
    except (ArithmeticError, IndexError):
        return None  # the kernel wraps an overflow, and its check reports the rest
