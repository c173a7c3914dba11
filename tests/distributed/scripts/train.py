"""Train on this trainer's share of each batch, resuming from a checkpoint. usage: train.py FOLDER [STEP_TO_DIE_AT]"""

import contextlib
import os
import signal
import sys
from pathlib import Path

import numpy as np

import dualmode as paddle
from dualmode import distributed, nn, static
from dualmode.distributed import fleet
from dualmode.runtime import executable

STEPS = 10
folder, fatal_step = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None
fleet.init(is_collective=True)
rank, count = distributed.get_rank(), distributed.get_world_size()
(folder / f"pid{rank}").write_text(str(os.getpid()))
batches = np.random.default_rng(0).normal(size=(STEPS, 2, 8, 3)).astype("float32")[:, :, rank::count]

paddle.seed(rank)  # the first trainer's weights must reach the others
net = nn.Sequential(nn.Linear(3, 5, bias_attr=False), nn.BatchNorm1D(5), nn.Tanh(), nn.Linear(5, 1))
net = fleet.distributed_model(nn.SyncBatchNorm.convert_sync_batchnorm(net))
optimizer = fleet.distributed_optimizer(paddle.optimizer.Momentum(0.1, parameters=net.parameters()))
saved = paddle.load(folder / "checkpoint") if (folder / "checkpoint").exists() else {"step": 0}
if saved["step"]:
    net.set_state_dict(saved["net"])
    optimizer.set_state_dict(saved["optimizer"])
for step in range(saved["step"], STEPS):
    if step == fatal_step:
        distributed.barrier()  # or this trainer could be steps ahead of the checkpoint
        if rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
    with getattr(net, "no_sync", contextlib.nullcontext)():
        net(paddle.to_tensor(batches[step, 0])).square().mean().backward()
    loss = (net(paddle.to_tensor(batches[step, 1])) - 1).square().mean()
    loss.backward()
    if rank == 0 and step % 4 == 3:
        loss.item()  # so that the trainers fuse their ops differently
    optimizer.step()
    optimizer.clear_grad()
    if rank == 0 and step % 3 == 2:
        paddle.save(
            {"step": step + 1, "net": net.state_dict(), "optimizer": optimizer.state_dict()}, folder / "checkpoint"
        )
uses = [use for each in executable._compiled._recent.values() for use in each.uses._recent.values()]
fused = [use.fused.executable for use in uses if use.fused]
is_compiled_in = any("all-reduce" in each.__wrapped__.as_text() for each in fused if hasattr(each, "__wrapped__"))

paddle.seed(rank)
main, startup, executor = static.Program(), static.Program(), static.Executor()
with static.program_guard(main, startup):
    loss = static.nn.fc(static.nn.fc(static.data("x", [None, 3]), 4, activation="tanh"), 1).square().mean()
    fleet.distributed_optimizer(paddle.optimizer.Momentum(0.1)).minimize(loss)
executor.run(startup)
for rows in batches[:, 0]:
    executor.run(main, {"x": rows})
weights = {**net.state_dict(), **main.state_dict("param")}
np.savez(folder / f"weights{rank}", **{key: each.numpy() for key, each in weights.items()})
(folder / f"facts{rank}").write_text(f"resumed at {saved['step']}, compiled in: {is_compiled_in}")
