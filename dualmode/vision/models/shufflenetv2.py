"""ShuffleNet V2 (Ma et al., 2018)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dualmode import nn
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.tensor import concat
from dualmode.vision.models.classifier import Classifier
from dualmode.vision.models.pretrained import with_weights
from dualmode.vision.ops import ConvNormActivation

__all__ = [
    "ShuffleNetV2",
    "shufflenet_v2_swish",
    "shufflenet_v2_x0_5",
    "shufflenet_v2_x0_25",
    "shufflenet_v2_x0_33",
    "shufflenet_v2_x1_0",
    "shufflenet_v2_x1_5",
    "shufflenet_v2_x2_0",
]

#: By scale, the channels of the three stages and of the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


def _pointwise(inputs: int, outputs: int, act: Callable[[], nn.Layer] | None) -> nn.Layer:
    return ConvNormActivation(inputs, outputs, 1, activation_layer=act)


def _depthwise(channels: int, stride: int) -> nn.Layer:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


class _Unit(nn.Layer):
    """Half of the channels pass by untouched."""

    def __init__(self, half: int, act: Callable[[], nn.Layer] | None) -> None:
        super().__init__()
        self._conv_pw, self._conv_dw = _pointwise(half, half, act), _depthwise(half, 1)
        self._conv_linear = _pointwise(half, half, act)

    def forward(self, x: Tensor) -> Tensor:
        kept, changed = x.split(2, axis=1)
        return F.channel_shuffle(concat([kept, self._conv_linear(self._conv_dw(self._conv_pw(changed)))], axis=1), 2)


class _ShrinkingUnit(nn.Layer):
    def __init__(self, inputs: int, half: int, act: Callable[[], nn.Layer] | None) -> None:
        super().__init__()
        self._conv_dw_1, self._conv_linear_1 = _depthwise(inputs, 2), _pointwise(inputs, half, act)
        self._conv_pw_2, self._conv_dw_2 = _pointwise(inputs, half, act), _depthwise(half, 2)
        self._conv_linear_2 = _pointwise(half, half, act)

    def forward(self, x: Tensor) -> Tensor:
        halves = [self._conv_linear_1(self._conv_dw_1(x)), self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(x)))]
        return F.channel_shuffle(concat(halves, axis=1), 2)


class ShuffleNetV2(Classifier):
    """Three stages of units that work on half of the channels and then interleave the halves."""

    def __init__(
        self, scale: float = 1.0, act: str | None = "relu", num_classes: int = 1000, with_pool: bool = True
    ) -> None:
        super().__init__(num_classes, with_pool)
        if scale not in _WIDTHS or act not in _ACTIVATIONS:
            raise ValueError(f"scale must be one of {list(_WIDTHS)}, and act one of {list(_ACTIVATIONS)}.")
        (*widths, last), activation, inputs = _WIDTHS[scale], _ACTIVATIONS[act], 24
        self.scale, self._block_list = scale, []
        self._conv1 = ConvNormActivation(3, inputs, stride=2, activation_layer=activation)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        for stage, width, count in zip((2, 3, 4), widths, (4, 8, 4), strict=True):
            for number in range(count):
                unit = _Unit(width // 2, activation) if number else _ShrinkingUnit(inputs, width // 2, activation)
                self._block_list.append(self.add_sublayer(f"{stage}_{number + 1}", unit))
            inputs = width
        self._last_conv = _pointwise(inputs, last, activation)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        for step in (self._conv1, self._max_pool, *self._block_list, self._last_conv):
            inputs = step(inputs)
        return self._finish(inputs, "_pool2d_avg", "_fc")


def _variant(name: str, **fixed: Any) -> Callable[..., ShuffleNetV2]:
    def build(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
        """A `ShuffleNetV2` of the named form, with ImageNet weights if `pretrained`."""
        return with_weights(ShuffleNetV2(**fixed, **kwargs), name, pretrained)

    build.__name__ = build.__qualname__ = name
    return build


shufflenet_v2_x0_25 = _variant("shufflenet_v2_x0_25", scale=0.25)
shufflenet_v2_x0_33 = _variant("shufflenet_v2_x0_33", scale=0.33)
shufflenet_v2_x0_5 = _variant("shufflenet_v2_x0_5", scale=0.5)
shufflenet_v2_x1_0 = _variant("shufflenet_v2_x1_0", scale=1.0)
shufflenet_v2_x1_5 = _variant("shufflenet_v2_x1_5", scale=1.5)
shufflenet_v2_x2_0 = _variant("shufflenet_v2_x2_0", scale=2.0)
shufflenet_v2_swish = _variant("shufflenet_v2_swish", scale=1.0, act="swish")
