"""Running a Program."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from dualmode.core.annotations import TensorLike
from dualmode.core.context import Mode, state, using
from dualmode.core.dispatch import apply, dispatch
from dualmode.core.feeds import checked_input
from dualmode.core.random import seed
from dualmode.core.replay import replay
from dualmode.core.tensor import Tensor, wrap
from dualmode.foundation import nests, places
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.sites import warn_at_user_line
from dualmode.ir.blocks import run_program
from dualmode.ir.graph import Graph, Role
from dualmode.ops.collectives import share_rows
from dualmode.static import lod
from dualmode.static.annotations import Feed, FeedValue
from dualmode.static.building import default_main_program
from dualmode.static.compiled import CompiledProgram
from dualmode.static.micro_batches import split_plan
from dualmode.static.padded_run import real_rows, run_graph
from dualmode.static.plan import Plan, fetched_atom, find_plan, lives_in_scope
from dualmode.static.program import Program
from dualmode.static.recorder import Recorder, Update
from dualmode.static.scope import DenseTensor, Scope, global_scope


class FeedSource(Protocol):
    """What `train_from_dataset` needs of a `fluid` dataset."""

    def _feeds(self) -> Iterable[Feed]: ...


class Executor:
    """Runs Programs, and compiles one whole for shapes that repeat.

    Args:
        place: The device to run on, as a place or a name such as "gpu:0". None means the default one.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> with fluid.program_guard(main := fluid.Program()):
        ...     y = fluid.data("x", [None], "int64") * 2
        >>> executor = fluid.Executor(fluid.CPUPlace())
        >>> executor.run(main, feed={"x": [1, 2, 3]}, fetch_list=[y])
        [array([2, 4, 6])]
        >>> paddle.disable_static()
    """

    def __init__(self, place: PlaceLike | None = None) -> None:
        places.require_available(place)
        self.place = place or places.default_place()
        self._place, self._target = places.normalised(self.place), places.target_unless_default(place)

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Feed | None = None,
        fetch_list: Sequence[Any] | None = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Run `program` on `feed` and return the values of `fetch_list`, given as variables or names.

        State in the scope is updated only if the whole run succeeds. Compiled code is always cached.
        `use_prune` also skips the changes of state that neither a fetch nor an optimizer needs. What `minimize`
        returned may be listed among the fetches: that prunes too, and steps only the optimizers listed.
        """
        program = default_main_program() if program is None else program
        target = None
        if isinstance(program, CompiledProgram):
            target, program = program._target(self._place), program._program
        if not isinstance(program, Program):
            raise TypeError(f"Executor.run takes a Program, not a {type(program).__name__}.")
        recorder = program._recorder
        fetches, chosen = _split_fetches(recorder, fetch_list, use_prune)
        feed = {name: value for reader in recorder.readers for name, value in reader().items()} | _one_feed(feed)
        for name in [name for name in feed if name not in program._recorder.variables]:
            warn_at_user_line(f"The Program has no variable {name!r}, so that entry of `feed` is not used.")
            del feed[name]
        feed, varying = lod.with_lengths_fed(recorder, feed)
        levels = [[] if return_numpy else _known_lengths(recorder, fetch, feed) for fetch in fetches]
        plan = find_plan(recorder, sorted(feed), [*fetches, *nests.leaves(levels)], chosen)
        if recorder.random_seed and recorder.holds_initializers:
            seed(recorder.random_seed)
        if recorder.micro_batches[0] > 1 and plan.in_parts is None:
            plan.in_parts = split_plan(plan, *recorder.micro_batches)
        if plan.in_parts and varying:
            raise NotImplementedError("A batch of sequences with LoD cannot be cut into micro-batches. Pad it.")
        # Where `device_guard` has placed some ops, the others follow their inputs.
        target = None if plan.graph.is_placed else target or self._target
        with using(mode=Mode.eager, grad_enabled=False, autocast=None, target=target):
            results = run_plan(plan, feed, scope or global_scope(), varying)
            if return_numpy:
                return [result.numpy() for result in results]
            return list(map(_with_lengths, results, nests.refill(levels, results[len(fetches) :])))

    def train_from_dataset(
        self,
        program: Program | CompiledProgram | None = None,
        dataset: FeedSource | None = None,
        scope: Scope | None = None,
        thread: int = 0,
        debug: bool = False,
        fetch_list: Sequence[Any] | None = None,
        fetch_info: Sequence[str] | None = None,
        print_period: int = 100,
        fetch_handler: object = None,
    ) -> None:
        """Run the Program on each batch of a `fluid` dataset, and print the fetches every `print_period` steps."""
        if dataset is None or fetch_handler is not None:
            raise ValueError("Give a dataset from fluid.DatasetFactory, and fetch_list in place of a fetch_handler.")
        fetches = list(fetch_list or ())
        labels = fetch_info or [getattr(fetch, "name", fetch) for fetch in fetches]
        for step, feed in enumerate(dataset._feeds(), 1):
            values = self.run(program, feed, fetches, scope=scope)
            if fetches and step % print_period == 0:
                print(*(f"{label}: {value}" for label, value in zip(labels, values, strict=True)), sep="  ")

    def infer_from_dataset(self, program: Program | CompiledProgram | None = None, *args: Any, **options: Any) -> None:
        """`train_from_dataset` on a test clone of the Program."""
        program = program._program if isinstance(program, CompiledProgram) else program or default_main_program()
        self.train_from_dataset(program.clone(for_test=True), *args, **options)

    def close(self) -> None:
        """Does nothing: an Executor holds no resources."""


def _one_feed(feed: Feed | None) -> dict[str, FeedValue]:
    """A list has a feed for each device, and they make one batch."""
    parts: Sequence[Any] = feed if isinstance(feed, (list, tuple)) else [feed or {}]
    if not all(isinstance(part, Mapping) for part in parts):
        raise TypeError(f"`feed` must be a dict from input name to array, not a {type(feed).__name__}.")
    if len(parts) < 2:
        return dict(*parts)
    joined = {name: DenseTensor() for name in parts[0]}
    for name, whole in joined.items():
        pieces = [part[name] for part in parts]
        whole.set(np.concatenate([np.asarray(piece) for piece in pieces]))
        levels = [piece.recursive_sequence_lengths() for piece in pieces if isinstance(piece, DenseTensor)]
        whole.set_recursive_sequence_lengths([np.concatenate(level).tolist() for level in zip(*levels, strict=True)])
    return dict(joined)


def _split_fetches(
    recorder: Recorder, fetch_list: Any, prunes: bool
) -> tuple[list[Tensor | str], tuple[Update, ...] | None]:
    """The variables to fetch, and if the run is pruned the optimizers that step."""
    fetches, chosen = [], []
    is_one_result = isinstance(fetch_list, tuple) and len(fetch_list) == 2 and isinstance(fetch_list[0], list)
    for item in [fetch_list] if is_one_result else nests.listed(fetch_list):
        leaves = nests.leaves(item)
        updates = [leaf for leaf in leaves if isinstance(leaf, Update)]
        chosen += updates
        # `minimize` returns the parameters and gradients too, which are not meant.
        fetches += (
            [] if updates and isinstance(item, tuple) else [leaf for leaf in leaves if not isinstance(leaf, Update)]
        )
    known = {
        update: own
        for each in (*recorder.originals, recorder)
        for update, own in zip(each.updates, recorder.updates, strict=False)
    }
    if not all(update in known for update in chosen):
        raise ValueError("fetch_list holds the step of an optimizer that belongs to another Program.")
    return fetches, tuple(map(known.__getitem__, chosen or recorder.updates)) if chosen or prunes else None


def _known_lengths(recorder: Recorder, fetch: Tensor | str, feed: Mapping[str, FeedValue]) -> list[Tensor]:
    """The variables that hold a fetch's sequence lengths, but for those of an input that was fed without any."""
    unfed = [var for name, var in recorder.feeds.items() if name not in feed]
    return [wrap(var) for var in lod.length_vars(recorder, fetched_atom(recorder, fetch)) if var not in unfed]


def _with_lengths(result: Tensor, levels: Sequence[Tensor]) -> DenseTensor:
    fetched = DenseTensor(result)
    fetched._lengths = [level.numpy().tolist() for level in levels]
    return fetched if fetched.has_valid_recursive_sequence_lengths() else DenseTensor(result)


def run_plan(plan: Plan, feed: Mapping[str, FeedValue], scope: Scope, varying: Collection[str] = ()) -> list[Tensor]:
    eager = Mode.eager
    eager.flush()
    inputs = [checked_input(_unwrapped(feed[name]), name, var) for name, var in plan.feeds.items()]
    if state.target is not None and state.target.is_spread and not varying:
        inputs = [apply(share_rows, each, target=state.target) if each.ndim else each for each in inputs]
    inputs += [eager.constant(fetch()) for fetch in plan.live]
    inputs += [_stored(handle, scope) for handle in plan.reads]
    if plan.in_parts:
        outputs = plan.in_parts.run(inputs, functools.partial(_run_part, plan.graph.is_placed))
    elif plan.graph.is_placed:  # the stretch on each device is fused like any eager code
        outputs = replay(plan.graph, inputs)
    else:
        outputs = run_graph(plan, inputs, varying) if plan.graph.nodes or plan.graph.outputs else []
    count = len(outputs) - len(plan.writes)
    targets = [scope._find(handle.name) if lives_in_scope(handle) else handle for handle in plan.writes]
    updates = [(target, value) for target, value in zip(targets, outputs[count:], strict=True) if target is not None]
    eager.commit([target for target, _ in updates], [value for _, value in updates])
    eager.flush(is_program=True)
    for handle, target, value in zip(plan.writes, targets, outputs[count:], strict=True):
        if target is None:
            scope._adopt(handle.name, wrap(value._value))
    return [real_rows(output) for output in outputs[:count]]


def _run_part(is_placed: bool, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    outputs = replay(graph, inputs) if is_placed else dispatch(run_program, inputs, {"program": graph})
    if not any(node.role is Role.OPTIMIZE for node in graph.nodes):  # an update waits until it has been committed
        Mode.eager.flush(is_program=True)
    return outputs


def _unwrapped(value: FeedValue) -> TensorLike | None:
    return value._tensor if isinstance(value, DenseTensor) else value


def _stored(handle: Tensor, scope: Scope) -> Tensor:
    if not lives_in_scope(handle):
        return handle
    tensor = scope._require(handle.name)
    declared, held = handle._value.aval, tensor._value.aval
    if held is not declared and declared.is_fixed:
        raise ValueError(
            f"The scope holds {handle.name} as {held}, but this Program declares it as {declared}. "
            "Run the Program's startup program, or give each model a Scope of its own. "
            "After cast_model_to_fp16, call cast_parameters_to_fp16."
        )
    return tensor
