"""ResNet (He et al., 2015), ResNeXt (Xie et al., 2016) and wide ResNet (Zagoruyko and Komodakis, 2016)."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol

from dualmode import nn
from dualmode.core.tensor import Tensor
from dualmode.vision.models.classifier import Classifier
from dualmode.vision.models.pretrained import with_weights

__all__ = [
    "BasicBlock",
    "BottleneckBlock",
    "ResNet",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext50_64x4d",
    "resnext101_32x4d",
    "resnext101_64x4d",
    "resnext152_32x4d",
    "resnext152_64x4d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]

_BLOCK_COUNTS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, dilation: int = 1) -> nn.Layer:
    return nn.Conv2D(inputs, outputs, size, stride, size // 2 * dilation, dilation, groups, bias_attr=False)


class _BlockClass(Protocol):
    """`BasicBlock`, `BottleneckBlock`, or a user's class with their arguments."""

    expansion: int

    def __call__(
        self,
        inplanes: int,
        planes: int,
        stride: int = ...,
        downsample: nn.Layer | None = ...,
        /,
        *,
        groups: int,
        base_width: int,
    ) -> nn.Layer: ...


class _Residual(nn.Layer):
    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        plan = self._plan(inplanes, planes, stride, groups, base_width, dilation)
        for number, settings in enumerate(plan, 1):
            self.add_sublayer(f"conv{number}", _conv(*settings))
            self.add_sublayer(f"bn{number}", (norm_layer or nn.BatchNorm2D)(settings[1]))
        self.relu, self.downsample, self.stride, self._depth = nn.ReLU(), downsample, stride, len(plan)

    def _plan(
        self, inputs: int, planes: int, stride: int, groups: int, base_width: int, dilation: int
    ) -> list[tuple[int, ...]]:
        """The arguments of `_conv` for each convolution."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        branch = self.bn1(self.conv1(x))
        for number in range(2, self._depth + 1):
            branch = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(self.relu(branch)))
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Residual):
    """Two 3 by 3 convolutions and a shortcut."""

    expansion = 1

    def _plan(
        self, inputs: int, planes: int, stride: int, groups: int, base_width: int, dilation: int
    ) -> list[tuple[int, ...]]:
        if (groups, base_width, dilation) != (1, 64, 1):
            raise ValueError("BasicBlock has no groups, width or dilation to set. Use BottleneckBlock.")
        return [(inputs, planes, 3, stride), (planes, planes, 3)]


class BottleneckBlock(_Residual):
    """A 3 by 3 convolution between a narrowing and a widening, and a shortcut."""

    expansion = 4

    def _plan(
        self, inputs: int, planes: int, stride: int, groups: int, base_width: int, dilation: int
    ) -> list[tuple[int, ...]]:
        width = planes * base_width // 64 * groups
        return [(inputs, width, 1), (width, width, 3, stride, groups, dilation), (width, planes * self.expansion, 1)]


class ResNet(Classifier):
    """Four stages of residual blocks. `width` is the channels of each of a first-stage bottleneck's `groups`."""

    def __init__(
        self,
        block: _BlockClass,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if depth not in _BLOCK_COUNTS:
            raise ValueError(f"depth must be one of {list(_BLOCK_COUNTS)}, not {depth}.")
        self.groups, self.base_width, self.inplanes = groups, width, 64
        self.conv1, self.bn1, self.relu = _conv(3, 64, 7, 2), nn.BatchNorm2D(64), nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(_BLOCK_COUNTS[depth]):
            self.add_sublayer(f"layer{stage + 1}", self._make_layer(block, 64 << stage, count, 2 if stage else 1))
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(self, block: _BlockClass, planes: int, blocks: int, stride: int = 1) -> nn.Layer:
        inputs, outputs, shortcut = self.inplanes, planes * block.expansion, None
        if stride > 1 or inputs != outputs:
            shortcut = nn.Sequential(_conv(inputs, outputs, 1, stride), nn.BatchNorm2D(outputs))
        self.inplanes, build = outputs, functools.partial(block, groups=self.groups, base_width=self.base_width)
        first = build(inputs, planes, stride, shortcut)
        return nn.Sequential(first, *(build(outputs, planes) for _ in range(blocks - 1)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        return self._finish(self.layer4(self.layer3(self.layer2(self.layer1(x)))), "avgpool", "fc")


def _variant(name: str, depth: int, **fixed: Any) -> Callable[..., ResNet]:
    def build(pretrained: bool = False, **kwargs: Any) -> ResNet:
        """A `ResNet` of the named form, with ImageNet weights if `pretrained`."""
        block = BasicBlock if depth < 50 else BottleneckBlock
        return with_weights(ResNet(block, depth, **fixed, **kwargs), name, pretrained)

    build.__name__ = build.__qualname__ = name
    return build


resnet18 = _variant("resnet18", 18)
resnet34 = _variant("resnet34", 34)
resnet50 = _variant("resnet50", 50)
resnet101 = _variant("resnet101", 101)
resnet152 = _variant("resnet152", 152)
resnext50_32x4d = _variant("resnext50_32x4d", 50, groups=32, width=4)
resnext50_64x4d = _variant("resnext50_64x4d", 50, groups=64, width=4)
resnext101_32x4d = _variant("resnext101_32x4d", 101, groups=32, width=4)
resnext101_64x4d = _variant("resnext101_64x4d", 101, groups=64, width=4)
resnext152_32x4d = _variant("resnext152_32x4d", 152, groups=32, width=4)
resnext152_64x4d = _variant("resnext152_64x4d", 152, groups=64, width=4)
wide_resnet50_2 = _variant("wide_resnet50_2", 50, width=128)
wide_resnet101_2 = _variant("wide_resnet101_2", 101, width=128)
