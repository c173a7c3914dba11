"""The Penn Treebank as Mikolov prepared it, for language models."""

from __future__ import annotations

import collections
import tarfile
from collections.abc import Iterator, Mapping

from dualmode.dataset.common import download
from dualmode.foundation.errors import FileFormatError
from dualmode.reader import Reader

__all__ = ["DataType", "build_dict", "test", "train"]

URL = "https://dataset.bj.bcebos.com/imikolov%2Fsimple-examples.tgz"
MD5 = "30177ea32e27c525793142b6bf2c8e2d"
UNKNOWN = "<unk>"
#: A word of the text is bytes, and a marker such as UNKNOWN is a string.
Word = bytes | str


class DataType:
    """A sample is `n` words in a row, or a sentence and the same sentence one word on."""

    NGRAM, SEQ = 1, 2


class _Words(dict[Word, int]):
    """Words are bytes, as in Paddle. A program for release 0.1.0 looks them up as strings."""

    def __missing__(self, word: Word) -> int:
        if isinstance(word, str) and word.encode() in self:
            return self[word.encode()]
        raise KeyError(word)


def numbered(counts: Mapping[Word, int], cutoff: int) -> dict[Word, int]:
    """Ids from the commonest word down, and last for the unknown one."""
    words = sorted(
        (word for word in counts if counts[word] > cutoff and word != UNKNOWN),
        key=lambda word: (-counts[word], word.encode() if isinstance(word, str) else word),
    )
    return {word: number for number, word in enumerate([*words, UNKNOWN])}


def _sentences(split: str) -> list[list[Word]]:
    path = download(URL, "imikolov", MD5)
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(f"data/ptb.{split}.txt") and (file := archive.extractfile(member)):
                return [["<s>", *line.split(), "<e>"] for line in file]
    raise FileFormatError(f"{path} has no ptb.{split}.txt.")


def build_dict(min_word_freq: int = 50) -> dict[Word, int]:
    """An id for each word that is used more than `min_word_freq` times.

    As in Paddle, words are bytes, the text's own b"<unk>" among them, and "<s>", "<e>" and "<unk>" are strings.
    """
    sentences = _sentences("train") + _sentences("valid")
    return _Words(numbered(collections.Counter(word for words in sentences for word in words), min_word_freq))


def _reader(split: str, ids: Mapping[Word, int], n: int, data_type: int) -> Reader:
    if data_type not in (DataType.NGRAM, DataType.SEQ) or (data_type == DataType.NGRAM and n < 1):
        raise ValueError("data_type must be DataType.SEQ, or DataType.NGRAM with an n of at least 1.")

    def read() -> Iterator[tuple[int | list[int], ...]]:
        # A dictionary from release 0.1.0 has strings for words.
        known = {word.encode(): number for word, number in ids.items() if isinstance(word, str)} | dict(ids)
        for words in _sentences(split):
            numbers = [known.get(word, ids[UNKNOWN]) for word in words]
            if data_type == DataType.NGRAM:
                yield from (tuple(numbers[at : at + n]) for at in range(len(numbers) - n + 1))
            elif n <= 0 or len(numbers) - 1 <= n:
                yield numbers[:-1], numbers[1:]

    return read


def train(word_idx: Mapping[Word, int], n: int, data_type: int = DataType.NGRAM) -> Reader:
    """A reader of the training text. For sentences, a positive `n` leaves out the longer ones."""
    return _reader("train", word_idx, n, data_type)


def test(word_idx: Mapping[Word, int], n: int, data_type: int = DataType.NGRAM) -> Reader:
    """A reader of the validation text."""
    return _reader("valid", word_idx, n, data_type)
