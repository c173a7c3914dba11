"""MobileNet V3 (Howard et al., 2019)."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from dualmode import nn
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.vision.models.classifier import Classifier, rounded_width
from dualmode.vision.models.pretrained import with_weights
from dualmode.vision.ops import ConvNormActivation

__all__ = ["MobileNetV3Large", "MobileNetV3Small", "mobilenet_v3_large", "mobilenet_v3_small"]

#: Each block's window, inner and outer channels, whether it has a gate, its activation and its stride.
_SMALL = (
    (3, 16, 16, True, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 2),
    (3, 88, 24, False, nn.ReLU, 1),
    (5, 96, 40, True, nn.Hardswish, 2),
    *[(5, 240, 40, True, nn.Hardswish, 1)] * 2,
    (5, 120, 48, True, nn.Hardswish, 1),
    (5, 144, 48, True, nn.Hardswish, 1),
    (5, 288, 96, True, nn.Hardswish, 2),
    *[(5, 576, 96, True, nn.Hardswish, 1)] * 2,
)
_LARGE = (
    (3, 16, 16, False, nn.ReLU, 1),
    (3, 64, 24, False, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 1),
    (5, 72, 40, True, nn.ReLU, 2),
    *[(5, 120, 40, True, nn.ReLU, 1)] * 2,
    (3, 240, 80, False, nn.Hardswish, 2),
    (3, 200, 80, False, nn.Hardswish, 1),
    *[(3, 184, 80, False, nn.Hardswish, 1)] * 2,
    (3, 480, 112, True, nn.Hardswish, 1),
    (3, 672, 112, True, nn.Hardswish, 1),
    (5, 672, 160, True, nn.Hardswish, 2),
    *[(5, 960, 160, True, nn.Hardswish, 1)] * 2,
)

_conv = functools.partial(ConvNormActivation, norm_layer=functools.partial(nn.BatchNorm2D, epsilon=1e-3, momentum=0.99))


class _Gate(nn.Layer):
    """Squeeze and excitation: weighs each channel by the means of all of them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow, self.avgpool = rounded_width(channels // 4), nn.AdaptiveAvgPool2D(1)
        self.fc1, self.fc2 = nn.Conv2D(channels, narrow, 1), nn.Conv2D(narrow, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * F.hardsigmoid(self.fc2(F.relu(self.fc1(self.avgpool(x)))))


class _Block(nn.Sequential):
    def __init__(
        self,
        inputs: int,
        wide: int,
        outputs: int,
        window: int,
        gated: bool,
        act: Callable[[], nn.Layer] | None,
        stride: int,
    ) -> None:
        super().__init__()
        self.use_res_connect = stride == 1 and inputs == outputs
        if wide != inputs:
            self.expand_conv = _conv(inputs, wide, 1, activation_layer=act)
        self.bottleneck_conv = _conv(wide, wide, window, stride, groups=wide, activation_layer=act)
        if gated:
            self.mid_se = _Gate(wide)
        self.linear_conv = _conv(wide, outputs, 1, activation_layer=None)

    def forward(self, input: Tensor) -> Tensor:
        branch = super().forward(input)
        return input + branch if self.use_res_connect else branch


class _MobileNetV3(Classifier):
    _plan: Sequence[tuple[int, int, int, bool, Callable[[], nn.Layer], int]]
    _hidden: int

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        inputs, self.scale, self.last_channel = rounded_width(16 * scale), scale, rounded_width(self._hidden * scale)
        self.conv, self.blocks = _conv(3, inputs, stride=2, activation_layer=nn.Hardswish), nn.Sequential()
        for number, (window, wide, width, gated, act, stride) in enumerate(self._plan):
            outputs = rounded_width(width * scale)
            block = _Block(inputs, rounded_width(wide * scale), outputs, window, gated, act, stride)
            self.blocks.add_sublayer(str(number), block)
            inputs = outputs
        self.lastconv = _conv(inputs, 6 * inputs, 1, activation_layer=nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            hidden = nn.Linear(6 * inputs, self.last_channel), nn.Hardswish(), nn.Dropout(0.2)
            self.classifier = nn.Sequential(*hidden, nn.Linear(self.last_channel, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._finish(self.lastconv(self.blocks(self.conv(x))), "avgpool", "classifier")


class MobileNetV3Small(_MobileNetV3):
    """The form with 11 blocks. `scale` multiplies all numbers of channels."""

    _plan, _hidden = _SMALL, 1024


class MobileNetV3Large(_MobileNetV3):
    """The form with 15 blocks. `scale` multiplies all numbers of channels."""

    _plan, _hidden = _LARGE, 1280


def mobilenet_v3_small(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV3Small:
    """A `MobileNetV3Small`, with ImageNet weights if `pretrained`."""
    return with_weights(MobileNetV3Small(scale, **kwargs), f"mobilenet_v3_small_x{float(scale)}", pretrained)


def mobilenet_v3_large(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV3Large:
    """A `MobileNetV3Large`, with ImageNet weights if `pretrained`."""
    return with_weights(MobileNetV3Large(scale, **kwargs), f"mobilenet_v3_large_x{float(scale)}", pretrained)
