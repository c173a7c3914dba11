"""Export every op and layer case of the conformance programs that has a saved mode, and compare with Paddle's record.

    python -m scripts.export_conformance ../shared/conformance onnx [FILE ...] [--open] [-k CASE]
    python -m scripts.export_conformance ../shared/conformance paddle --python PYTHON_WITH_PADDLE [--python ...]

With --open every axis of the inputs is open. A case is right, refused, wrong, or failed in some other way.
"""

import argparse
import functools
import runpy
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

import dualmode as paddle
import dualmode.compat
from scripts.paddle_batch import Batch, report


def on_onnx_runtime(net, specs, arrays, options):
    from dualmode.formats.onnx.running import onnxruntime  # with its telemetry off

    paddle.onnx.export(net, "model", specs, options.opset, check=options.check)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession("model.onnx", settings)
    return session.run(None, {spec.name: array for spec, array in zip(specs, arrays, strict=True)})


def for_paddle(net, specs, arrays, options):
    paddle.jit.save(net, options.batch.prefix(), specs, format="paddle", check=options.check)
    return _Queued(arrays)


class _Queued(list):
    """The inputs of a model that is yet to be run."""


RUNTIMES = {"onnx": on_onnx_runtime, "paddle": for_paddle}


def outcomes(path, options):
    import kit
    import run

    def saved(net, arrays):
        net.eval()
        shapes = [[None] * array.ndim if options.open else array.shape for array in arrays]
        specs = [paddle.static.InputSpec(shapes[at], array.dtype, f"x{at}") for at, array in enumerate(arrays)]
        if options.open:
            try:
                paddle.jit.save(net, "model", specs, check=False)
            except Exception:
                raise _NotOpen from None
        return RUNTIMES[options.format](net, specs, arrays, options)

    def difference(root, wanted, case, result):
        return run.difference(run.flatten(result, root), wanted, case)

    kit.CASES.clear()
    kit._saved = saved
    runpy.run_path(str(path))
    recorded = dict(np.load(path.with_suffix(".npz")))
    for key, case in kit.CASES.items():
        name = f"{path.stem}::{key}"
        if "saved" not in case.modes or options.k not in key:
            continue
        try:
            with run.clean_state(legacy=False):
                ((part, result),) = case.modes["saved"]().items()
        except _NotOpen:
            continue
        except paddle.errors.ExportError as error:
            yield name, "refused", str(error)
        except Exception as error:
            yield name, "failed", traceback.format_exc() if options.k else f"{type(error).__name__}: {error}"
        else:
            root = f"{key}/{part}"
            wanted = {label: each for label, each in recorded.items() if label.startswith(f"{root}/")}
            judge = functools.partial(difference, root, wanted, case)
            if isinstance(result, _Queued):
                options.batch.add(name, [(result, judge)])
            else:
                yield name, "wrong" if (fault := judge(result)) else "right", fault


class _NotOpen(Exception):
    """The case's own code needs fixed sizes."""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("conformance", type=lambda text: Path(text).resolve())
    parser.add_argument("format", choices=RUNTIMES)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--open", action="store_true")
    parser.add_argument("--opset", type=int)
    parser.add_argument("-k", default="")
    parser.add_argument("--check", action="store_true", help="let each export check itself too")
    parser.add_argument("--python", action="append", default=[], help="a Python that has Paddle")
    options = parser.parse_args()
    if options.format == "paddle" and not options.python:
        parser.error("name a Python that has Paddle with --python")
    sys.dont_write_bytecode = True
    sys.path[:0] = map(str, (options.conformance, options.conformance / "modern"))
    dualmode.compat.install()
    warnings.simplefilter("ignore")
    paths = [
        path
        for path in sorted((options.conformance / "modern").glob("[!_]*.py"))
        if path.stem in options.files or (not options.files and '"saved"' in path.with_suffix(".json").read_text())
    ]
    with tempfile.TemporaryDirectory() as folder:
        options.batch, width = Batch(folder), None if options.k else 300
        found = [each for path in paths for each in outcomes(path, options)]
        if options.format == "onnx":
            return int(not report("ONNX Runtime", found, width))
        verdicts = [report(python, [*found, *options.batch.outcomes(python)], width) for python in options.python]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
