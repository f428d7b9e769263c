"""Reading, labelling and writing at the same time, with a few frames in memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_DEPTH = 3  # items that wait between two stages


def read_ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """`items`, read on a thread of their own. Close it before whatever they are read from."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as reader:
        reads = deque(reader.submit(next, iterator, None) for _ in range(_DEPTH))
        while (item := reads.popleft().result()) is not None:
            reads.append(reader.submit(next, iterator, None))
            yield item


def run_pipeline(
    items: Iterable[T], process: Callable[[T], R], write: Callable[[T, R], None]
) -> int:
    """Call `write(item, process(item))` in order, and return the number of items.

    Reading and writing each have a thread. An error in any stage is raised here.
    """
    writes: deque[Future[None]] = deque()
    done = 0
    with closing(read_ahead(items)) as ahead, ThreadPoolExecutor(1) as writer:
        for item in ahead:
            writes.append(writer.submit(write, item, process(item)))
            if len(writes) > _DEPTH:
                writes.popleft().result()
            done += 1
        for pending in writes:
            pending.result()
    return done
