"""Trainers that keep each other waiting."""

import time
from pathlib import Path

import pytest

import dualmode as paddle
from dualmode import distributed

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_a_trainer_may_work_on_for_longer_than_jax_waits_at_exit():
    def trainer():
        if distributed.get_rank() == 0:
            time.sleep(320)
            Path("score").write_text(str((paddle.ones([]) + 1).item()))

    distributed.spawn(trainer, nprocs=2)
    assert Path("score").read_text() == "2.0"


def test_a_trainer_may_come_later_than_gloo_waits_for_a_connection():
    def trainer():
        distributed.init_parallel_env()
        rank = distributed.get_rank()
        for group, wanted in (None, 6), (distributed.new_group([0, 1]), 3):
            time.sleep(35 * (rank == 1))
            distributed.all_reduce(total := paddle.to_tensor(rank + 1), group=group)
            assert total.item() == wanted

    distributed.spawn(trainer, nprocs=3)
