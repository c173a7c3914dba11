"""Readers, and functions that make new ones from them. A reader is a function that returns an iterator of samples."""

from __future__ import annotations

import collections
import functools
import itertools
import queue
import random
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

__all__ = [
    "ComposeNotAligned",
    "batch",
    "buffered",
    "cache",
    "chain",
    "compose",
    "firstn",
    "map_readers",
    "multiprocess_reader",
    "shuffle",
    "xmap_readers",
]

Reader = Callable[[], Iterable[Any]]
_END = object()


class ComposeNotAligned(ValueError):
    """The readers given to `compose` have different lengths."""


def _chunks(reader: Reader, size: int) -> Iterator[list[object]]:
    samples = iter(reader())
    while chunk := list(itertools.islice(samples, size)):
        yield chunk


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """A reader of lists of `batch_size` samples. `drop_last` leaves out a shorter last one."""
    size = int(batch_size)
    if size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
    return lambda: (chunk for chunk in _chunks(reader, size) if len(chunk) == size or not drop_last)


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Shuffles each run of `buf_size` samples, with Python's `random`."""

    def read() -> Iterator[object]:
        for chunk in _chunks(reader, max(int(buf_size), 1)):
            random.shuffle(chunk)
            yield from chunk

    return read


def cache(reader: Reader) -> Reader:
    """Reads everything once, on first use, and from memory after that."""
    samples = functools.cache(lambda: tuple(reader()))
    return lambda: iter(samples())


def map_readers(func: Callable[..., object], *readers: Reader) -> Reader:
    """`func` of one sample from each reader."""
    return lambda: map(func, *(reader() for reader in readers))


def chain(*readers: Reader) -> Reader:
    """One reader after the other."""
    return lambda: (sample for reader in readers for sample in reader())


def firstn(reader: Reader, n: int) -> Reader:
    """The first `n` samples."""
    return lambda: itertools.islice(reader(), n)


def compose(*readers: Reader, check_alignment: bool = True) -> Reader:
    """One flat tuple of the fields of a sample from each reader."""

    def read() -> Iterator[object]:
        for samples in itertools.zip_longest(*(reader() for reader in readers), fillvalue=_END):
            if any(sample is _END for sample in samples):
                if check_alignment:
                    raise ComposeNotAligned(
                        "The readers differ in length. check_alignment=False stops at the shortest."
                    )
                return
            yield tuple(field for sample in samples for field in (sample if isinstance(sample, tuple) else [sample]))

    return read


def read_ahead(readers: Sequence[Reader], size: int) -> Generator[Any, None, None]:
    """Samples as they come from a thread for each reader. An error reaches the caller; closing stops the threads."""
    ready: queue.Queue[tuple[object, BaseException | None]] = queue.Queue(size)
    closed = threading.Event()

    def offer(sample: object, error: BaseException | None = None) -> bool:
        while not closed.is_set():
            try:
                ready.put((sample, error), timeout=0.05)
            except queue.Full:
                continue
            return True
        return False

    def fill(reader: Reader) -> None:
        try:
            if all(map(offer, reader())):
                offer(_END)
        except BaseException as error:
            offer(_END, error)

    try:
        for reader in readers:
            threading.Thread(target=fill, args=[reader], daemon=True).start()
        for _ in readers:
            while (item := ready.get())[0] is not _END:
                yield item[0]
            if item[1] is not None:
                raise item[1]
    finally:
        closed.set()


def buffered(reader: Reader, size: int) -> Reader:
    """Reads up to `size` samples ahead, in a thread."""
    return lambda: read_ahead([reader], size)


def multiprocess_reader(readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000) -> Reader:
    """The samples of all the readers as they come. Each has a thread, since forking under XLA can hang."""
    return lambda: read_ahead(readers, queue_size)


def xmap_readers(
    mapper: Callable[[Any], object], reader: Reader, process_num: int, buffer_size: int, order: bool = False
) -> Reader:
    """`mapper` of each sample, in `process_num` threads. The order is always kept."""

    def read() -> Iterator[object]:
        pool = ThreadPoolExecutor(process_num)
        pending: collections.deque[Future[object]] = collections.deque()
        try:
            for sample in reader():
                pending.append(pool.submit(mapper, sample))
                if len(pending) > max(buffer_size, process_num):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    return read
