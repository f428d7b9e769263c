"""Work that is done off the executor's thread, on the newest items only."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

Job = Callable[[], Any]


class Worker:
    """One thread. At most `depth` offered jobs wait for it: a new one pushes out the oldest.

    `complain` is given whatever any job raises.
    """

    def __init__(
        self, complain: Callable[[Exception], Any], depth: int = 1, niceness: int = 0
    ) -> None:
        self.dropped = 0
        self._complain = complain
        self._offers: deque[Job] = deque(maxlen=depth)
        self._orders: deque[Job] = deque()
        self._changed = threading.Condition()
        self._working = self._closed = False
        threading.Thread(target=self._run, args=(niceness,), daemon=True).start()

    @property
    def busy(self) -> bool:
        with self._changed:
            return bool(self._working or self._orders or self._offers)

    def offer(self, job: Job) -> None:
        with self._changed:
            self.dropped += len(self._offers) == self._offers.maxlen
            self._offers.append(job)
            self._changed.notify()

    def order(self, job: Job) -> Future[Any]:
        """Run a job next, ahead of all offers. The future holds its result or its exception."""
        future: Future[Any] = Future()

        def settle() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                self._complain(error)  # Few callers wait for the future.
                future.set_exception(error)

        with self._changed:
            self._orders.append(settle)
            self._changed.notify()
        return future

    def forget_offers(self) -> None:
        with self._changed:
            self._offers.clear()

    def close(self) -> None:
        """Let the thread end once its orders are done."""
        with self._changed:
            self._offers.clear()
            self._closed = True
            self._changed.notify()

    def _run(self, niceness: int) -> None:
        os.nice(niceness)  # On Linux this is the thread's own, so DDS and the services stay prompt.
        while True:
            with self._changed:
                self._working = False
                self._changed.wait_for(lambda: self._orders or self._offers or self._closed)
                if not (self._orders or self._offers):
                    return
                job = (self._orders or self._offers).popleft()
                self._working = True
            try:
                job()
            except Exception as error:
                self._complain(error)
