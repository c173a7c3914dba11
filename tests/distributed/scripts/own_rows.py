"""Two trainers with two devices each, and a model that returns its loss."""

import numpy as np
import pytest

import dualmode as paddle
from dualmode import distributed as dist
from dualmode.distributed.sharding import group_sharded_parallel


class Net(paddle.nn.Linear):
    def forward(self, x):
        return super().forward(x).mean()


dist.init_parallel_env()
x, net = np.arange(16, dtype="float32").reshape(4, 4), Net(4, 1)
wrapped, _, _ = group_sharded_parallel(net, paddle.optimizer.SGD(0.1, net.parameters()), "os")
wrapped(paddle.to_tensor(np.split(x, 2)[dist.get_rank()])).backward()
np.testing.assert_allclose(net.weight.grad.numpy().ravel(), x.mean(0))
with pytest.raises(ValueError, match="this trainer's 2 devices"):
    wrapped(paddle.to_tensor(x[:1]))
