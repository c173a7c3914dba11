"""Which work is compiled, and that a compile changes nothing else."""

import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn, static
from dualmode.errors import KernelFault
from dualmode.inference import Config, Predictor
from dualmode.nn import functional as F
from dualmode.runtime import compiler, costs
from dualmode.runtime.compiler import compile_count

pytestmark = pytest.mark.skipif(paddle.get_device() != "cpu", reason="only the CPU has two engines")


@pytest.fixture
def compiles():
    """Gives the reason for each compile since the test began."""
    start = compile_count()
    return lambda: [each.reason for each in list(compiler.recent)[len(compiler.recent) - (compile_count() - start) :]]


def heavy(x):
    return (x.erf() * x).tanh()


def test_a_short_training_run_compiles_nothing(compiles):
    net = nn.Sequential(nn.Conv2D(1, 4, 3), nn.BatchNorm2D(4), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(36, 3))
    optimizer, losses = paddle.optimizer.Adam(0.05, parameters=net.parameters()), []
    x, labels = paddle.randn([6, 1, 8, 8]), paddle.to_tensor([0, 1, 2] * 2)
    for _ in range(10):
        losses.append(F.cross_entropy(net(x), labels))
        losses[-1].backward()
        optimizer.step()
        optimizer.clear_grad()
    paddle.jit.save(net, "model", [static.InputSpec([None, 1, 8, 8])])
    assert Predictor("model")(x.numpy()).argmax(1).tolist() == labels.tolist()
    assert losses[-1] < losses[0] and compiles() == []


def test_shapes_that_keep_changing_compile_nothing(compiles):
    for rows in range(200, 260):
        assert heavy(paddle.zeros([rows, 1000])).sum().item() == 0
    assert compiles() == []


def test_work_that_repeats_is_compiled_once(compiles):
    x = paddle.rand([301, 1000])
    answers = [heavy(x).numpy() for _ in range(60)]
    assert compiles() == ["3 ops: it repeats"]
    np.testing.assert_allclose(answers[0], answers[-1], atol=1e-6)


def test_the_numpy_engine_never_promotes(compiles):
    paddle.set_flags({"FLAGS_engine": "numpy"})
    x = paddle.rand([302, 1000])
    for _ in range(60):
        heavy(x).numpy()
    assert compiles() == []


def test_a_fixed_stretch_before_a_ragged_one_is_compiled_alone(compiles):
    x = paddle.rand([303, 1000])
    wanted = heavy(x).numpy()
    for count in range(2, 80):
        total = heavy(x)[:count].square().sum().item()
        assert total == pytest.approx(np.square(wanted[:count]).sum(), rel=1e-4)
    assert len(compiles()) == 1 and compiles()[0].startswith("3 ops")


def test_a_fault_in_a_compiled_stretch_is_reported(compiles):
    table, ids = paddle.rand([304, 1000]), np.arange(304)
    for count in range(2, 80):
        heavy(F.embedding(paddle.to_tensor(ids), table))[:count].sum().item()
    assert compiles()
    with pytest.raises(KernelFault, match="id 304"):
        heavy(F.embedding(paddle.to_tensor(ids + 1), table))[:90].sum().item()


def test_a_long_unrolled_loop_is_compiled_in_pieces(compiles, monkeypatch):
    monkeypatch.setattr(costs, "_LONGEST_COMPILE_SECONDS", 0.1)
    monkeypatch.setattr(costs, "_LONGEST_COMPILE_RUNS", 1)
    monkeypatch.setattr(costs, "PIECE_SIZE", 20)
    start, answers = paddle.rand([50, 1000]), []
    for _ in range(12):
        x = start
        for _ in range(40):
            x = heavy(x) + start
        answers.append(x.numpy())
    assert 0 < len(compiles()) <= 3 and all(int(reason.split()[0]) <= 20 for reason in compiles())
    np.testing.assert_allclose(answers[0], answers[-1], atol=1e-5)


def test_a_loop_is_compiled_between_two_of_its_turns(compiles):
    def count_to(limit):
        return static.nn.while_loop(lambda i, _: i < limit, lambda i, total: (i + 1, total + i), [limit * 0] * 2)[1]

    converted = paddle.jit.to_static(count_to, full_graph=True)
    assert converted(paddle.to_tensor(10.0, "float64")).item() == 45 and compiles() == []
    assert converted(paddle.to_tensor(1e6, "float64")).item() == 499_999_500_000 and compiles()


def test_a_predictor_on_xla_compiles_a_shape_that_repeats(compiles):
    paddle.jit.save(heavy, "model", [static.InputSpec([305, None])], check=False)
    (config := Config("model")).set_engine("xla")
    predictor, x = Predictor(config), np.random.default_rng(0).random((305, 1000), "float32")
    first = predictor(x)
    assert compiles() == []
    for _ in range(60):
        np.testing.assert_allclose(predictor(x), first, atol=1e-6)
    assert len(compiles()) == 1


def test_a_path_not_taken_gets_no_gradient_on_either_engine(engine):
    used, unused, apart = (paddle.to_tensor([2.0], stop_gradient=False) for _ in range(3))

    def branch(x):
        return (x * used if x.sum() > 0 else x * unused), x * apart

    paddle.jit.to_static(branch, full_graph=True)(paddle.to_tensor([3.0]))[0].backward()
    assert (used.grad.item(), unused.grad, apart.grad) == (3, None, None)


@pytest.mark.parametrize("size", [3, 4096])
def test_donation_spares_what_the_interpreter_still_views(size):
    weight = paddle.create_parameter([size, 4], "float32", default_initializer=nn.initializer.Constant(1))
    optimizer, kept = paddle.optimizer.SGD(1.0, [weight]), []
    for step in range(6):
        paddle.set_flags({"FLAGS_engine": "numpy"})
        kept += [weight.detach().clone(), weight.detach().T.clone()]
        kept[-1].numpy()
        paddle.set_flags({"FLAGS_engine": "xla"})
        weight.sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        assert weight.numpy().max() == -step
    assert [np.unique(each).tolist() for each in kept] == [[1 - step // 2] for step in range(12)]


def test_an_unknown_engine_is_refused():
    with pytest.raises(ValueError, match=r"auto.*numpy.*xla"):
        paddle.set_flags({"FLAGS_engine": "llvm"})
