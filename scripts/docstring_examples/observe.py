"""Run an example statement by statement, and note the tensors, arrays and numbers that it assigns, prints or leaves."""

import ast
import sys
import traceback
import types
from pathlib import Path

import numpy as np

MOST_ELEMENTS = 2000
MOST_ITEMS = 64
#: A forked process says this if its parent had started XLA. The example is then run again from one that has not.
NEEDS_XLA = "needs XLA"


def _is_plain(value):
    return isinstance(value, (bool, int, float, complex, np.number, np.bool_))


def _note(dtype, array):
    flat = np.asarray(array).reshape(-1)
    sample = flat[:: -(-flat.size // MOST_ELEMENTS) or 1]
    return dtype, list(np.shape(array)), sample.astype(complex if np.iscomplexobj(sample) else float).tolist()


def notes(paddle, name, value):
    """Pairs of a name and a dtype, a shape and a sample of the values. A graph's variable has no values."""
    if isinstance(value, (paddle.Tensor, paddle.static.Variable, getattr(getattr(paddle, "pir", 0), "Value", ()))):
        if _has_values(paddle, value) and value.is_sparse():
            value = value.to_dense()  # `numpy` would end the process
        dtype = str(value.dtype).rpartition(".")[2].lower().replace("fp", "float")
        if not paddle.in_dynamic_mode() and not _has_values(paddle, value):
            yield name, (dtype, [int(size) if type(size) is int else -1 for size in value.shape], None)
        else:
            yield name, _note(dtype, (value.astype("float32") if dtype == "bfloat16" else value).numpy())
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        yield name, _note(value.dtype.name, value)
    elif _is_plain(value):
        yield name, _note("number", value)
    elif isinstance(value, (list, tuple)):
        for at, each in enumerate(value[:MOST_ITEMS]):
            yield from notes(paddle, f"{name}[{at}]", each)
    elif isinstance(value, dict):
        for key, each in list(value.items())[:MOST_ITEMS]:
            yield from notes(paddle, f"{name}[{key}]", each)
    elif type(value).__module__.startswith("PIL."):
        yield name, _note("image", value)


def _has_values(paddle, value):
    return paddle.__name__ == "paddle" and isinstance(value, paddle.Tensor)


def _safely(paddle, name, value):
    """What cannot be read, such as a tensor with no storage, is not noted. If Paddle's can, that counts as a miss."""
    try:
        return dict(notes(paddle, name, value))
    except Exception as error:
        if NEEDS_XLA in str(error):
            raise
        return {}


def run(paddle, source):
    """The notes, and the error that ended the example or None."""
    file = Path("example.py").resolve()  # `to_static` reads the source
    file.write_text(source)
    module = sys.modules["example"] = types.ModuleType("example")
    module.__file__ = str(file)
    scope, found, printed = vars(module), {}, []

    def note_printed(*values, **options):
        printed.append(None)
        if len(printed) <= MOST_ITEMS:
            found.update(_safely(paddle, f"print {len(printed)}, line {sys._getframe(1).f_lineno}", values))

    scope["print"] = note_printed
    try:
        for statement in ast.parse(source).body:
            before, line = dict(scope), statement.lineno
            if isinstance(statement, ast.Expr):
                value = eval(compile(ast.Expression(statement.value), file, "eval"), scope)
                found.update(_safely(paddle, f"line {line}", value))
            else:
                exec(compile(ast.Module([statement], []), file, "exec"), scope)
            for name, value in list(scope.items()):
                if value is not before.get(name) and not name.startswith("_"):
                    found.update(_safely(paddle, f"{name}, line {line}", value))
        for name, value in list(scope.items()):
            if isinstance(value, paddle.nn.Layer) and len(value.parameters()) <= MOST_ITEMS:
                value = dict(value.named_parameters())
            if not name.startswith("_"):
                found.update(_safely(paddle, f"{name}, at the end", value))
    except BaseException as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        return found, f"line {lines[-1] if lines else '?'}: {type(error).__name__}: {str(error).strip()[:300]}"
    return found, None
