"""What MCAP and ROS 1 files share: a run of records, most inside chunks, and an index at the end.

A file with an index is read by it. Any other is read from its start, for as long as it makes sense.
"""

from __future__ import annotations

import heapq
import struct
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from roadseg_ros.io.bags.compression import MAX_RECORD_BYTES
from roadseg_ros.io.bags.part import Message, Part, Topic, written_length

DAMAGE = (ValueError, KeyError, struct.error)  # what parsing arbitrary bytes raises
Wanted = Collection[int] | None  # channels, or all


class Chunk(NamedTuple):
    """An entry of the index."""

    start_ns: int
    position: int
    end: int
    channels: tuple[int, ...]  # empty if the index does not say


class ChunkedPart(Part):
    """A storage file of records."""

    MAGIC: bytes

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        super().__init__(path, report)
        self._channels: dict[int, Topic] = {}
        self._chunks: list[Chunk] = []
        self._cut = False
        with path.open("rb") as file:
            if file.read(len(self.MAGIC)) != self.MAGIC:
                raise ValueError(f"it does not begin as a {path.suffix} file does")
            self._end = file.seek(0, 2)
            try:
                self._read_index(file)
            except DAMAGE:
                self._cut, self._end, self._chunks = True, written_length(file), []
            if self._cut or not self.counts:
                self._take_count(self._from_start(file, None))
        if self._cut:
            self._report_cut()

    @abstractmethod
    def _read_index(self, file: BinaryIO) -> None:
        """Fill in the channels, chunks and counts that it gives. Raise if it is missing."""

    @abstractmethod
    def _records(self, file: BinaryIO, end: int, wanted: Wanted) -> Iterator[Message]:
        """The messages from the file's position to `end`. Raise where the records break off."""

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        wanted = {channel for channel, topic in self._channels.items() if topic in topics}
        with self.path.open("rb") as file:
            yield from (self._by_index if self._chunks else self._from_start)(file, wanted)

    def _from_start(self, file: BinaryIO, wanted: Wanted) -> Iterator[Message]:
        file.seek(len(self.MAGIC))
        try:
            yield from self._records(file, self._end, wanted)
        except DAMAGE:
            if not self._cut:
                self._report("has a damaged record; the messages after it are lost")

    def _by_index(self, file: BinaryIO, wanted: set[int]) -> Iterator[Message]:
        """Chunks may overlap in time, so a message waits until no later chunk can precede it."""
        waiting: list[tuple[int, int, Message]] = []
        order = count()
        for chunk in sorted(self._chunks):
            if chunk.channels and wanted.isdisjoint(chunk.channels):
                continue
            while waiting and waiting[0][0] <= chunk.start_ns:
                yield heapq.heappop(waiting)[2]
            file.seek(chunk.position)
            try:
                for message in self._records(file, min(chunk.end, self._end), wanted):
                    heapq.heappush(waiting, (message.time_ns, next(order), message))
            except DAMAGE as error:
                self._report_chunk(error)
        yield from (message for _, _, message in sorted(waiting))

    def _in_chunk(self, unpack: Callable[[], bytes], whole: bool, wanted: Wanted) -> list[Message]:
        """A chunk's messages: those before the cut if it is not whole, and none if damaged."""
        messages: list[Message] = []
        try:
            records = unpack()
            with suppress(*(() if whole else DAMAGE)):
                for message in self._records(BytesIO(records), len(records), wanted):
                    messages.append(message)
        except DAMAGE as error:
            if whole:
                self._report_chunk(error)
            return []
        return messages

    def _report_chunk(self, error: Exception) -> None:
        cause = error if isinstance(error, ValueError) else "its records make no sense"
        self._report(f"has a damaged chunk, whose messages are lost: {cause}")


def check_room(file: BinaryIO, size: int, end: int) -> int:
    """Return `size`, if so many bytes lie between the file's position and `end`."""
    if not 0 <= size <= min(end - file.tell(), MAX_RECORD_BYTES):
        raise ValueError("a record runs past the end")
    return size


def read_up_to(file: BinaryIO, size: int, end: int) -> bytes:
    """As many of the next `size` bytes as lie before `end`."""
    return file.read(check_room(file, min(size, end - file.tell()), end))


def read_fields(file: BinaryIO, layout: str) -> tuple[int, ...]:
    """The next numbers, in the notation of `struct`."""
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def read_sized(file: BinaryIO, end: int) -> bytes:
    """The bytes that follow their 32-bit length."""
    return file.read(check_room(file, read_fields(file, "<I")[0], end))
