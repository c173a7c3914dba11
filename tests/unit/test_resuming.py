"""State besides the weights, and the paths that name it."""

import dualmode as paddle
from dualmode import fluid


def test_the_random_state_survives_a_checkpoint():
    paddle.save({"step": 7, "random": paddle.get_rng_state()}, "run")
    uninterrupted = paddle.rand([3]).tolist()
    paddle.set_rng_state(paddle.load("run")["random"])
    assert paddle.rand([3]).tolist() == uninterrupted


def test_a_schedule_is_saved_as_paddle_1_8_reads_it():
    schedule = fluid.dygraph.PiecewiseDecay([3], [0.1, 0.01], begin=5)
    optimizer = fluid.optimizer.SGD(schedule, parameter_list=paddle.nn.Linear(1, 1).parameters())
    fluid.save_dygraph(optimizer.state_dict(), "run")
    assert fluid.load_dygraph("run")[1]["global_step"].tolist() == [5]


def test_a_state_dict_loads_by_the_path_that_saved_it():
    net = paddle.nn.Linear(1, 1)
    fluid.save_dygraph(net.state_dict(), "run.pdparams")
    assert fluid.load_dygraph("run.pdparams")[0]["weight"].tolist() == net.weight.tolist()
