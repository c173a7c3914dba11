"""What sharding and recomputation save. Each measurement is a process of its own, on Linux.

python memory.py
"""

import ctypes
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

WIDTH, HEADS, BLOCKS, BATCH, LENGTH = 128, 4, 24, 16, 256


def transformer(blocks, recomputes=False):
    from dualmode.distributed.fleet.utils import recompute

    import dualmode as paddle

    class Net(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.words, self.head = paddle.nn.Embedding(1000, WIDTH), paddle.nn.Linear(WIDTH, 1000)
            self.blocks = paddle.nn.LayerList(
                paddle.nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, normalize_before=True) for _ in range(blocks)
            )

        def forward(self, ids):
            x = self.words(ids)
            for block in self.blocks:
                x = recompute(block, x) if recomputes else block(x)
            return self.head(x)

    paddle.seed(0)
    net = Net()
    return net, paddle.optimizer.Adam(1e-4, parameters=net.parameters())


def step(net, optimizer, batch=BATCH):
    import dualmode as paddle

    ids = paddle.arange(batch * LENGTH).reshape([batch, LENGTH]) % 1000
    loss = paddle.nn.functional.cross_entropy(net(ids), ids)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    return float(loss)


def sharded(level):
    """Each device's share of the bytes of the parameters and of the optimizer's state."""
    from dualmode.distributed.sharding import group_sharded_parallel

    net, optimizer, _ = group_sharded_parallel(*transformer(2), level)
    step(net, optimizer, 4)
    arrays = [each._value.resolved() for each in (*net.parameters(), *optimizer.state_dict().values())]
    held = [sum(each.addressable_data(device).nbytes for each in arrays) for device in range(4)]
    return {"share": max(held) / sum(each.nbytes for each in arrays)}


def resident_mib(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def recomputed(recomputes):
    """Of steps after the compile. A step's own memory is the process's peak, less what it holds between steps."""
    net, optimizer = transformer(BLOCKS, recomputes == "yes")
    losses, seconds = [step(net, optimizer) for _ in range(2)], []
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    for _ in range(3):
        start = time.perf_counter()
        losses.append(step(net, optimizer))
        seconds.append(time.perf_counter() - start)
    peak = resident_mib("VmHWM")
    ctypes.CDLL(None).malloc_trim(0)
    step_mib = peak - resident_mib("VmRSS")
    return {"seconds": statistics.median(seconds), "peak_mib": peak, "step_mib": step_mib, "loss": losses[-1]}


def measured(*request, **environment):
    command = [sys.executable, __file__, *request]
    return json.loads(subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True).stdout)


def main():
    for level in ("os", "p_g_os"):
        found = measured("sharded", level, JAX_NUM_CPU_DEVICES="4", JAX_PLATFORMS="cpu")
        print(f"Sharding at level {level}: {found['share']:.1%} of parameters and optimizer state on each of 4 devices")
    plain, again = (measured("recomputed", each, FLAGS_engine="xla", JAX_PLATFORMS="cpu") for each in ("no", "yes"))
    if abs(plain["loss"] - again["loss"]) > 1e-4:
        raise SystemExit(f"Recomputation changed the loss from {plain['loss']} to {again['loss']}.")
    for key, unit in (("step_mib", "MiB for a step"), ("peak_mib", "MiB in all"), ("seconds", "s a step")):
        print(f"Recomputation: {again[key]:.1f} {unit} against {plain[key]:.1f}, or {again[key] / plain[key]:.2f}x")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps({"sharded": sharded, "recomputed": recomputed}[sys.argv[1]](sys.argv[2])))
    else:
        main()
