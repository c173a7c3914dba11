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
        return judged(records.function_of(record, True), [record.inputs], rtol=record.rtol, atol=record.atol)

    return {name: functools.partial(made, record) for name, record in records.RECORDS.items()}


def hard_cases(options):
    return {name: lambda case=case: judged(case.function(), case.calls) for name, case in paddle_cases.CASES.items()}


SUITES = {"records": op_records, "cases": hard_cases}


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
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        batch = Batch(folder)
        found = [each for name in options.suites for each in written(SUITES[name](options), batch, options)]
        verdicts = [report(python, [*found, *batch.outcomes(python)]) for python in options.python]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
