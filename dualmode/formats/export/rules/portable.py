"""The filled table."""

from dualmode.formats.export.rules import (
    detection,
    elementwise,
    indexing,
    layers,
    lists,
    matrices,
    reductions,
    resizing,
    shaping,
    windows,
)
from dualmode.formats.export.rules.table import PORTABLE

__all__ = [
    "PORTABLE",
    "detection",
    "elementwise",
    "indexing",
    "layers",
    "lists",
    "matrices",
    "reductions",
    "resizing",
    "shaping",
    "windows",
]
