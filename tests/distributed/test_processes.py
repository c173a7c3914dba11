"""Two real trainers on loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import psutil
import pytest

import dualmode as paddle
from dualmode import distributed
from dualmode.distributed import fleet, processes
from tests.distributed.scripts import gpt
from tests.public_calls import plugin as public_calls

TRAIN = Path(__file__).parent / "scripts" / "train.py"


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def launch(count, folder, *arguments, engine="auto", script=TRAIN):
    Path(folder).mkdir(exist_ok=True)
    command = [sys.executable, "-m", "dualmode", "launch", "-n", str(count), script, folder, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=240, env=os.environ | {"FLAGS_engine": engine}
    )


def assert_same_weights(folder, wanted):
    for rank in range(2):
        got = np.load(f"{folder}/weights{rank}.npz")
        for key in wanted:
            np.testing.assert_allclose(got[key], wanted[key], atol=1e-5, err_msg=key)


@pytest.mark.slow
def test_two_trainers_match_one_and_resume_after_a_death():
    for count, folder in (1, "one"), (2, "two"):
        done = launch(count, folder, engine="xla")
        assert done.returncode == 0, done.stderr[-3000:]
    assert_same_weights("two", np.load("one/weights0.npz"))
    runs_apart = jax.__version_info__ >= (0, 12) and jax.default_backend() == "cpu"  # see docs/devices.md
    assert Path("two/facts1").read_text() == f"resumed at 0, compiled in: {not runs_apart}"

    broken = launch(2, "broken", "7")
    assert broken.returncode == 1 and "Trainer 1 was killed by SIGKILL" in broken.stderr
    assert not psutil.pid_exists(int(Path("broken/pid0").read_text()))
    assert launch(2, "broken").returncode == 0
    assert Path("broken/facts0").read_text().startswith("resumed at 6")
    assert_same_weights("broken", np.load("two/weights0.npz"))


@pytest.mark.slow
def test_a_sharded_model_ends_as_on_one_device_and_resumes_after_a_death(monkeypatch):
    wanted, script = gpt.on_one_device()[1], TRAIN.with_name("sharded_trainer.py")
    broken = launch(2, ".", "dies", script=script)
    assert broken.returncode == 1 and "Trainer 1 was killed by SIGKILL" in broken.stderr, broken.stderr[-3000:]
    shutil.copytree("saved", "halfway")
    for trainers, devices in (2, 1), (1, 4):
        shutil.copytree("halfway", "saved", dirs_exist_ok=True)
        monkeypatch.setenv("JAX_NUM_CPU_DEVICES", str(devices))
        done = launch(trainers, ".", script=script)
        assert done.returncode == 0, done.stderr[-3000:]
        end = np.load(f"end{trainers - 1}.npz")
        assert end["start"] == 10 and end["held"].tolist() == [gpt.WORDS // trainers // devices, gpt.WIDTH]
        np.testing.assert_allclose(end["weights"], wanted, atol=1e-4)


@pytest.mark.slow
def test_a_mesh_of_two_trainers_with_whole_batches():
    done = launch(2, ".", script=TRAIN.with_name("mesh_of_trainers.py"))
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.slow
def test_trainers_with_several_devices_each(monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    done = launch(2, ".", script=TRAIN.with_name("own_rows.py"))
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_gpu_that_jax_will_not_use_limits_no_trainers(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert processes.visible_gpus() == []


def test_collectives_and_loopback():
    def trainer():
        public_calls.record()
        assert distributed.is_available() and not distributed.is_initialized()
        strategy = paddle.fluid.dygraph.prepare_context()
        assert distributed.is_initialized() and distributed.get_group().ranks == [0, 1]
        rank, own = distributed.get_rank(), lambda: paddle.to_tensor([1, 2**40]) * (distributed.get_rank() + 2)

        def after(collective, *arguments):
            collective(tensor := own(), *arguments)
            return tensor[0].item()

        assert [after(distributed.all_reduce, op) for op in distributed.ReduceOp] == [5, 3, 2, 6, 2]
        assert (after(distributed.broadcast, 1), after(distributed.reduce, 0)) == (3, [5, 3][rank])
        assert after(distributed.scatter, [own() * 10, own() * 100], 0) == [20, 200][rank]
        assert after(distributed.reduce_scatter, [own(), -own()]) == [5, -5][rank]
        assert after([distributed.send, distributed.recv][rank], 1 - rank) == 2
        assert after(distributed.all_reduce, distributed.ReduceOp.SUM, distributed.new_group([1])) == rank + 2
        distributed.all_gather(gathered := [], own())
        assert [each[1].item() for each in gathered] == [2**41, 3 * 2**40]
        distributed.alltoall(gathered, [own(), -own()])
        assert [each[0].item() for each in gathered] == [[2, 3], [-2, -3]][rank]
        distributed.all_gather_object(gathered, {"name": "x" * (1 + 500 * rank)})
        assert [len(each["name"]) for each in gathered] == [1, 501]
        assert (strategy.nranks, strategy.local_rank, fleet.is_first_worker()) == (2, rank, rank == 0)
        weight = paddle.create_parameter([1], "float32")
        (weight * (rank + 1)).backward()
        fleet.utils.hybrid_parallel_util.fused_allreduce_gradients([weight], None)
        distributed.wait(weight.grad)
        assert weight.grad.item() == 1.5
        distributed.barrier()
        sockets = psutil.Process().net_connections()
        addresses = {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"}
        assert addresses == {"127.0.0.1"}, addresses
        Path(f"done{rank}").touch()

    distributed.spawn(trainer, nprocs=2)
    assert sorted(os.listdir()) == ["done0", "done1"]


@pytest.mark.parametrize("switch", ["amp", "sharding", "some_later_switch"])
def test_a_switch_that_is_not_implemented_raises(switch):
    strategy = fleet.DistributedStrategy()
    setattr(strategy, switch, True)
    with pytest.raises(NotImplementedError, match=switch):
        fleet.init(is_collective=True, strategy=strategy)
