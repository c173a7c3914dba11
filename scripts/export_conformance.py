"""Export every op and layer case of the conformance programs that has a saved mode, and compare with Paddle's record.

    python -m scripts.export_conformance ../shared/conformance onnx [FILE ...] [--open] [-k CASE]

With --open every axis of the inputs is open. A case is right, refused, wrong, or failed in some other way.
"""

import argparse
import collections
import runpy
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

import dualmode as paddle
import dualmode.compat


def on_onnx_runtime(net, specs, arrays, options):
    import onnxruntime

    paddle.onnx.export(net, "model", specs, options.opset, check=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession("model.onnx", settings)
    return session.run(None, {spec.name: array for spec, array in zip(specs, arrays, strict=True)})


RUNTIMES = {"onnx": on_onnx_runtime}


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

    kit.CASES.clear()
    kit._saved = saved
    runpy.run_path(str(path))
    recorded = dict(np.load(path.with_suffix(".npz")))
    for name, case in kit.CASES.items():
        if "saved" not in case.modes or options.k not in name:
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
            root = f"{name}/{part}"
            wanted = {key: each for key, each in recorded.items() if key.startswith(f"{root}/")}
            fault = run.difference(run.flatten(result, root), wanted, case)
            yield name, "wrong" if fault else "right", fault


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
    options = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path[:0] = map(str, (options.conformance, options.conformance / "modern"))
    dualmode.compat.install()
    warnings.simplefilter("ignore")
    counts = collections.Counter()
    for path in sorted((options.conformance / "modern").glob("[!_]*.py")):
        if path.stem in options.files or (not options.files and '"saved"' in path.with_suffix(".json").read_text()):
            for name, outcome, detail in outcomes(path, options):
                counts[outcome] += 1
                if detail:
                    print(f"{outcome} {path.stem}::{name} {detail if options.k else detail[:300]}", flush=True)
    total = counts.total()
    print(
        ", ".join(f"{count} {outcome} ({count / total:.1%})" for outcome, count in counts.most_common()), f"of {total}"
    )
    return int(bool(counts["wrong"] or counts["failed"]))


if __name__ == "__main__":
    sys.exit(main())
