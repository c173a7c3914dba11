"""Datasets, samplers and the DataLoader. Checkpoints live here too."""

import typing as _typing

if _typing.TYPE_CHECKING:  # at run time each is imported on first use: see compat/deferred.py
    from dualmode.io.dataloader import *
    from dualmode.io.reader import DataLoader
