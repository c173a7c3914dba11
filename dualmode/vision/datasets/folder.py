"""Datasets of the files under a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualmode.io.dataloader.dataset import Dataset
from dualmode.io.paths import PathLike
from dualmode.vision.annotations import PillowImage
from dualmode.vision.datasets.in_memory import Transform
from dualmode.vision.image import get_image_backend, image_load

__all__ = ["IMG_EXTENSIONS", "DatasetFolder", "ImageFolder", "cv2_loader", "default_loader", "pil_loader"]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def pil_loader(path: PathLike) -> PillowImage:
    """A file as a Pillow image in RGB."""
    with image_load(path, "pil") as image:
        return image.convert("RGB")


def cv2_loader(path: PathLike) -> np.ndarray:
    """A file as an HWC array in RGB."""
    return image_load(path, "cv2")[..., ::-1].copy()


def default_loader(path: PathLike) -> PillowImage | np.ndarray:
    """A file in RGB, in the form that `set_image_backend` chose."""
    return cv2_loader(path) if get_image_backend() == "cv2" else pil_loader(path)


class _Files(Dataset):
    samples: list[Any]

    def __init__(
        self,
        root: PathLike,
        loader: Transform = None,
        extensions: Sequence[str] | None = None,
        transform: Transform = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        self.root, self.transform = os.path.expanduser(root), transform
        if not os.path.isdir(self.root):
            raise FileNotFoundError(f"There is no folder at {root}.")
        # Chosen now, since a DataLoader worker does not share this process's backend.
        self.loader = loader or (cv2_loader if get_image_backend() == "cv2" else pil_loader)
        self.extensions = extensions or IMG_EXTENSIONS
        endings = tuple(np.char.lower(np.atleast_1d(self.extensions)).tolist())
        if extensions is None and is_valid_file is not None:
            endings = ("",)

        def files_under(folder: str) -> list[str]:
            walk = sorted(os.walk(folder, followlinks=True))
            paths = [os.path.join(parent, name) for parent, _, names in walk for name in sorted(names)]
            return list(filter(is_valid_file, (path for path in paths if path.lower().endswith(endings))))

        self._index(files_under)
        if not self.samples:
            raise RuntimeError(f"{type(self).__name__} found no files in {root}. It looks for {self.extensions}.")

    def _index(self, files_under: Callable[[str], list[str]]) -> None:
        self.samples = files_under(self.root)

    def _load(self, path: str) -> Any:
        sample = self.loader(path)
        return sample if self.transform is None else self.transform(sample)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(_Files):
    """Every image under `root`, each as a list of one item."""

    def __getitem__(self, index: int) -> list[Any]:
        return [self._load(self.samples[index])]


class DatasetFolder(_Files):
    """Pairs of an image and its class. Each subfolder of `root` is a class, numbered in the order of their names."""

    def _index(self, files_under: Callable[[str], list[str]]) -> None:
        self.classes = sorted(entry.name for entry in os.scandir(self.root) if entry.is_dir())
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}
        self.samples = [
            (path, number)
            for name, number in self.class_to_idx.items()
            for path in files_under(os.path.join(self.root, name))
        ]
        self.targets = [number for _, number in self.samples]

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        return self._load(path), target
