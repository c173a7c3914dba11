"""A Program in micro-batches gives the gradients of the whole batch."""

import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn, static
from dualmode.incubate.optimizer import PipelineOptimizer

TABLE, IDS = np.arange(10, dtype="float32").reshape(5, 2), np.array([0, 1, 1, 3])


@pytest.mark.parametrize(("reduce", "share"), [(paddle.mean, 1 / 8), (paddle.sum, 1)])
@pytest.mark.parametrize("sparse", [False, True])
def test_gradients_that_come_by_row(sparse, reduce, share):
    paddle.enable_static()
    table = nn.Embedding(5, 2, sparse=sparse, weight_attr=nn.initializer.Assign(TABLE))
    rows = table(static.data("ids", [None], "int64"))
    PipelineOptimizer(paddle.optimizer.SGD(0.5), 2).minimize(reduce(rows * rows))
    static.Executor().run(static.default_startup_program())
    (gradient,) = static.Executor().run(feed={"ids": IDS}, fetch_list=[f"{rows.name}@GRAD"])
    np.testing.assert_allclose(gradient, 2 * share * TABLE[IDS])
    stepped = static.global_scope().find_var(table.weight.name).get_tensor()
    np.testing.assert_allclose(np.array(stepped), TABLE * (1 - share * np.bincount(IDS, minlength=5)[:, None]))
