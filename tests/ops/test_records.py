import importlib
from pathlib import Path

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode.capture.capturing import capture
from dualmode.core.function import FunctionFrame
from dualmode.foundation.nests import leaves
from dualmode.interop.functions import _run
from dualmode.ir.graph import Aval
from dualmode.ir.lowering import NotStageable, Stage
from dualmode.ops.registry import OPS
from tests.ops.record import RECORDS

for path in sorted((Path(__file__).parent / "records").glob("*.py")):
    importlib.import_module(f"tests.ops.records.{path.stem}")


def each_record(condition=lambda record: True):
    chosen = {name: record for name, record in RECORDS.items() if condition(record)}
    return pytest.mark.parametrize("record", chosen.values(), ids=chosen)


def is_float(array):
    return array.dtype.kind == "f"


def has_gradient(record):
    return record.grad and any(map(is_float, record.inputs))


def assert_same(got, want, record):
    assert len(got) == len(want)
    for a, b in zip(got, map(np.asarray, want), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if a.dtype.kind in "fc":
            np.testing.assert_allclose(a, b, rtol=record.rtol, atol=record.atol)
        else:
            np.testing.assert_array_equal(a, b)


def uneven_sum(outputs, sin):
    """Weighs each element differently, so that a misplaced gradient shows."""
    return sum(sin(output + 0.3).sum() for output in outputs if "float" in str(output.dtype))


def run_eagerly(call, arrays, with_gradients=False):
    paddle.seed(1)
    tensors = [paddle.to_tensor(array, stop_gradient=not (with_gradients and is_float(array))) for array in arrays]
    outputs = leaves(call(*tensors))
    if with_gradients:
        uneven_sum(outputs, paddle.sin).backward()
        outputs += [paddle.zeros_like(t) if t.grad is None else t.grad for t in tensors if not t.stop_gradient]
    return [output.numpy() for output in outputs]


def captured(record):
    frame = FunctionFrame()
    arguments = [
        frame.argument(Aval(array.shape, array.dtype), f"x{at}", False) for at, array in enumerate(record.inputs)
    ]
    return capture(frame, lambda: record.call(*arguments), None).function


def test_every_op_has_a_record():
    built_in = {name for name in OPS if not name.startswith(("user.", "flax."))}
    assert not built_in - {record.op for record in RECORDS.values()}


@each_record()
def test_value_and_dtype(record):
    outputs = run_eagerly(record.call, record.inputs)
    if record.reference is None:
        record.holds(outputs, *record.inputs)
    else:
        assert_same(outputs, leaves(record.reference(*[array.copy() for array in record.inputs])), record)


@each_record(has_gradient)
def test_gradient_against_finite_differences(record):
    wide = [array.astype("float64") if is_float(array) else array for array in record.inputs]
    varied = [position for position, array in enumerate(wide) if is_float(array)]
    gradients = run_eagerly(record.call, record.inputs, with_gradients=True)[-len(varied) :]

    def loss(position, shift):
        arrays = [array + shift if at == position else array.copy() for at, array in enumerate(wide)]
        outputs = leaves(record.reference(*arrays)) if record.reference else run_eagerly(record.call, arrays)
        return uneven_sum(map(np.asarray, outputs), np.sin)

    rng, step = np.random.default_rng(0), 1e-6
    for position, gradient in zip(varied, gradients, strict=True):
        for direction in rng.normal(size=(3, *gradient.shape)):
            slope = (loss(position, step * direction) - loss(position, -step * direction)) / (2 * step)
            assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-3, abs=2e-4)


@each_record()
def test_static_agrees_with_eager(record):
    wanted = run_eagerly(record.call, record.inputs, has_gradient(record))
    program, feed = paddle.static.Program(), {f"x{at}": array for at, array in enumerate(record.inputs)}
    with paddle.static.program_guard(program):
        inputs = [paddle.static.data(name, array.shape, array.dtype) for name, array in feed.items()]
        varied = [x for x, array in zip(inputs, record.inputs, strict=True) if has_gradient(record) and is_float(array)]
        for x in varied:
            x.stop_gradient = False
        fetches = leaves(record.call(*inputs))
        if varied:
            found = paddle.static.gradients(uneven_sum(fetches, paddle.sin), varied)
            fetches += [paddle.zeros_like(x) if each is None else each for x, each in zip(varied, found, strict=True)]
    paddle.seed(1)
    assert_same(paddle.static.Executor().run(program, feed, fetches), wanted, record)


@each_record()
def test_reloaded_agrees_with_eager(record):
    specs = [paddle.static.InputSpec(array.shape, array.dtype) for array in record.inputs]
    if record.open_batch and specs and specs[0].shape:
        specs[0].unbatch().batch(-1)
    if record.op in OPS and OPS[record.op].save_refusal:
        with pytest.raises(paddle.errors.CaptureError, match="cannot hold"):
            paddle.jit.save(lambda *inputs: record.call(*inputs), "model", specs, check=False)
        return
    paddle.jit.save(lambda *inputs: record.call(*inputs), "model", specs, check=False)
    assert_same(run_eagerly(paddle.jit.load("model"), record.inputs), run_eagerly(record.call, record.inputs), record)


@each_record()
def test_lowers_under_an_outer_jit_without_x64(record):
    function = captured(record)
    assert record.op not in OPS or record.op in {node.op.name for node in function.graph.walk()}, "the op is not used"
    paddle.seed(1)
    arrays = [*record.inputs, *(tensor.numpy() for tensor in function.state)]

    def outer(*narrowed):
        with jax.enable_x64(True):
            inputs = [each.astype(array.dtype) for each, array in zip(narrowed, arrays, strict=True)]
            return Stage().run(function.graph, inputs)[0]

    assert not jax.config.values["jax_enable_x64"]
    try:
        outputs = jax.jit(outer)(*arrays)
    except NotStageable:
        assert any(node.op.on_host or node.attr_vars or node.blocks for node in function.graph.walk())
        return
    if has_gradient(record) and not any(node.op.name == "while" for node in function.graph.walk()):

        def total(*inputs):
            return sum(each.real.sum() for each in _run(function.graph, inputs) if each.dtype.kind in "fc") + 0.0

        jax.jit(jax.grad(total, [at for at, each in enumerate(arrays) if is_float(each)])).lower(*arrays)
    wanted = run_eagerly(record.call, record.inputs)
    assert_same([np.asarray(a).astype(b.dtype) for a, b in zip(outputs, wanted, strict=False)], wanted, record)


@each_record(lambda record: record.rejects)
def test_rejected_inputs(record):
    for error, words, call in record.rejects:
        with pytest.raises(error, match=words):
            run_eagerly(call, record.inputs)
