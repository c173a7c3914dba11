"""Datasets, samplers and the DataLoader. Checkpoints live here too."""

from dualmode.io.dataloader import *
from dualmode.io.dataloader import __all__ as _parts
from dualmode.io.reader import DataLoader

__all__ = ["DataLoader"]
__all__ += _parts
