"""A Paddle model as an ordinary SavedModel."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dualmode.capture.lod import levels
from dualmode.capture.variants import Slot, Variant
from dualmode.core.context import using
from dualmode.core.function import FunctionFrame
from dualmode.core.spec import open_aval
from dualmode.core.tensor import Tensor
from dualmode.core.tensor_list import TensorList
from dualmode.formats.paddle import accidents, file_names, interpreter, legacy_reader, pir_reader, table, weights
from dualmode.formats.paddle.program import Declared, PaddleProgram
from dualmode.formats.paddle.values import Unsupported, as_tensor
from dualmode.formats.saved_model import Method, SavedModel
from dualmode.foundation import file_limits
from dualmode.foundation.errors import CaptureError, FileFormatError
from dualmode.foundation.sites import warn_at_user_line
from dualmode.io import foreign
from dualmode.ir.graph import Aval, Var


@contextlib.contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise NotImplementedError(f"Cannot load {file}. dualmode has no translation for: {error}.") from None
    except FileFormatError as error:
        raise FileFormatError(f"Cannot load {file}: {str(error).rstrip('.')}.") from error.__cause__
    except (OSError, NotImplementedError):
        raise
    except Exception as error:  # the file's attributes are arguments of the whole API, which can fail in any way
        raise FileFormatError(f"Cannot load {file}: its contents are damaged or malformed ({error!r}).") from error


def read(file: Path, params_file: Path | None = None, trains: bool = True) -> SavedModel:
    """Translate the program in `file`, for training too if `trains`. Call it in eager mode."""
    with _blaming(file):
        file_limits.require("a length", file.stat().st_size, file_limits.PROGRAM_BYTES)
        data = file.read_bytes()
        foreign.refuse_unless_model(data)
        program = pir_reader.read(data) if file_names.is_json(data) else legacy_reader.read(data)
        if not program.main.results:
            raise FileFormatError("it fetches nothing, so it is not an inference model")
        _require_limits(program)
        if lacking := interpreter.lacking(program):
            raise Unsupported("; ".join(lacking))
    tensors, state = weights.read(program, file, params_file)
    with _blaming(file):
        variant = _capture(program, tensors, state, training=False)
        slots = {var.name: Slot(index) for index, var in enumerate(variant.function.arguments)}
        method = Method(slots, {"eval": variant})
        differences = accidents.found_in(program)
    if differences:
        warn_at_user_line(f"{file} will not answer exactly as in the Paddle that saved it: {'; '.join(differences)}.")
    if trains and any("training" in found.parameters for found in filter(None, map(table.find, program.main.walk()))):
        try:
            method.variants["train"] = _capture(program, tensors, state, training=True)
        except (Unsupported, FileFormatError, CaptureError) as error:
            method.train_refusal = f"{type(error).__name__}: {error}"
    return SavedModel({"forward": method}, state)


def _require_limits(program: PaddleProgram) -> None:
    def depth(block: Any) -> int:
        return 1 + max((depth(inner) for op in block.ops for inner in op.blocks), default=0)

    file_limits.require("a nesting", depth(program.main), file_limits.NESTING)
    file_limits.require("an op count", sum(1 for _ in program.main.walk()), file_limits.OPS)
    for declared in program.declared.values():
        file_limits.require_shape(declared.shape)
        file_limits.require("a LoD level", declared.lod_level, file_limits.NESTING)


def _binds(declared: Declared) -> bool:
    """Paddle runs a model at any size that its ops allow. Only a lone feature or channel axis is surely fixed."""
    fixed = [axis for axis, size in enumerate(declared.shape) if size >= 0]
    return not fixed or (len(fixed) == 1 and fixed != [0] and "float" in declared.dtype)


class _ModelFrame(FunctionFrame):
    """Its arguments have names, as a Program's feeds do, so that their lengths can be hidden inputs beside them."""

    def __init__(self) -> None:
        super().__init__()
        self.feeds: dict[str, Var] = {}

    def add_feed(self, name: str, aval: Aval, is_hint: bool = False) -> Tensor:
        tensor = self.argument(aval, name)
        tensor._value.is_hint, self.feeds[name] = is_hint, tensor._value
        return tensor

    def drop_unread_lengths(self) -> None:
        """A model that never looks at its sequences can be called with plain tensors."""
        hidden = {var for name, var in self.feeds.items() if levels.is_hidden(name)}
        if hidden and all(hidden.isdisjoint(node.reads) for node in self.nodes):
            self.arguments = [pair for pair in self.arguments if pair[0] not in hidden]


def _capture(program: PaddleProgram, tensors: dict[str, Tensor], state: dict[str, Tensor], training: bool) -> Variant:
    frame = _ModelFrame()
    frame.layer_paths = {id(tensor): key.rpartition(".")[0] for key, tensor in state.items()}
    variables: dict[str, Any] = dict(tensors)
    with using(mode=frame, layer=None, grad_enabled=True, autocast=None):
        inputs = list(zip(program.main.arguments, program.input_names, strict=True))
        for variable, name in inputs:
            declared = program.declared[variable]
            variables[variable] = frame.add_feed(name, open_aval(declared.shape, declared.dtype), not _binds(declared))
        for variable, name in inputs:
            levels.declare_levels(frame, name, program.declared[variable].lod_level)
        outputs: list[Tensor] = []
        slots = []
        for result in interpreter.Interpreter(program, training, tensors).run(program.main, variables):
            slots.append(Slot(len(outputs), "tensors" if isinstance(result, TensorList) else "tensor"))
            outputs += result._parts() if isinstance(result, TensorList) else [as_tensor(result)]
        for variable, tensor in tensors.items():
            # What is only ever written, such as the range of a quantised weight, is no state.
            if variables[variable] is not tensor and frame.capture_key(tensor) in frame.captures:
                frame.commit([tensor], [as_tensor(variables[variable])])
        frame.drop_unread_lengths()
        return Variant(frame.finish(outputs), slots[0] if len(slots) == 1 else slots)
