"""Inception v3 (Szegedy et al., 2015)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode import nn
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.tensor import concat
from dualmode.vision.models.classifier import Classifier
from dualmode.vision.models.pretrained import with_weights
from dualmode.vision.ops import ConvNormActivation

__all__ = ["InceptionV3", "inception_v3"]

Window = int | tuple[int, int] | str
#: A convolution's channels and window.
Step = tuple[int, Window]

#: Stands for a window: 3x3 with a stride of 2 and no padding.
_HALVE = "halve"
#: Stands for a window: 1x3 and 3x1 side by side.
_CROSS = "cross"
_ROW, _COLUMN = (1, 7), (7, 1)


def _conv(inputs: int, outputs: int, window: Window) -> nn.Layer:
    return ConvNormActivation(inputs, outputs, *((3, 2, 0) if window == _HALVE else (window,)))


class _Block(nn.Layer):
    """Branches of convolutions, and one that pools: to `pooled` channels, or without that to half the size."""

    def __init__(self, inputs: int, branches: dict[str, Sequence[Step]], pooled: int | None) -> None:
        super().__init__()
        self._paths: list[list[list[str]]] = []
        self.outputs = pooled or inputs
        for branch, steps in branches.items():
            width, path = inputs, []
            for number, (channels, window) in enumerate(steps, 1):
                name = f"branch{branch}_{number}" if len(steps) > 1 else f"branch{branch}"
                windows = {f"{name}a": (1, 3), f"{name}b": (3, 1)} if window == _CROSS else {name: window}
                path.append(list(windows))
                for each, shape in windows.items():
                    self.add_sublayer(each, _conv(width, channels, shape))
                width = channels * len(windows)
            self._paths.append(path)
            self.outputs += width
        self.branch_pool_conv = _conv(inputs, pooled, 1) if pooled else None

    def _follow(self, path: list[list[str]], x: Tensor) -> Tensor:
        for names in path:
            parts = [getattr(self, name)(x) for name in names]
            x = concat(parts, axis=1) if len(parts) > 1 else parts[0]
        return x

    def forward(self, x: Tensor) -> Tensor:
        if self.branch_pool_conv is None:
            pooled = F.max_pool2d(x, 3, 2)
        else:
            pooled = self.branch_pool_conv(F.avg_pool2d(x, 3, 1, 1, exclusive=False))
        return concat([*(self._follow(path, x) for path in self._paths), pooled], axis=1)


def _plan() -> list[tuple[dict[str, Sequence[Step]], int | None]]:
    def factored(width: int) -> dict[str, Sequence[Step]]:
        twice: list[Step] = [(width, 1), (width, _COLUMN), (width, _ROW), (width, _COLUMN), (192, _ROW)]
        return {"1x1": [(192, 1)], "7x7": [(width, 1), (width, _ROW), (192, _COLUMN)], "7x7dbl": twice}

    square: dict[str, Sequence[Step]] = {
        "1x1": [(64, 1)],
        "5x5": [(48, 1), (64, 5)],
        "3x3dbl": [(64, 1), (96, 3), (96, 3)],
    }
    wide: dict[str, Sequence[Step]] = {
        "1x1": [(320, 1)],
        "3x3": [(384, 1), (384, _CROSS)],
        "3x3dbl": [(448, 1), (384, 3), (384, _CROSS)],
    }
    return [
        *((square, pooled) for pooled in (32, 64, 64)),
        ({"3x3": [(384, _HALVE)], "3x3dbl": [(64, 1), (96, 3), (96, _HALVE)]}, None),
        *((factored(width), 192) for width in (128, 160, 160, 192)),
        ({"3x3": [(192, 1), (320, _HALVE)], "7x7x3": [(192, 1), (192, _ROW), (192, _COLUMN), (192, _HALVE)]}, None),
        *[(wide, 192)] * 2,
    ]


class InceptionV3(Classifier):
    """Eleven blocks of parallel branches, for images of 299x299."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.inception_stem = nn.Sequential(
            ("conv_1a_3x3", _conv(3, 32, _HALVE)),
            ("conv_2a_3x3", ConvNormActivation(32, 32, 3, padding=0)),
            ("conv_2b_3x3", _conv(32, 64, 3)),
            ("max_pool", nn.MaxPool2D(3, 2)),
            ("conv_3b_1x1", _conv(64, 80, 1)),
            ("conv_4a_3x3", ConvNormActivation(80, 192, 3, padding=0)),
            ("last_pool", nn.MaxPool2D(3, 2)),
        )
        self.inception_block_list, width = nn.LayerList(), 192
        for branches, pooled in _plan():
            self.inception_block_list.append(block := _Block(width, branches, pooled))
            width = block.outputs
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = nn.Dropout(0.2, mode="downscale_in_infer")
            self.fc = nn.Linear(width, num_classes, nn.initializer.Uniform(-(width**-0.5), width**-0.5))

    def _head(self, features: Tensor) -> Tensor:
        return self.fc(self.dropout(features))

    def forward(self, x: Tensor) -> Tensor:
        x = self.inception_stem(x)
        for block in self.inception_block_list:
            x = block(x)
        return self._finish(x, "avg_pool", "_head")


def inception_v3(pretrained: bool = False, **kwargs: Any) -> InceptionV3:
    """An `InceptionV3`, with ImageNet weights if `pretrained`."""
    return with_weights(InceptionV3(**kwargs), "inception_v3", pretrained)
