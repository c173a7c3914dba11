"""What is handed to XLA for an NVIDIA GPU, which needs none to be checked."""

import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import dualmode as paddle
from dualmode.core.context import using
from dualmode.core.function import FunctionFrame
from dualmode.ir.graph import Aval
from dualmode.ir.lowering import NotStageable, Stage
from dualmode.nn import functional as F
from dualmode.ops import exact
from dualmode.ops.tuned import attention
from dualmode.runtime import compiler
from tests.ops.test_records import captured, each_record, has_gradient


def for_cuda(graph, arrays, with_gradient=True):
    def outputs(*inputs):
        return Stage(platform="gpu").run(graph, inputs)[0]

    def step(*inputs):
        results, pullback = jax.vjp(lambda *own: [x for x in outputs(*own) if x.dtype.kind in "fcV"], *inputs)
        return results, [each for each in pullback(results) if each.dtype != jax.dtypes.float0]

    with jax.enable_x64(True):
        shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in arrays]
        return jax.jit(step if with_gradient else outputs).trace(*shapes).lower(lowering_platforms=("cuda",)).as_text()


def text_of(function, *arrays):
    with using(mode=(frame := FunctionFrame())):
        given = [frame.argument(Aval(each.shape, each.dtype), f"x{at}", False) for at, each in enumerate(arrays)]
        found = frame.finish([function(*given)])
    return for_cuda(found.graph, [*arrays, *(each._value.aval for each in found.state)])


@pytest.mark.slow
@each_record(lambda record: True)
def test_every_op_lowers(record):
    function = captured(record)
    arrays, nodes = [*record.inputs, *(each.numpy() for each in function.state)], list(function.graph.walk())
    try:
        text = for_cuda(function.graph, arrays, has_gradient(record) and not any(node.blocks for node in nodes))
    except NotStageable:
        assert any(node.op.on_host or node.attr_vars or node.blocks for node in nodes)
    else:
        assert "lapack" not in text


@pytest.mark.parametrize(
    ("model", "convolutions"),
    [("mlp", 0), ("lenet", 2), ("lstm", 0), ("transformer", 0), ("mobilenet", 27)]
    + [
        pytest.param(*each, marks=pytest.mark.slow)
        for each in (("resnet26", 29), ("se_resnext26", 29), ("cell_loop", 0))
    ],
)
def test_a_benchmark_model_keeps_its_convolutions(model, convolutions, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[2] / "benchmarks" / "suite"), *sys.path])
    from models import WORKLOADS
    from paddle_kit import Kit

    text = text_of(WORKLOADS[model].build(Kit(paddle, 0.1)), WORKLOADS[model].data(0, 2)[0])
    assert text.count("stablehlo.convolution") == 3 * convolutions and "stablehlo.gather" not in text * bool(
        convolutions
    )


def test_half_precision_attention_asks_for_cudnn(monkeypatch):
    asked, plain = [], jax.nn.dot_product_attention
    monkeypatch.setattr(attention, "has_fused_attention", lambda: True)
    monkeypatch.setattr(
        jax.nn, "dot_product_attention", lambda *a, implementation, **k: asked.append(implementation) or plain(*a, **k)
    )
    for width in (16, 12):
        text_of(lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), np.ones((2, 8, 2, width), "float16"))
    assert asked == ["cudnn"]


@pytest.mark.parametrize("is_causal", [False, True])
def test_half_precision_attention_and_its_gradients_agree_with_float32(is_causal, compiled):
    def results(dtype):
        given = [paddle.to_tensor(each, dtype, stop_gradient=False) for each in arrays]
        y = F.scaled_dot_product_attention(*given, is_causal=is_causal)
        return [each.astype("float32").numpy() for each in (y, *paddle.grad((y * y).sum(), given))]

    arrays = np.random.default_rng(0).normal(size=(3, 2, 16, 2, 16))
    np.testing.assert_allclose(results("float16"), results("float32"), atol=0.03)
    if attention.has_fused_attention():
        assert "cudnn$fmha" in text_of(F.scaled_dot_product_attention, *arrays.astype("float16"))


def test_bfloat16_precision_multiplies_in_bfloat16_and_leaves_float64():
    paddle.set_flags({"FLAGS_matmul_precision": "bfloat16"})
    narrow, wide = (text_of(lambda x: x @ x, np.ones((4, 4), dtype)) for dtype in ("float32", "float64"))
    assert all("xbf16>, tensor<4x4xbf16>)" in line for line in narrow.splitlines() if "dot_general" in line)
    assert "dot_general" in narrow and "bf16" not in wide


def test_a_float32_quotient_is_corrected_for_cuda_alone(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    x, y = np.array([3, 1, np.inf, -0.0], "float32"), np.array([3, 0, 2, 5], "float32")
    traced = jax.jit(exact.quotient).trace(x, y)
    counts = [traced.lower(lowering_platforms=(each,)).as_text().count("stablehlo.divide") for each in ("cuda", "cpu")]
    assert counts == [2, 1]
    assert str(jax.jit(exact._corrected_quotient)(x, y).tolist()) == "[1.0, inf, inf, -0.0]"


def test_xla_knows_the_option_for_repeatable_kernels(monkeypatch):
    monkeypatch.setattr(compiler, "platform_of", lambda target: "gpu")
    paddle.set_flags({"FLAGS_cudnn_deterministic": True})
    options = compiler._gpu_options(None)
    assert options and jax.jit(abs).lower(-1.0).compile(options)(-1.0) == 1
