import subprocess
import sys
import threading

import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn
from dualmode.eager import batch, mode
from dualmode.errors import KernelFault, ShapeError
from dualmode.nn import functional as F
from dualmode.runtime.compiler import compile_count
from dualmode.runtime.executable import FUSE_AT_SIGHTING
from dualmode.runtime.fused import Fused
from dualmode.runtime.stepwise import Stepwise


class Trainer:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 3))
        self.optimizer = paddle.optimizer.Adam(0.01, parameters=self.net.parameters())
        self.x = np.random.default_rng(0).random((6, 4), "float32")

    def step(self, labels=(0, 1, 2, 0, 1, 2)):
        self.optimizer.clear_grad()
        loss = F.cross_entropy(self.net(paddle.to_tensor(self.x)), paddle.to_tensor(labels))
        loss.backward()
        self.optimizer.step()
        return float(loss)

    def state(self):
        return {key: each.numpy() for key, each in (self.net.state_dict() | self.optimizer.state_dict()).items()}


def test_nothing_compiles_after_warm_up_while_the_learning_rate_changes(compiled):
    trainer = Trainer()
    for step in range(30):
        if step == 5:
            warm = compile_count()
        trainer.optimizer.set_lr(0.01 / (1 + step))
        trainer.step()
    assert compile_count() == warm


def test_a_warm_step_is_one_compiled_call(monkeypatch, compiled):
    trainer, calls, run = Trainer(), [], Fused.run
    for _ in range(5):
        trainer.step()
    monkeypatch.setattr(Stepwise, "run", None)
    monkeypatch.setattr(Fused, "run", lambda *arguments: calls.append(1) or run(*arguments))
    trainer.step()
    assert len(calls) == 1


def test_a_scalar_that_starts_to_vary_is_not_frozen_and_stops_compiling(compiled):
    x = paddle.ones([5])
    for step, factor in enumerate([2.0] * 5 + [0.0, -0.0, *map(float, range(3, 20))]):
        if step == 10:
            warm = compile_count()
        with np.errstate(divide="ignore"):
            np.testing.assert_allclose((1 / (x * factor) - 1).numpy(), 1 / np.float32(factor) - 1, rtol=1e-6)
    assert compile_count() == warm


def test_a_loop_over_rows_compiles_once(compiled):
    x = paddle.to_tensor(np.arange(60.0).reshape(20, 3))
    x[0].numpy(), x[1].numpy()
    warm = compile_count()
    assert [row.tolist()[0] for row in x] == list(range(0, 60, 3))
    assert compile_count() == warm


def test_old_parameters_are_donated_unless_someone_holds_them(compiled):
    trainer = Trainer()
    for _ in range(5):
        trainer.step()
    weight = trainer.net[0].weight
    array, before = weight._value.array, weight.numpy()
    trainer.step()
    assert array.is_deleted()
    held, before = paddle.Tensor(), weight.numpy()
    held._value = weight._value
    trainer.step()
    np.testing.assert_array_equal(held.numpy(), before)


def test_shape_mistakes_raise_at_the_call():
    with pytest.raises(ShapeError, match=r"add\(float32\[2, 3\], float32\[4\]\)"):
        paddle.ones([2, 3]) + paddle.ones([4])


def test_a_fault_names_the_line_and_poisons_only_what_depends_on_it(engine):
    table = paddle.ones([3, 2])
    bad, line = F.embedding(paddle.to_tensor([7]), table) * 2, sys._getframe().f_lineno
    good = table + 1
    for _ in range(2):
        with pytest.raises(KernelFault, match=rf"embedding: id 7 .*test_deferred_execution.py:{line}"):
            bad.numpy()
    assert good.tolist() == [[2, 2]] * 3


def test_a_fault_in_an_unused_result_is_still_raised(engine):
    for _ in range(FUSE_AT_SIGHTING + 1):
        F.embedding(paddle.to_tensor([7]), paddle.ones([3, 2]))
        with pytest.raises(KernelFault):
            paddle.ones([2]).numpy()


@pytest.mark.parametrize("warm_steps", [1, 6])
def test_a_faulty_step_changes_no_state(warm_steps, engine):
    trainer = Trainer()
    for _ in range(warm_steps):
        trainer.step()
    before = trainer.state()
    with pytest.raises(KernelFault, match="label 9"):
        trainer.step(labels=(0, 1, 9, 0, 1, 2))
    np.testing.assert_equal(trainer.state(), before)
    assert np.isfinite(trainer.step())


def test_an_interrupted_flush_is_run_by_the_next_read(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    x = paddle.ones([2]) * 3
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batch, "executable_for", interrupt)
        x.numpy()
    assert (x + 1).tolist() == [4, 4]


def test_pending_ops_are_bounded():
    x = paddle.zeros([1])
    for _ in range(batch.MAX_STEPS + 10):
        x = x + 1
    assert len(mode._queue.batch.steps) < 20
    assert x.item() == batch.MAX_STEPS + 10


def test_another_thread_can_use_a_pending_tensor():
    x, seen = paddle.ones([2]) * 3, []
    thread = threading.Thread(target=lambda: seen.append((x + 1).tolist()))
    thread.start()
    thread.join()
    assert seen == [[4, 4]]
    assert (x * 2).tolist() == [6, 6]


def test_arrays_are_copied_on_the_way_in_and_out(engine):
    array = np.ones(3, "float32")
    doubled = paddle.to_tensor(array) * 2
    array[:] = 5
    doubled.numpy()[:] = 7
    assert doubled.tolist() == [2, 2, 2]


def test_wide_types_are_real_and_jax_is_left_alone():
    script = """
import jax
before = dict(jax.config.values)
import dualmode as paddle
assert dict(jax.config.values) == before
assert (paddle.to_tensor([2**53] * 20) + 1).tolist()[0] == 2**53 + 1
assert (paddle.ones([1], "float64") + 1e-12).item() > 1
assert jax.numpy.arange(2).dtype == "int32"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
