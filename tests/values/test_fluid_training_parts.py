"""fluid's schedules, optimizers, layers, metrics, readers and files, against hand calculation."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import dualmode as paddle
from dualmode import fluid
from dualmode.fluid import dygraph as D
from dualmode.fluid import layers as L
from dualmode.fluid import optimizer as O
from tests.values.recording import ARRAYS, Inputs
from tests.values.test_fluid_functions import convolved

X, SHARES, CPU = ARRAYS["x"], ARRAYS["shares"], fluid.CPUPlace()
STEPS, t = np.arange(6), Inputs(paddle)

SCHEDULES = [
    (L.cosine_decay, D.CosineDecay, (0.5, 2, 4), 0.25 * (1 + np.cos(STEPS // 2 * np.pi / 4))),
    (L.exponential_decay, D.ExponentialDecay, (0.5, 2, 0.3), 0.5 * 0.3 ** (STEPS / 2)),
    (L.inverse_time_decay, D.InverseTimeDecay, (0.5, 2, 0.3, True), 0.5 / (1 + 0.3 * (STEPS // 2))),
    (L.natural_exp_decay, D.NaturalExpDecay, (0.5, 2, 0.3), 0.5 * np.exp(-0.3 * STEPS / 2)),
    (L.noam_decay, D.NoamDecay, (16, 3), np.minimum((STEPS + 1) ** -0.5, (STEPS + 1) * 3**-1.5) / 4),
    (L.polynomial_decay, D.PolynomialDecay, (0.5, 4, 0.1, 2.0), 0.4 * (1 - STEPS.clip(max=4) / 4) ** 2 + 0.1),
]


def started():
    (executor := fluid.Executor(CPU)).run(fluid.default_startup_program())
    return executor


def steps_of(make_optimizer, gradients, between=lambda: None):
    """The values that a weight takes, from [3, -4], under these gradients."""
    with D.guard():
        weight = paddle.create_parameter([2], "float32")
        weight.set_value(np.array([3, -4], "float32"))
        optimizer, values = make_optimizer(parameter_list=[weight]), []
        for gradient in gradients:
            (loss := (weight * t(gradient, "float32")).sum()).backward()
            optimizer.minimize(loss)
            weight.clear_gradient()
            values.append(weight.numpy())
            between()
    return np.array(values)


def rates_used(schedule, between=lambda: None):
    values = steps_of(lambda **options: O.SGD(schedule, **options), [[1, 1]] * 6, between)
    return -np.diff(values[:, 0], prepend=3)


@pytest.mark.parametrize(("function", "kind", "arguments", "rates"), SCHEDULES, ids=[s[1].__name__ for s in SCHEDULES])
def test_a_schedule_by_steps_in_both_modes(function, kind, arguments, rates):
    np.testing.assert_allclose(rates_used(kind(*arguments)), rates, atol=1e-6)
    paddle.enable_static()
    rate, executor = function(*arguments), started()
    np.testing.assert_allclose([executor.run(fetch_list=[rate])[0].item() for _ in STEPS], rates, rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "arguments", "rates"),
    [
        (D.LambdaDecay, (0.5, lambda epoch: 1 / (1 + epoch)), 0.5 / (1 + STEPS)),
        (D.MultiStepDecay, (1.0, [1, 4], 0.5), [1, 0.5, 0.5, 0.5, 0.25, 0.25]),
        (D.StepDecay, (1.0, 2, 0.5), 0.5 ** (STEPS // 2)),
    ],
)
def test_a_schedule_by_epochs(kind, arguments, rates):
    np.testing.assert_allclose(rates_used(schedule := kind(*arguments), schedule.epoch), rates, atol=1e-6)


def test_a_plateau_lowers_the_rate():
    schedule = D.ReduceLROnPlateau(1.0, decay_rate=0.5, patience=1)
    assert rates_used(schedule, lambda: schedule.step(t([2.0]))).tolist() == [1, 1, 1, 0.5, 0.5, 0.25]


G = np.array([6.0, 8.0])
#: name -> (the optimizer, how far two gradients of G move the weight)
OPTIMIZERS = {
    "Adagrad": (lambda **own: O.Adagrad(0.1, **own), 0.1 * (1 + 0.5**0.5)),
    "RMSProp": (lambda **own: O.RMSProp(0.1, 0.75, **own), 0.1 * (0.25**-0.5 + 0.4375**-0.5)),
    "L1Decay": (lambda **own: O.SGD(0.1, regularization=fluid.regularizer.L1Decay(2), **own), 0.2 * G + [0.4, -0.4]),
    "ClipGradByNorm": (lambda **own: O.SGD(0.1, grad_clip=fluid.clip.ClipGradByNorm(5), **own), 0.1 * G),
    "ClipGradByGlobalNorm": (lambda **own: O.SGD(0.1, grad_clip=fluid.clip.ClipGradByGlobalNorm(1), **own), 0.02 * G),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_two_steps(name):
    make, distance = OPTIMIZERS[name]
    np.testing.assert_allclose(steps_of(make, [G, G])[-1], np.subtract([3, -4], distance), rtol=1e-5)


def test_compressed_momentum_on_one_trainer_is_plain():
    with pytest.warns(UserWarning, match="plain Momentum"):
        values = steps_of(lambda **own: O.DGCMomentumOptimizer(0.1, 0.5, 0, **own), [G, G])
    np.testing.assert_allclose(values[-1], [3, -4] - 0.25 * G, rtol=1e-5)


def test_a_clipped_program_is_saved_and_restored():
    paddle.enable_static()
    with fluid.initializer.init_on_cpu(), paddle.base.name_scope("part"):
        weight = L.create_parameter([2], "float32", "w", default_initializer=fluid.initializer.Constant(1))
    fluid.clip.set_gradient_clip(fluid.clip.GradientClipByValue(7))
    O.Momentum(0.5, 0.9).minimize(L.reduce_sum(weight * L.assign(G.astype("float32"))))
    program, executor = fluid.default_main_program(), started()
    fluid.io.save_params(executor, "before")
    assert executor.run(fetch_list=[fluid.grad_var_name("w")])[0].tolist() == [6, 8]
    assert fluid.io.get_parameter_value_by_name("w", executor).tolist() == [-2, -2.5]
    fluid.save(program, "after")
    fluid.io.load_params(executor, "before")
    assert fluid.io.get_parameter_value_by_name("w", executor).tolist() == [1, 1]
    state = fluid.io.load_program_state("after")
    assert (state["w"].tolist(), state["w_velocity_0"].tolist()) == ([-2, -2.5], [6, 7])
    assert [each.name for each in fluid.io.get_program_parameter(program)] == ["w"]
    assert {"w", "w_velocity_0"} <= {each.name for each in fluid.io.get_program_persistable_vars(program)}
    assert fluid.core.grad_var_suffix() == "@GRAD"


def test_a_counter_steps_with_each_run_and_is_printed(capfd):
    paddle.enable_static()
    counter, executor = L.Print(L.autoincreased_step_counter(begin=40, step=3), 2, "count:"), started()
    assert [executor.run(fetch_list=[counter])[0].item() for _ in range(3)] == [40, 43, 46]
    printed = capfd.readouterr().out
    assert printed.count("count:") == 2 and "[43]" in printed and "[46]" not in printed


@pytest.mark.parametrize(
    "make",
    [
        lambda: L.py_reader(2, [[-1, 3]], ["float32"]),
        lambda: L.double_buffer(L.create_py_reader_by_data(2, [fluid.data("x", [None, 3])])),
    ],
)
def test_a_started_reader_feeds_the_program_until_it_ends(make):
    paddle.enable_static()
    doubled, executor = L.read_file(reader := make()) * 2, started()
    reader.decorate_tensor_provider(lambda: iter([[X], [SHARES]]))
    reader.start()
    np.testing.assert_array_equal([executor.run(fetch_list=[doubled])[0] for _ in range(2)], [2 * X, 2 * SHARES])
    with pytest.raises(fluid.core.EOFException):
        executor.run(fetch_list=[doubled])
    reader.reset()


def test_loaders_make_batches():
    with D.guard():
        reader = fluid.io.PyReader(capacity=2, return_list=True)
        reader.decorate_sample_generator(lambda: ([np.array([n])] for n in range(5)), 2, places=CPU)
        assert [batch.numpy().tolist() for (batch,) in reader()] == [[[0], [1]], [[2], [3]]]
        loader = fluid.io.DataLoader(paddle.io.TensorDataset([paddle.arange(3)]), batch_size=2)
        assert [batch.tolist() for (batch,) in loader] == [[0, 1], [2]]


def test_layers():
    with D.guard():
        entropy = -(X > 0).choose([np.log(1 - SHARES), np.log(SHARES)]).mean()
        np.testing.assert_allclose(D.BCELoss()(t.shares, t(X > 0, "float32")), [entropy], rtol=1e-5)
        np.testing.assert_allclose(D.NLLLoss()(t.x, t([2, 0])), [-(X[0, 2] + X[1, 0]) / 2], rtol=1e-5)
        np.testing.assert_allclose(D.Dropout(0.25, is_test=True)(t.x), 0.75 * X, rtol=1e-6)
        np.testing.assert_allclose(D.SpectralNorm([2, 3], power_iters=30)(t.x), X / np.linalg.norm(X, 2), rtol=1e-4)
        conv = t.filled(D.Conv3D(2, 2, 2, act="tanh"))
        expected = np.tanh(convolved(ARRAYS["volume"], conv.weight.numpy(), conv.bias.numpy()))
        np.testing.assert_allclose(conv(t.volume), expected, atol=1e-5)


def test_nce_with_one_possible_negative():
    with D.guard():
        nce = t.filled(D.NCE(2, 3, num_neg_samples=1, sampler="custom_dist", custom_dist=[0.0, 1.0]))
        model = expit(X @ nce.weight.numpy()[1] + nce.bias.numpy()[1])[:, None]
        cost = -np.log(model / (model + 1)) - np.log(1 / (model + 1))
        np.testing.assert_allclose(nce(t.x, t([[1], [1]])), cost / 2, rtol=1e-5)  # 1.8 averages over the samples


def test_the_normal_distribution():
    with D.guard():
        normal = L.Normal([1.0], [2.0])
        np.testing.assert_allclose(normal.log_prob(t([0.5])), stats.norm(1, 2).logpdf([0.5]), rtol=1e-6)
        np.testing.assert_allclose(normal.entropy(), [stats.norm(1, 2).entropy()], rtol=1e-6)
        np.testing.assert_allclose(normal.kl_divergence(L.Normal([0.0], [1.0])), [2 - math.log(2)], rtol=1e-6)


def test_metrics():
    accuracy, average, auc = fluid.metrics.Accuracy(), fluid.average.WeightedAverage(), fluid.metrics.Auc("auc")
    for value, weight in (1.0, 1), (0.5, 4):
        accuracy.update(value, weight)
        average.add(value, weight)
    auc.update(np.array([[0.9, 0.1], [0.6, 0.4], [0.7, 0.3], [0.2, 0.8]]), np.array([[0], [0], [1], [1]]))
    assert (accuracy.eval(), average.eval(), auc.eval()) == (0.6, 0.6, 0.75)


def test_dygraph_is_switched_on_and_off():
    eager_only = fluid.dygraph_only(lambda x: D.grad(x * x, x, backward_strategy=D.BackwardStrategy())[0].item())
    fluid.enable_dygraph()
    try:
        assert eager_only(paddle.to_tensor([3.0], stop_gradient=False)) == 6
    finally:
        fluid.disable_dygraph()
    with pytest.raises(RuntimeError, match="only in eager mode"):
        eager_only(None)


def test_versions_and_the_gpu_profiler():
    fluid.require_version("1.6.0", "2.0.0")
    for bounds in ["99.0.0"], ["1.0.0", "1.7.2"]:
        with pytest.raises(RuntimeError, match="asks for Paddle"):
            fluid.require_version(*bounds)
    with pytest.raises(NotImplementedError, match="cuda_profiler"):
        fluid.profiler.cuda_profiler("out")
