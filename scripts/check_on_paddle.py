"""Write models in Paddle's format, run them on Paddle's own Predictor, and compare with dualmode's eager answers.

python -m scripts.check_on_paddle SUITE [SUITE ...] --python PYTHON_WITH_PADDLE [--python ...] [-k NAME,NAME]
"""

import argparse
import functools
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import dualmode as paddle
from dualmode.formats.export import checking
from dualmode.formats.paddle.writing import writer
from dualmode.jit.exporting import function_to_export
from scripts.paddle_batch import Batch, report
from tests.export import paddle_cases, records


def difference(wanted, outputs, rtol=1e-4, atol=1e-5):
    forms = [[(each.dtype.name, each.shape) for each in arrays] for arrays in (outputs, wanted)]
    if forms[0] != forms[1]:
        return f"it gives {forms[0]}, not {forms[1]}"
    for at, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
        slack = max(rtol, 1e-2 if got.dtype == np.float16 else 0)
        is_same = np.isclose(got, want, slack, atol, equal_nan=True) if got.dtype.kind == "f" else got == want
        if not is_same.all():
            return f"output {at} has {got[~is_same][:4]}, not {want[~is_same][:4]}"
    return None


def judged(function, calls, **tolerances):
    """The function and its calls, each of which must fail if dualmode's does."""

    def judge(arrays):
        try:
            return functools.partial(difference, checking.answers(function, arrays), **tolerances)
        except (IndexError, ValueError, ZeroDivisionError):
            if arrays is calls[0]:
                raise
            return None

    return function, [(arrays, judge(arrays)) for arrays in calls]


def op_records(options):
    def made(record):
        function = records.function_of(record, is_open=True)
        try:
            writer.encode(function)
        except paddle.errors.ExportError:
            function = records.function_of(record, is_open=False)
        return judged(function, [record.inputs], rtol=record.rtol, atol=record.atol)

    return {name: functools.partial(made, record) for name, record in records.RECORDS.items()}


def hard_cases(options):
    return {name: lambda case=case: judged(case.function(), case.calls) for name, case in paddle_cases.CASES.items()}


def benchmark_models(options):
    sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks" / "suite"))
    from models import WORKLOADS
    from paddle_kit import Kit

    def made(workload):
        net, x = workload.build(Kit(paddle, 0.0)), workload.data(0, 1)[0]
        is_image = len(workload.sample) == 3 and workload.sample[0] == 3
        shape = [None, 3, None, None] if is_image else [None, *workload.sample]
        function, _ = function_to_export(net, [paddle.static.InputSpec(shape, x.dtype)], None, None, check=False)
        samples = [(3, 64, 48), (3, 33, 70)] if is_image else [workload.sample] * 2
        return judged(
            function, [[workload.data(1, rows, each)[0]] for rows, each in zip((1, 3), samples, strict=True)], atol=1e-4
        )

    return {name: functools.partial(made, workload) for name, workload in WORKLOADS.items()}


def ocr_models(options):
    """As published, and after a few steps of training here."""
    rng = np.random.default_rng(0)

    def made(name, shapes, steps):
        net = paddle.jit.load(options.ppocr / name / "inference")
        calls = [[rng.standard_normal(shape, "float32")] for shape in shapes]
        optimizer = paddle.optimizer.Adam(1e-4, parameters=net.parameters())
        net.train()
        for _ in range(steps):
            net(paddle.to_tensor(calls[0][0]))[..., 0].mean().backward()
            optimizer.step()
            optimizer.clear_grad()
        return judged(function_to_export(net, None, None, None, check=False)[0], calls, rtol=1e-3, atol=1e-4)

    shapes = {
        "v2_angle_cls": [(2, 3, 48, 96), (1, 3, 48, 200)],
        "v2_det": [(1, 3, 96, 160), (2, 3, 64, 32)],
        "v2_en_rec": [(2, 3, 32, 72), (1, 3, 32, 212)],
    }
    published = {name: functools.partial(made, name, each, 0) for name, each in shapes.items()}
    return {**published, "fine_tuned": functools.partial(made, "v2_angle_cls", shapes["v2_angle_cls"], 3)}


SUITES = {"records": op_records, "cases": hard_cases, "benchmarks": benchmark_models, "ppocr": ocr_models}


def written(suite, batch, options):
    """The outcomes of the models that never reach Paddle."""
    for name, make in suite.items():
        if any(part in name for part in options.k.split(",")):
            try:
                function, calls = make()
                writer.write(function, batch.prefix(), options.check)
            except (paddle.errors.ExportError, paddle.errors.CaptureError) as error:
                yield name, "refused", str(error)
            except Exception as error:
                yield name, "failed", f"{type(error).__name__}: {error}"
            else:
                batch.add(name, calls)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--python", action="append", required=True, help="a Python that has Paddle")
    parser.add_argument("--ppocr", type=Path, help="the folder of the PP-OCR models, for the suite ppocr")
    parser.add_argument("--check", action="store_true", help="let each export check itself too")
    parser.add_argument("-k", default="")
    options = parser.parse_args()
    if "ppocr" in options.suites and options.ppocr is None:
        parser.error("the suite ppocr needs --ppocr")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        batch = Batch(folder)
        found = [each for name in options.suites for each in written(SUITES[name](options), batch, options)]
        verdicts = [report(python, [*found, *batch.outcomes(python)]) for python in options.python]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
