"""Whole Programs in files, ProgramTranslator, mixed precision, weight normalisation and the predictor of 1.x."""

import io

import numpy as np
import pytest

import dualmode as paddle
from dualmode import fluid, nn, static
from dualmode.errors import FileFormatError
from dualmode.fluid import layers as L

X = np.random.default_rng(0).uniform(-1, 1, (4, 3)).astype("float32")
close = np.testing.assert_allclose


def started():
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor


def stored(name):
    return np.array(static.global_scope().find_var(name).get_tensor())


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)

    @fluid.dygraph.declarative
    def forward(self, x, shift):
        y = self.linear(x)
        return y + shift, nn.functional.dropout(y, training=self.training)


def test_get_program_gives_a_program_for_any_batch():
    def branch(x, factor):
        return x * factor if x.sum() > 0 else x - 1

    main, startup, inputs, outputs = fluid.dygraph.ProgramTranslator().get_program(branch, X, 3)
    static.Executor().run(startup)
    for fed, wanted in (abs(X[:2]), 3 * abs(X[:2])), (-abs(X), -abs(X) - 1):
        close(static.Executor().run(main, {inputs[0].name: fed}, outputs)[0], wanted)


def test_the_translator_saves_the_last_call_in_eval_mode():
    net = Net()
    net(paddle.to_tensor(X), paddle.ones([1]))
    fluid.dygraph.ProgramTranslator().save_inference_model("model", feed=[0], fetch=[1])
    program, feeds, fetches = fluid.io.load_inference_model("model", static.Executor())
    (found,) = static.Executor().run(program, {feeds[0]: X[:3]}, fetches)
    close(found, X[:3] @ net.linear.weight.numpy() + net.linear.bias.numpy(), atol=1e-6)


@pytest.mark.parametrize("optimizer", [fluid.optimizer.Adam, paddle.optimizer.Adam])
def test_a_saved_program_trains_as_the_original_does(optimizer):
    paddle.enable_static()
    static.default_startup_program().random_seed = 3
    hidden = L.dropout(L.batch_norm(L.fc(static.data("x", [None, 3]), 4)), 0.3)
    loss = L.mean(L.square(hidden - 1))
    optimizer(0.1).minimize(loss)
    originals = static.default_startup_program(), static.default_main_program()
    for name, program in zip(("startup", "main"), originals, strict=True):
        paddle.save(program, name)

    def losses(startup, main):
        with static.scope_guard(static.Scope()):
            static.Executor().run(startup)
            programs = [main, main, main.clone(for_test=True), main]
            return [static.Executor().run(each, {"x": X}, [loss.name])[0] for each in programs]

    loaded = paddle.load("startup"), paddle.load("main")
    close(losses(*loaded), losses(*originals), rtol=1e-6)
    assert [each.name for each in loaded[1].all_parameters()] == [each.name for each in originals[1].all_parameters()]


def test_a_damaged_program_is_refused():
    paddle.save(static.Program(), buffer := io.BytesIO())
    with pytest.raises(FileFormatError, match="truncated"):
        paddle.load(io.BytesIO(buffer.getvalue()[:-9]))


@pytest.mark.parametrize("options", [{}, {"use_pure_fp16": True}, {"level": "O2"}])
def test_mixed_precision_steps_skips_overflows_and_moves_the_scale(options):
    paddle.enable_static()
    y = static.nn.fc(static.data("x", [None, 3]), 1, weight_attr="w", bias_attr=False)
    pace = {"incr_every_n_steps": 2, "decr_every_n_nan_or_inf": 1, "decr_ratio": 0.25}
    optimizer = static.amp.decorate(paddle.optimizer.Momentum(0.5, 0.0), init_loss_scaling=64, **pace, **options)
    optimizer.minimize(y.sum())
    executor = started()
    optimizer.amp_init(paddle.CPUPlace())
    assert y.dtype == paddle.float16 and stored("w").dtype == ("float16" if options else "float32")
    for fed, moves, scale in (X, 1, 64), (X * 1e4, 0, 16), (X, 1, 16), (X, 1, 32):
        before = stored("w")
        executor.run(feed={"x": fed})
        close(before - stored("w"), moves * 0.5 * X.sum(0)[:, None], atol=4e-3 * moves)
        assert stored(optimizer.get_loss_scaling().name) == scale


@pytest.mark.parametrize("dim", [None, 0, 1])
def test_weight_norm_starts_as_the_plain_weight_and_trains_length_and_direction(dim):
    paddle.enable_static()
    start = X[:3, :2]
    attr = fluid.WeightNormParamAttr(dim, "w", nn.initializer.Assign(start))
    y = L.fc(static.data("x", [None, 3]), 2, param_attr=attr, bias_attr=False)
    static.append_backward(y.sum())
    found, slope, turn = started().run(feed={"x": X}, fetch_list=[y, "w_g@GRAD", "w_v@GRAD"])
    axes, plain = None if dim is None else 1 - dim, X.sum(0)[:, None]
    length = np.sqrt((start**2).sum(axes, keepdims=True))
    close(found, X @ start, atol=1e-6)
    close(stored("w_g"), length, atol=1e-6)
    close(slope, (plain * start / length).sum(axes, keepdims=True), atol=1e-5)
    close(turn, plain - slope * start / length, atol=1e-5)


def test_weight_norm_attr_is_refused_in_eager_mode():
    with pytest.raises(RuntimeError, match="weight_norm"):
        nn.Linear(2, 2, static.WeightNormParamAttr())


class Square(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * ctx.saved_tensor()[0] * gradient


@pytest.mark.parametrize("square", [lambda x: x * x, Square.apply])
def test_the_backward_pass_reads_what_the_hooks_give_back(square):
    x = paddle.to_tensor(X, stop_gradient=False)
    with paddle.autograd.saved_tensors_hooks(lambda each: each.numpy(), lambda each: paddle.to_tensor(3 * each)):
        inside = square(x)
    (inside + square(x)).sum().backward()
    close(x.grad.numpy(), 6 * X + 2 * X, rtol=1e-6)


def test_the_predictor_of_1_x_takes_tensors_or_handles():
    paddle.enable_static()
    x = fluid.data("x", [None, 3], lod_level=1)
    fluid.io.save_inference_model("model", ["x"], [L.sequence_pool(x, "sum"), x * 2], started())
    config = fluid.core.AnalysisConfig("model")
    config.disable_gpu()
    predictor = fluid.core.create_paddle_predictor(config)
    sums, doubled = predictor.run([fluid.core.PaddleTensor(X, lod=[[0, 1, 4]])])
    close(sums.as_ndarray(), [X[0], X[1:].sum(0)], atol=1e-6)
    assert (doubled.lod, doubled.data.float_data()) == ([[0, 1, 4]], (2 * X).ravel().tolist())
    handle = predictor.get_input_tensor("x")
    handle.copy_from_cpu(X[:2])
    handle.set_lod([[0, 2]])
    predictor.zero_copy_run()
    close(predictor.get_output_tensor(predictor.get_output_names()[0]).copy_to_cpu(), [X[:2].sum(0)], atol=1e-6)
