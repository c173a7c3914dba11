"""Exporting an op's test record, and what comes of it."""

import numpy as np
import onnx

import dualmode as paddle
from dualmode.formats.onnx.encoding import encode
from dualmode.formats.onnx.running import Session
from dualmode.formats.paddle.writing import writer
from dualmode.jit.exporting import function_to_export
from tests.ops.test_records import RECORDS, run_eagerly

__all__ = ["RECORDS", "assert_right", "function_of", "outcome"]


def function_of(record, is_open):
    """With `is_open`, the first input's batch is open, if the record allows that."""
    specs = [paddle.static.InputSpec(array.shape, array.dtype) for array in record.inputs]
    if is_open and record.open_batch and specs and specs[0].shape:
        specs[0].unbatch().batch(-1)
    return function_to_export(lambda *inputs: record.call(*inputs), specs, None, None, check=False)[0]


def assert_right(outputs, record):
    """Against eager, which the same record checks against an independent reference."""
    wanted = run_eagerly(record.call, record.inputs)
    assert [(each.dtype, each.shape) for each in outputs] == [(each.dtype, each.shape) for each in wanted]
    for got, want in zip(outputs, wanted, strict=True):
        if got.dtype.kind in "fc":
            np.testing.assert_allclose(got, want, rtol=record.rtol, atol=record.atol)
        else:
            np.testing.assert_array_equal(got, want)


def runner(function, format):
    """A Paddle file is run by our own reader here. `scripts/export_conformance.py` runs it on real Paddle."""
    if format == "paddle":
        return writer.read_back(writer.encode(function))
    model = encode(function)
    onnx.checker.check_model(model.whole(), full_check=True)
    return Session(model, threads=1)


def outcome(record, format):
    """As the table in the docs has it. Whatever is written must be right."""
    for is_open in (True, False):
        try:
            run = runner(function_of(record, is_open), format)
        except paddle.errors.CaptureError as error:
            reason = str(error).rpartition("because ")[2].partition(". ")[0].rstrip(".")
        else:
            assert_right(run(record.inputs), record)
            return "yes" if is_open else "at fixed sizes"
    return f"refused: {'it calls Python' if record.op == 'py_func' else reason}"
