"""Entering static mode, choosing the Program that records, and declaring its inputs."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence

from dualmode.core.context import state, using
from dualmode.core.frame import Frame
from dualmode.core.spec import open_aval
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import DTypeLike
from dualmode.static.lod import declare_levels
from dualmode.static.program import Program
from dualmode.static.recorder import Recorder


class _Defaults(threading.local):
    # Threads share the first pair; a guard overrides it for its own thread.
    main, startup = Program(), Program()


_defaults = _Defaults()


def default_main_program() -> Program:
    """The Program that records ops in static mode.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> with fluid.program_guard(main := fluid.Program()):
        ...     print(fluid.default_main_program() is main)
        True
        >>> paddle.disable_static()
    """
    return _defaults.main


def default_startup_program() -> Program:
    """The Program that records how parameters start out.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> main, startup = fluid.Program(), fluid.Program()
        >>> with fluid.program_guard(main, startup):
        ...     weight = fluid.layers.create_parameter([2], "float32", attr=fluid.initializer.Constant(3.0))
        ...     _ = fluid.Executor().run(fluid.default_startup_program())
        >>> fluid.Executor().run(main, fetch_list=[weight])[0].tolist()
        [3.0, 3.0]
        >>> paddle.disable_static()
    """
    return _defaults.startup


def default_recorder() -> Recorder:
    recorder = _defaults.main._recorder
    recorder.startup = _defaults.startup._recorder
    return recorder


def enable_static() -> None:
    """Record ops into the default Program, in this thread, until `disable_static`.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.enable_static()
        >>> paddle.in_dynamic_mode()
        False
        >>> paddle.disable_static()
    """
    state.mode = default_recorder()


@contextlib.contextmanager
def default_programs(main: Program, startup: Program) -> Iterator[None]:
    """Change the default Programs without changing the mode."""
    earlier = _defaults.main, _defaults.startup
    _defaults.main, _defaults.startup = main, startup
    try:
        yield
    finally:
        _defaults.main, _defaults.startup = earlier
        if isinstance(state.mode, Recorder):
            enable_static()


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Record the block's ops into `main_program`, and its initializers into `startup_program`.

    Args:
        main_program: The default main Program inside the block.
        startup_program: The default startup Program inside the block. None keeps the present one.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.enable_static()
        >>> main, startup = paddle.static.Program(), paddle.static.Program()
        >>> with paddle.static.program_guard(main, startup):
        ...     y = paddle.static.nn.fc(paddle.static.data("x", [None, 4]), 2)
        >>> [each.shape for each in main.all_parameters()]
        [[4, 2], [2]]
        >>> paddle.disable_static()
    """
    startup = _defaults.startup if startup_program is None else startup_program
    if not (isinstance(main_program, Program) and isinstance(startup, Program)):
        raise TypeError("program_guard takes a Program, and optionally a startup Program.")
    with default_programs(main_program, startup), using(mode=default_recorder()):
        yield


def current_recorder(caller: str) -> Recorder:
    """The Program being built, even from inside one of its blocks."""
    mode = state.mode
    while isinstance(mode, Frame) and not isinstance(mode, Recorder):
        mode = mode.outer
    if not isinstance(mode, Recorder):
        raise RuntimeError(f"{caller} builds a Program. Call enable_static() first, or use static.program_guard.")
    return mode


def data(name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0) -> Tensor:
    """Declare an input of the Program. A size of None or -1 may differ from run to run.

    Args:
        name: The input's key in `feed`.
        shape: The sizes, that of the batch included.
        dtype: The dtype. None means the default float dtype.
        lod_level: How many levels of sequences the rows are grouped in.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.enable_static()
        >>> with paddle.static.program_guard(main := paddle.static.Program()):
        ...     total = paddle.static.data("x", [None], "int64").sum()
        >>> paddle.static.Executor().run(main, {"x": [1, 2, 3]}, [total])[0].item()
        6
        >>> paddle.disable_static()
    """
    recorder = current_recorder("static.data")
    variable = recorder.add_feed(name, open_aval(shape, dtype))
    declare_levels(recorder, name, lod_level)
    return variable
