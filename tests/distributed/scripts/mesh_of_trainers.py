"""Two trainers share one GPT in two further ways, and each compares it with one device."""

import gpt
import numpy as np

import dualmode as paddle
from dualmode import distributed as dist
from dualmode.distributed import fleet

dist.init_parallel_env()
steps = range(3)
wanted = gpt.train(plain := gpt.fresh(), gpt.optimizer_for(plain), steps)

mesh = dist.ProcessMesh([0, 1], ["x"])
net = dist.shard_layer(gpt.fresh(), mesh)
optimizer = dist.shard_optimizer(gpt.optimizer_for(net), dist.ShardingStage3("x"))
batches = list(dist.shard_dataloader([gpt.batch(step) for step in steps], mesh, shard_dims="x"))
np.testing.assert_allclose(gpt.train(net, optimizer, steps, batches.__getitem__), wanted, atol=1e-5)
paddle.jit.save(net, f"model{dist.get_rank()}", [paddle.static.InputSpec([None, gpt.LENGTH], "int64")])
ids = gpt.batch(0)[0]
np.testing.assert_allclose(paddle.jit.load(f"model{dist.get_rank()}")(ids), plain(ids), atol=1e-4)

strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {"dp_degree": 1, "mp_degree": 2}
fleet.init(is_collective=True, strategy=strategy)
net = fleet.distributed_model(gpt.fresh())
losses = gpt.train(net, fleet.distributed_optimizer(gpt.optimizer_for(net)), steps)
np.testing.assert_allclose(losses, wanted, atol=1e-5)
assert fleet.get_hybrid_communicate_group().get_model_parallel_rank() == dist.get_rank()
dist.all_reduce(total := net(ids).mean())
np.testing.assert_allclose(total, 2 * plain(ids).mean(), atol=1e-4)
