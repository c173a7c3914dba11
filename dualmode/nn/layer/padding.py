"""Padding layers. Amounts come in pairs, before and after, starting at the last spatial axis."""

from __future__ import annotations

from dualmode.core.operands import sizes_attr
from dualmode.core.tensor import Tensor
from dualmode.nn import functional as F
from dualmode.nn.annotations import Sizes
from dualmode.nn.layer.settings import ShowsSettings

__all__ = [
    "CircularPad1D",
    "CircularPad2D",
    "CircularPad3D",
    "ConstantPad1D",
    "ConstantPad2D",
    "ConstantPad3D",
    "Pad1D",
    "Pad2D",
    "Pad3D",
    "ReflectionPad1D",
    "ReflectionPad2D",
    "ReflectionPad3D",
    "ReplicationPad1D",
    "ReplicationPad2D",
    "ReplicationPad3D",
    "ZeroPad1D",
    "ZeroPad2D",
    "ZeroPad3D",
]


class _Pad(ShowsSettings):
    _dims: int

    def __init__(
        self,
        padding: Sizes,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._pad = padding if isinstance(padding, (Tensor, list, tuple)) else list(sizes_attr(padding))
        if isinstance(self._pad, list) and len(self._pad) == 1:
            self._pad = self._pad * 2 * self._dims
        self._mode, self._value = mode, value
        self.padding, self.value = self._pad, value
        self._data_format = data_format or ("NCL", "NCHW", "NCDHW")[self._dims - 1]

    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, self._pad, self._mode, self._value, self._data_format)

    def extra_repr(self) -> str:
        return f"padding={self._pad}, mode={self._mode}, value={self._value}, data_format={self._data_format}"


class _ModePad(_Pad):
    def __init__(self, padding: Sizes, data_format: str | None = None, name: str | None = None) -> None:
        super().__init__(padding, self._mode, data_format=data_format)


class _ConstantPad(_Pad):
    def __init__(self, padding: Sizes, value: float, data_format: str | None = None, name: str | None = None) -> None:
        super().__init__(padding, "constant", value, data_format)


class Pad1D(_Pad):
    """Pads a sequence in any mode."""

    _dims = 1


class Pad2D(_Pad):
    """Pads an image in any mode."""

    _dims = 2


class Pad3D(_Pad):
    """Pads a volume in any mode."""

    _dims = 3


class ZeroPad1D(_ModePad):
    """Pads a sequence with zeros."""

    _dims, _mode = 1, "constant"


class ZeroPad2D(_ModePad):
    """Pads an image with zeros."""

    _dims, _mode = 2, "constant"


class ZeroPad3D(_ModePad):
    """Pads a volume with zeros."""

    _dims, _mode = 3, "constant"


class ConstantPad1D(_ConstantPad):
    """Pads a sequence with one value."""

    _dims = 1


class ConstantPad2D(_ConstantPad):
    """Pads an image with one value."""

    _dims = 2


class ConstantPad3D(_ConstantPad):
    """Pads a volume with one value."""

    _dims = 3


class ReflectionPad1D(_ModePad):
    """Pads a sequence with its mirror image."""

    _dims, _mode = 1, "reflect"


class ReflectionPad2D(_ModePad):
    """Pads an image with its mirror image."""

    _dims, _mode = 2, "reflect"


class ReflectionPad3D(_ModePad):
    """Pads a volume with its mirror image."""

    _dims, _mode = 3, "reflect"


class ReplicationPad1D(_ModePad):
    """Pads a sequence with its edge values."""

    _dims, _mode = 1, "replicate"


class ReplicationPad2D(_ModePad):
    """Pads an image with its edge values."""

    _dims, _mode = 2, "replicate"


class ReplicationPad3D(_ModePad):
    """Pads a volume with its edge values."""

    _dims, _mode = 3, "replicate"


class CircularPad1D(_ModePad):
    """Pads a sequence with values from the opposite side."""

    _dims, _mode = 1, "circular"


class CircularPad2D(_ModePad):
    """Pads an image with values from the opposite side."""

    _dims, _mode = 2, "circular"


class CircularPad3D(_ModePad):
    """Pads a volume with values from the opposite side."""

    _dims, _mode = 3, "circular"
