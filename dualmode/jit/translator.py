"""ProgramTranslator: the switch for `to_static` in Paddle 1.8 to 2.4."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from dualmode.core.context import eagerly
from dualmode.formats.saved_model import SavedModel, flat_method
from dualmode.formats.saving import Format, write_in_folder
from dualmode.io.paths import PathLike
from dualmode.jit.api import enable_to_static as _switch
from dualmode.jit.api import to_static
from dualmode.jit.saving import forward_alone
from dualmode.jit.static_function import StaticFunction
from dualmode.jit.traced_layer import with_chosen
from dualmode.nn.layer.layers import Layer
from dualmode.static.inlining import record_function
from dualmode.static.program import Program


class ProgramTranslator:
    """There is only one. `enable(False)` runs converted functions eagerly."""

    _instance: ClassVar[ProgramTranslator | None] = None
    #: The function that was converted last, kept alive for `save_inference_model`.
    _converted: StaticFunction

    def __new__(cls) -> ProgramTranslator:
        ProgramTranslator._instance = ProgramTranslator._instance or super().__new__(cls)
        return ProgramTranslator._instance

    @classmethod
    def get_instance(cls) -> ProgramTranslator:
        return cls()

    @property
    def enable_to_static(self) -> bool:
        return StaticFunction._is_enabled

    enable_declarative = enable_to_static

    def enable(self, enable_to_static: bool) -> None:
        """The same as `jit.enable_to_static`."""
        _switch(enable_to_static)

    def get_func(self, dygraph_func: Callable[..., object]) -> Any:
        """The converted function, which also works inside a Program."""
        return to_static(dygraph_func)

    def get_output(self, dygraph_func: Callable[..., object], *args: object, **kwargs: object) -> Any:
        """Convert the function and call it."""
        is_layer = isinstance(dygraph_func, Layer)  # which is called whole, with its hooks
        return (to_static(dygraph_func) if is_layer else self._convert(dygraph_func))(*args, **kwargs)

    def _convert(self, function: Callable[..., object]) -> StaticFunction:
        self._converted = to_static(function.forward if isinstance(function, Layer) else function)
        return self._converted

    def get_program(self, dygraph_func: Callable[..., object], *args: object, **kwargs: object) -> Any:
        """The main Program of a call, a startup Program, and the input and output variables.

        The Program uses the live parameters, so the startup Program is empty. While disabled, it calls the function.
        """
        if not self.enable_to_static:
            return dygraph_func(*args, **kwargs)
        with eagerly():
            function = self._convert(dygraph_func)._captured_for(args, kwargs)
        program = Program()
        feeds, outputs = record_function(program, function)
        return program, Program(), list(map(program.global_block().var, feeds)), outputs

    def save_inference_model(
        self,
        dirname: PathLike,
        feed: Sequence[int] | None = None,
        fetch: Sequence[int] | None = None,
        *,
        format: Format = "dualmode",
    ) -> None:
        """Save the converted function that was called last, in eval mode, as `fluid.io.save_inference_model` would.

        `feed` and `fetch` choose among its tensor inputs and outputs by position.
        """
        if (latest := StaticFunction._last_called()) is None:
            raise RuntimeError("There is nothing to save. Call a converted function first, and keep its layer.")
        whole = forward_alone(latest, None, None, None, check=True)
        function = with_chosen(whole.exportable(), feed or None, fetch or None)
        with eagerly():
            write_in_folder(SavedModel({"forward": flat_method(function)}, whole.state), Path(dirname), format)

    def get_code(self, dygraph_func: Callable[..., object]) -> str:
        """The function's source."""
        return to_static(dygraph_func).code
