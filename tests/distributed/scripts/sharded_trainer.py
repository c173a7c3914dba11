"""Trains the GPT with everything sharded, from its checkpoint if it has one. Trainer 1 may die in the second save."""

import os
import signal
import sys
from pathlib import Path

import gpt
import numpy as np
import safetensors.numpy

from dualmode import distributed as dist
from dualmode.distributed.sharding import group_sharded_parallel

dist.init_parallel_env()
net = gpt.fresh()
net, optimizer, _ = group_sharded_parallel(net, gpt.optimizer_for(net), "p_g_os")
state = {"model": net.state_dict(), "optimizer": optimizer.state_dict(), "step": 0}
if Path("saved").exists():
    dist.load_state_dict(state, "saved")
rows = gpt.BATCH // dist.get_world_size()
own = slice(dist.get_rank() * rows, (dist.get_rank() + 1) * rows)
for start in range(state["step"], gpt.STEPS, 10):
    gpt.train(net, optimizer, range(start, start + 10), lambda step: gpt.batch(step, own))
    if "dies" in sys.argv and start and dist.get_rank() == 1:
        safetensors.numpy.save_file = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    dist.save_state_dict(state | {"step": start + 10}, "saved")
np.savez(
    f"end{dist.get_rank()}", weights=gpt.weights_of(net), held=net.parameters()[0]._local_shape, start=state["step"]
)
