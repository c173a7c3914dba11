"""Trainers that keep each other waiting."""

import time

import pytest

import dualmode as paddle
from dualmode import distributed


@pytest.mark.slow
def test_a_trainer_may_come_later_than_gloo_waits_for_a_connection(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def trainer():
        distributed.init_parallel_env()
        rank = distributed.get_rank()
        for group, wanted in (None, 6), (distributed.new_group([0, 1]), 3):
            time.sleep(35 * (rank == 1))
            distributed.all_reduce(total := paddle.to_tensor(rank + 1), group=group)
            assert total.item() == wanted

    distributed.spawn(trainer, nprocs=3)
