"""The larger models have the number of weights that they have in Paddle 3.3.1, and score each image."""

import math

import pytest

import dualmode as paddle
from dualmode.vision import models

SIZES = {
    "alexnet": 61100840,
    "densenet161": 28900936,
    "densenet169": 14307880,
    "densenet201": 20242984,
    "densenet264": 33736232,
    "googlenet": 11535736,
    "inception_v3": 23869000,
    "mobilenet_v3_large": 5507432,
    "resnet101": 44654504,
    "resnet152": 60344232,
    "resnet34": 21814696,
    "resnet50": 25610152,
    "resnext101_32x4d": 44315560,
    "resnext101_64x4d": 83658152,
    "resnext152_32x4d": 60150696,
    "resnext152_64x4d": 115266984,
    "resnext50_64x4d": 45290920,
    "shufflenet_v2_swish": 2294784,
    "shufflenet_v2_x0_25": 607712,
    "shufflenet_v2_x0_33": 652264,
    "shufflenet_v2_x1_0": 2294784,
    "shufflenet_v2_x1_5": 3527064,
    "shufflenet_v2_x2_0": 7399952,
    "squeezenet1_0": 1248424,
    "vgg11": 132863336,
    "vgg13": 133047848,
    "vgg16": 138357544,
    "vgg19": 143667240,
    "wide_resnet101_2": 127024552,
    "wide_resnet50_2": 68951464,
}
SIDES = {"alexnet": 224, "googlenet": 224, "inception_v3": 75, "squeezenet1_0": 64}


@pytest.mark.parametrize("name", SIZES)
def test_size_and_scores(name):
    paddle.enable_static()  # a Program infers shapes without compiling or drawing weights
    net, side = getattr(models, name)(), SIDES.get(name, 32)
    assert sum(math.prod(each.shape) for each in net.parameters()) == SIZES[name]
    scores = net.eval()(paddle.static.data("x", [2, 3, side, side]))
    assert [list(each.shape) for each in paddle.utils.flatten(scores)] == [[2, 1000]] * (
        3 if name == "googlenet" else 1
    )
