"""Every record on both engines, with gradients, at its own sizes and at others."""

import contextlib
import inspect
import sys

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode.core.context import using
from dualmode.errors import KernelFault
from dualmode.foundation.nests import leaves
from dualmode.ir.graph import Literal
from dualmode.ir.padding import CannotPad
from dualmode.runtime import traces, views
from dualmode.runtime.calls import find_call
from dualmode.runtime.interpreter.primitives import NoNumpyForm
from tests.ops.test_records import assert_same, each_record, has_gradient, is_float, run_eagerly, uneven_sum

LOOPS = {inspect.unwrap(getattr(jax.lax, name)).__code__ for name in ("scan", "while_loop", "fori_loop")}
REFUSALS = CannotPad, ValueError, TypeError, IndexError, ZeroDivisionError


def resized(record):
    """The record's inputs: as they are, with 0, 1 and an unequal number of rows, and with all sizes equal."""
    shapes = [array.shape for array in record.inputs]
    batch = next((shape[0] for shape in shapes if shape), None)
    choices = [[(rows, *shape[1:]) if shape[:1] == (batch,) else shape for shape in shapes] for rows in (0, 1, 11)]
    choices.append([tuple(size if size < 2 else 4 for size in shape) for shape in shapes])
    others = [each for each in dict.fromkeys(map(tuple, choices)) if list(each) != shapes]
    return [record.inputs, *(list(map(np.resize, record.inputs, each)) for each in others)]


def answers(record, engine):
    """For each size, the results and the gradients, or the error. Nothing is read until all have been called."""
    paddle.set_flags({"FLAGS_engine": engine})
    found = []
    for arrays in resized(record):
        paddle.seed(1)
        tensors = [paddle.to_tensor(x, stop_gradient=not (has_gradient(record) and is_float(x))) for x in arrays]
        try:
            outputs = leaves(record.call(*tensors))
            if has_gradient(record):
                uneven_sum(outputs, paddle.sin).backward()
                outputs += [each.grad for each in tensors if each.grad is not None]
        except REFUSALS as error:
            outputs = error
        found.append(outputs)
    with contextlib.suppress(KernelFault):
        paddle.ones([1]).numpy()
    return list(map(read, found))


def read(outputs):
    try:
        return repr(outputs) if isinstance(outputs, Exception) else [each.numpy() for each in outputs]
    except KernelFault as fault:
        return repr(fault)


@pytest.mark.slow
@each_record()
def test_the_engines_agree_at_every_size(record):
    interpreted, compiled = answers(record, "numpy"), answers(record, "xla")
    assert isinstance(compiled[0], list)
    for got, wanted in zip(interpreted, compiled, strict=True):
        if isinstance(wanted, str):
            assert got == wanted
        else:
            assert_same(got, wanted, record)


@pytest.mark.slow
@each_record(lambda record: record.rejects)
def test_the_engines_refuse_in_the_same_words(record):
    for error, _, call in record.rejects:
        messages = set()
        for engine in ("numpy", "xla"):
            paddle.set_flags({"FLAGS_engine": engine})
            with pytest.raises(error) as caught:
                run_eagerly(call, record.inputs)
            messages.add(str(caught.value))
        assert len(messages) == 1


def calls_made(record, sizes):
    """The calls of the record and of its gradient that are traced by themselves, with their operands."""
    seen = []

    def observe(op, attrs, inputs, outputs):
        call = find_call(op, [each.aval for each in inputs], attrs)
        if not (call.needs_host or call.has_blocks) and not views.as_view(op, call.inputs, attrs):
            seen.append(
                (call, [np.asarray(each.array if type(each) is Literal else each.resolved()) for each in inputs])
            )

    for arrays in sizes:
        with using(observer=observe), contextlib.suppress(*REFUSALS, KernelFault):
            run_eagerly(record.call, arrays, has_gradient(record))
    return seen


@pytest.mark.slow
@each_record()
def test_a_trace_with_symbols_gives_the_same_bits(record):
    for call, arrays in calls_made(record, resized(record)):
        general = traces.with_symbols(call.op, call.inputs, call.attrs)
        if general is not None and general.run is not None:
            exact = traces.without_symbols(call.op, call.inputs, call.attrs)
            assert general.outputs == exact.outputs
            with contextlib.suppress(NoNumpyForm), np.errstate(all="ignore"):
                for got, wanted, aval in zip(general.run(*arrays), exact.run(*arrays), exact.outputs, strict=False):
                    assert (got.shape, got.dtype) == (aval.shape, aval.dtype)
                    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.slow
@each_record()
def test_no_loop_of_jaxs_is_unrolled(record):
    """Kernels are traced with `jit` disabled, where a loop inside one of JAX's own functions runs turn by turn."""
    unrolled = set()

    def watch(frame, event, argument):
        if event == "call" and frame.f_code in LOOPS and jax.config.values["jax_disable_jit"]:
            unrolled.add(frame.f_code.co_name)

    for call in dict(calls_made(record, [record.inputs])):
        sys.setprofile(watch)
        try:
            traces.without_symbols(call.op, call.inputs, call.attrs)
        finally:
            sys.setprofile(None)
    assert not unrolled
