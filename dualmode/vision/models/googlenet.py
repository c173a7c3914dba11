"""GoogLeNet (Szegedy et al., 2014)."""

from __future__ import annotations

from typing import Any

from dualmode import nn
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.tensor import concat
from dualmode.vision.models.pretrained import with_weights

__all__ = ["GoogLeNet", "googlenet"]

#: The channels of each block's convolutions: 1x1, before and after 3x3, before and after 5x5, and after the pooling.
_BLOCKS = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def _conv(inputs: int, outputs: int, window: int = 1, stride: int = 1) -> nn.Layer:
    return nn.Sequential(("_conv", nn.Conv2D(inputs, outputs, window, stride, window // 2, bias_attr=False)))


def _dense(inputs: int, outputs: int, fan: int = 1024) -> nn.Layer:
    return nn.Linear(inputs, outputs, nn.initializer.KaimingUniform(fan, nonlinearity="linear"))


class _Block(nn.Layer):
    def __init__(self, inputs: int, one: int, to_three: int, three: int, to_five: int, five: int, pooled: int) -> None:
        super().__init__()
        self.outputs, self._conv1 = one + three + five + pooled, _conv(inputs, one)
        self._conv3r, self._conv3 = _conv(inputs, to_three), _conv(to_three, three, 3)
        self._conv5r, self._conv5 = _conv(inputs, to_five), _conv(to_five, five, 5)
        self._convprj = _conv(inputs, pooled)

    def forward(self, x: Tensor) -> Tensor:
        wide = self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return F.relu(concat([self._conv1(x), *wide, self._convprj(F.max_pool2d(x, 3, 1, 1))], axis=1))


class GoogLeNet(nn.Layer):
    """Nine blocks of four branches. It gives the scores of the last block, and of two earlier ones for training."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self._conv, self._pool = _conv(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2, width = _conv(64, 64), _conv(64, 192, 3), 192
        for name, channels in _BLOCKS.items():
            self.add_sublayer(f"_ince{name}", block := _Block(width, *channels))
            width = block.outputs
        if num_classes > 0:
            self._fc_out = _dense(width, num_classes)
            self._conv_o1, self._fc_o1, self._out1 = (
                _conv(512, 128),
                _dense(1152, 1024, 2048),
                _dense(1024, num_classes),
            )
            self._conv_o2, self._fc_o2, self._out2 = (
                _conv(528, 128),
                _dense(1152, 1024, 2048),
                _dense(1024, num_classes),
            )
            self._drop, self._drop_o1, self._drop_o2 = (
                nn.Dropout(p, mode="downscale_in_infer") for p in (0.4, 0.7, 0.7)
            )

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, maps = self._conv_2(self._conv_1(self._pool(self._conv(inputs)))), {}
        for name in _BLOCKS:
            x = maps[name] = getattr(self, f"_ince{name}")(self._pool(x) if name.endswith("a") else x)
        first, second = maps["4a"], maps["4d"]
        if self.with_pool:
            x, first, second = F.adaptive_avg_pool2d(x, 1), F.avg_pool2d(first, 5, 3), F.avg_pool2d(second, 5, 3)
        if self.num_classes <= 0:
            return x, first, second
        first, second = (
            F.relu(self._fc_o1(self._conv_o1(first).flatten(1))),
            self._fc_o2(self._conv_o2(second).flatten(1)),
        )
        scores = self._fc_out(self._drop(x).flatten(1))
        return scores, self._out1(self._drop_o1(first)), self._out2(self._drop_o2(second))


def googlenet(pretrained: bool = False, **kwargs: Any) -> GoogLeNet:
    """A `GoogLeNet`, with ImageNet weights if `pretrained`."""
    return with_weights(GoogLeNet(**kwargs), "GoogLeNet_pretrained", pretrained)
