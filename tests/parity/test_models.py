"""Real architectures train alike in both modes. With DUALMODE_FULL_SIZE=1 they have 50 layers and 224 px images."""

import functools
import os

import numpy as np
import pytest

from dualmode import fluid
from dualmode.fluid import layers as L
from dualmode.fluid.dygraph import TracedLayer, to_variable
from dualmode.testing import assert_parity
from tests.parity import models

IS_FULL = os.environ.get("DUALMODE_FULL_SIZE") == "1"
SIDE, SIZES = (224, {}) if IS_FULL else (32, {"depths": (1, 1), "width": 8})
STEPS, BATCH = 2, 4


def batches(*shape, classes):
    rng = np.random.default_rng(0)
    return [(rng.random((BATCH, *shape), "float32"), rng.integers(0, classes, (BATCH, 1))) for _ in range(STEPS)]


def lines():
    rng = np.random.default_rng(0)
    return [(rng.random((BATCH, 1, 16, 12), "float32"), *rng.integers(0, 12, (2, BATCH, 3))) for _ in range(STEPS)]


def declare_lines():
    """The labels are declared with width 1, and fed as whole sequences."""
    return [L.data("image", [1, 16, 12]), L.data("previous", [1], dtype="int64"), L.data("next", [1], dtype="int64")]


def loss(model, *inputs):
    return L.mean(L.cross_entropy(model(*inputs[:-1]), L.reshape(inputs[-1], [-1, 1])))


def sgd(parameters):
    return fluid.optimizer.SGD(0.01, parameters)


def momentum(parameters):
    rate, decay = L.piecewise_decay([1], [0.01, 0.001]), fluid.regularizer.L2Decay(1e-4)
    return fluid.optimizer.Momentum(rate, 0.9, parameters, regularization=decay)


photos = functools.partial(batches, 3, SIDE, SIDE, classes=102)
CASES = {
    "lenet": (models.LeNet, functools.partial(batches, 1, 28, 28, classes=10), sgd, None),
    "resnet": (functools.partial(models.ResNet, **SIZES), photos, momentum, None),
    "se_resnext": (functools.partial(models.SEResNeXt, **SIZES), photos, momentum, None),
    "ocr_attention": (models.OCRAttention, lines, sgd, declare_lines),
}


@pytest.mark.parametrize(
    "way", ["bit_for_bit", *(pytest.param(each, marks=pytest.mark.slow) for each in ("auto", "xla"))]
)
@pytest.mark.parametrize("name", CASES)
def test_both_modes_train_alike(name, way):
    op_by_op = way == "bit_for_bit"
    fluid.set_flags({"FLAGS_engine": "auto" if op_by_op else way})
    model, data, optimizer, declare = CASES[name]
    assert_parity(model, data(), loss=loss, make_optimizer=optimizer, declare=declare, op_by_op=op_by_op)


def test_a_trace_taken_in_training_follows_it_and_switches_to_test_mode():
    with fluid.dygraph.guard():
        net, traced = models.ResNet(**SIZES), None
        optimizer = momentum(net.parameters())
        for image, label in photos():
            if traced is None:
                trained, traced = TracedLayer.trace(net, [to_variable(image)])
            else:
                trained = net(to_variable(image))
            error = L.mean(L.cross_entropy(trained, to_variable(label)))
            error.backward()
            optimizer.minimize(error)
            net.clear_gradients()

            net.eval()
            traced._switch(is_test=True)
            want, (got,) = net(to_variable(image)).numpy(), traced([image])
            assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want)
            assert np.linalg.norm(trained.numpy() - want) > 1e-3 * np.linalg.norm(want)
            traced._switch(is_test=False)
            net.train()


def test_a_parting_is_named_with_its_op_and_line():
    class TwoFaced(fluid.dygraph.Linear):
        def forward(self, x):
            return L.tanh(super().forward(x)) * (2.0 if fluid.in_dygraph_mode() else 3.0)

    line = TwoFaced.forward.__code__.co_firstlineno + 1
    with pytest.raises(AssertionError, match=rf"step 1: the loss differs.* multiply, at .*test_models.py:{line}\."):
        assert_parity(lambda: TwoFaced(3, 2), [[np.ones((4, 3), "float32")]])
