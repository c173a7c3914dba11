"""The machine's best rate of float32 matrix products, and the operations in the products of each model's step."""

import json
import math
import sys
import timeit

import jax
import numpy as np
from models import WORKLOADS
from paddle_kit import Kit

import dualmode
from dualmode.core.context import using

SIDE = 2048


def peak_flops():
    matrix = np.random.default_rng(0).random((SIDE, SIDE), "float32")
    held, product = jax.device_put(matrix), jax.jit(jax.numpy.matmul)
    ways = lambda: product(held, held).block_until_ready(), lambda: matrix @ matrix
    return 2 * SIDE**3 / min(min(timeit.repeat(way, number=1, repeat=10)) for way in ways)


def step_flops(workload):
    """Each product counts once forward and twice backward, but the data needs no gradient."""
    counts = []

    def note(op, attrs, inputs, outputs):
        shapes, size = [each.aval.shape for each in inputs], math.prod(outputs[0].shape)
        if op.name in ("linear", "matmul"):
            counts.append(size * shapes[0][-1])
        elif op.name == "conv":
            counts.append(size * math.prod(shapes[1][1:]))
        elif op.name == "recurrence":
            counts.extend(math.prod((*shapes[0][:2], *weight)) for weight in shapes[-4:-2])

    net = workload.build(Kit(dualmode, 0.0))
    with using(observer=note):
        net(dualmode.to_tensor(workload.data(0)[0]))
    return 2 * (3 * sum(counts) - (0 if workload.words else counts[0]))


if __name__ == "__main__":
    print(json.dumps({"peak": peak_flops(), "steps": {name: step_flops(WORKLOADS[name]) for name in sys.argv[1:]}}))
