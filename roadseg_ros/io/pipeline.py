"""Reading, labelling and writing at the same time, with a few frames in memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_DEPTH = 3  # items that wait between two stages


def run_pipeline(
    items: Iterable[T], process: Callable[[T], R], write: Callable[[T, R], None]
) -> int:
    """Call `write(item, process(item))` in order, and return the number of items.

    Reading and writing each have a thread. An error in any stage is raised here.
    """
    iterator = iter(items)
    writes: deque[Future[None]] = deque()
    done = 0
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        reads = deque(reader.submit(next, iterator, None) for _ in range(_DEPTH))
        while (item := reads.popleft().result()) is not None:
            reads.append(reader.submit(next, iterator, None))
            writes.append(writer.submit(write, item, process(item)))
            if len(writes) > _DEPTH:
                writes.popleft().result()
            done += 1
        for pending in writes:
            pending.result()
    return done
