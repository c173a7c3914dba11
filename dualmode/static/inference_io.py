"""Saving the inference part of a Program, and loading any saved model as a Program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.context import eagerly
from dualmode.core.dispatch import random_state
from dualmode.core.function import Function
from dualmode.core.tensor import Tensor, wrap
from dualmode.formats.loading import read_named
from dualmode.formats.saved_model import Method, SavedModel, flat_method
from dualmode.formats.saving import Format, is_paddle, write_at_prefix
from dualmode.foundation import collector
from dualmode.foundation.nests import listed
from dualmode.io.paths import PathLike
from dualmode.static.building import default_main_program
from dualmode.static.executor import Executor
from dualmode.static.inlining import record_function
from dualmode.static.lod import hidden_inputs
from dualmode.static.plan import lives_in_scope, make_plan
from dualmode.static.program import Program
from dualmode.static.scope import global_scope


def inference_model(program: Program, feed_names: Sequence[str], fetches: Sequence[Tensor | str]) -> SavedModel:
    """The test-mode path from the feeds to the fetches, with its weights from the global scope."""
    recorder = program.clone(for_test=True)._recorder
    feed_names = [
        *feed_names,
        *(each for name in feed_names for pair in hidden_inputs(recorder, name) for each in pair),
    ]
    atoms = [recorder.current(recorder.lookup(fetch))._value for fetch in fetches]
    plan = make_plan(recorder, feed_names, atoms, updates=False)
    if plan.live:
        raise ValueError("The fetched variables depend on an optimizer's learning rate, which a saved model lacks.")
    for name, var in plan.feeds.items():
        var.name = name
    state = [_with_stored_value(handle) for handle in plan.reads]
    graph, writes = plan.graph, ()
    if any(handle is random_state for handle in plan.reads):  # draws must move on from call to call
        plan = make_plan(recorder, feed_names, [*atoms, recorder.current(random_state)._value], updates=False)
        state = [_with_stored_value(handle) for handle in plan.reads]
        graph, writes = plan.graph, (len(plan.feeds) + [id(each) for each in state].index(id(random_state)),)  # type: ignore[assignment]
    method = flat_method(Function(graph, tuple(state), writes))
    return SavedModel(
        {"forward": method}, {each.name: each for each in state if each.persistable and each is not random_state}
    )


def _with_stored_value(handle: Tensor) -> Tensor:
    if not lives_in_scope(handle):
        return handle
    tensor = wrap(global_scope()._require(handle.name)._value, kind=type(handle))
    tensor._name, tensor.persistable, tensor.stop_gradient = handle.name, True, handle.stop_gradient
    return tensor


@collector.paused()
def save_inference_model(
    path_prefix: PathLike,
    feed_vars: Tensor | Sequence[Tensor],
    fetch_vars: Tensor | Sequence[Tensor],
    executor: Executor | None,
    program: Program | None = None,
    clip_extra: bool = True,
    legacy_format: bool = False,
    *,
    format: Format | None = None,
) -> None:
    """Write the ops from `feed_vars` to `fetch_vars`, in test mode and with their weights, to `<prefix>.dualmode`.

    `format="paddle"` writes `<prefix>.pdmodel` and `<prefix>.pdiparams`, which Paddle 2.6 and later run.
    """
    if legacy_format and not is_paddle(format):
        raise NotImplementedError("legacy_format is a form of Paddle's files. Pass format='paddle', or leave it False.")
    names = [variable.name for variable in listed(feed_vars)]
    model = inference_model(program or default_main_program(), names, listed(fetch_vars))
    with eagerly():
        write_at_prefix(model, path_prefix, format)


def normalize_program(
    program: Program, feed_vars: Tensor | Sequence[Tensor], fetch_vars: Tensor | Sequence[Tensor]
) -> Program:
    """A copy in test mode, with only the ops and inputs that `fetch_vars` need."""
    return program.clone(for_test=True)._prune(fetch_vars)


def as_program(model: SavedModel) -> list[Any]:
    """`[program, feed names, fetch variables]`, with the weights put into the global scope."""
    method: Method = model.require_method("forward")
    function, program, scope = method.variants["eval"].function, Program(), global_scope()
    recorder, state = program._recorder, []
    for tensor in function.state:
        if tensor.persistable and tensor is not random_state:
            handle = wrap(None, kind=type(tensor))
            vars(handle).update(vars(tensor))
            # Two models loaded into one scope often share names, and must not share weights.
            while scope._find(handle.name) is not None or handle.name in recorder.variables:
                handle._name = f"{handle.name}_loaded"
            scope._adopt(handle.name, wrap(tensor._value))
            tensor = recorder.declare(handle, tensor._value.aval)
        state.append(tensor)
    return [program, *record_function(program, Function(function.graph, tuple(state), function.writes))]


@collector.paused()
def load_inference_model(
    path_prefix: PathLike,
    executor: Executor | None,
    model_filename: str | None = None,
    params_filename: str | None = None,
) -> list[Any]:
    """Load a model of dualmode or Paddle as `[program, feed names, fetch variables]`, its weights in the scope."""
    with eagerly():
        return as_program(read_named(path_prefix, model_filename, params_filename))
