"""Film reviews (Maas and others). Readers yield a review's word ids, and 0 if it is positive or else 1."""

from __future__ import annotations

import collections
import re
import string
import tarfile
from collections.abc import Iterator, Mapping

from dualmode.dataset.common import download
from dualmode.dataset.imikolov import UNKNOWN, Word, numbered
from dualmode.reader import Reader

__all__ = ["build_dict", "test", "train", "word_dict"]

URL = "https://dataset.bj.bcebos.com/imdb%2FaclImdb_v1.tar.gz"
MD5 = "7c2ac02c03563afcf9b574c7e56c153a"


def tokenize(pattern: str | re.Pattern[str]) -> Iterator[list[bytes]]:
    """The lower-case words of each file whose name in the archive matches."""
    with tarfile.open(download(URL, "imdb", MD5)) as archive:
        for member in archive:
            if re.match(pattern, member.name) and (file := archive.extractfile(member)):
                yield file.read().translate(None, string.punctuation.encode()).lower().split()


def build_dict(pattern: str | re.Pattern[str], cutoff: int) -> dict[Word, int]:
    """An id for each word that the matching files use more than `cutoff` times, and last for "<unk>"."""
    return numbered(collections.Counter(word for words in tokenize(pattern) for word in words), cutoff)


def word_dict() -> dict[Word, int]:
    """The ids of the words that the labelled reviews use more than 150 times."""
    return build_dict(r"aclImdb/(train|test)/(pos|neg)/.*\.txt$", 150)


def _reader(split: str, ids: Mapping[Word, int]) -> Reader:
    samples = [
        ([ids.get(word, ids[UNKNOWN]) for word in words], label)
        for label, folder in enumerate(("pos", "neg"))
        for words in tokenize(rf"aclImdb/{split}/{folder}/.*\.txt$")
    ]
    return lambda: iter(samples)


def train(word_idx: Mapping[Word, int]) -> Reader:
    """A reader of the training reviews, the positive ones first."""
    return _reader("train", word_idx)


def test(word_idx: Mapping[Word, int]) -> Reader:
    """A reader of the test reviews, the positive ones first."""
    return _reader("test", word_idx)
