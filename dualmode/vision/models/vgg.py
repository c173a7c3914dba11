"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

from dualmode import nn
from dualmode.core.tensor import Tensor
from dualmode.vision.models.classifier import Classifier
from dualmode.vision.models.pretrained import with_weights

__all__ = ["VGG", "vgg11", "vgg13", "vgg16", "vgg19"]


class VGG(Classifier):
    """Three linear layers on top of `features`, which must give 512 channels."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(7)
        if num_classes > 0:
            hidden = [step for size in (512 * 49, 4096) for step in (nn.Linear(size, 4096), nn.ReLU(), nn.Dropout())]
            self.classifier = nn.Sequential(*hidden, nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._finish(self.features(x), "avgpool", "classifier")


def make_layers(cfg: Sequence[int | Literal["M"]], batch_norm: bool = False) -> nn.Sequential:
    """A convolution for each number of channels in `cfg`, and a pooling for each "M"."""
    steps: list[nn.Layer] = []
    channels = 3
    for entry in cfg:
        if entry == "M":
            steps.append(nn.MaxPool2D(2, 2))
        else:
            steps += [
                nn.Conv2D(channels, entry, 3, padding=1),
                *([nn.BatchNorm2D(entry)] if batch_norm else []),
                nn.ReLU(),
            ]
            channels = entry
    return nn.Sequential(*steps)


def _variant(name: str, counts: Sequence[int]) -> Callable[..., VGG]:
    stages = zip((64, 128, 256, 512, 512), counts, strict=True)
    plan: list[Any] = [entry for channels, count in stages for entry in (*[channels] * count, "M")]

    def build(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
        """A `VGG` of the named depth, with ImageNet weights if `pretrained`."""
        return with_weights(
            VGG(make_layers(plan, batch_norm), **kwargs), f"{name}_bn" if batch_norm else name, pretrained
        )

    build.__name__ = build.__qualname__ = name
    return build


vgg11 = _variant("vgg11", (1, 1, 2, 2, 2))
vgg13 = _variant("vgg13", (2, 2, 2, 2, 2))
vgg16 = _variant("vgg16", (2, 2, 3, 3, 3))
vgg19 = _variant("vgg19", (2, 2, 4, 4, 4))
