"""MCAP files, as specified at mcap.dev/spec.

The MCAP library and rosbags both give up a chunk that was cut off, which may hold many frames.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from roadseg_ros.io.bags.chunked import (
    Chunk,
    ChunkedPart,
    Wanted,
    check_room,
    read_fields,
    read_sized,
    read_up_to,
)
from roadseg_ros.io.bags.compression import decompress
from roadseg_ros.io.bags.part import Message, Topic

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 0x02, 0x03, 0x04, 0x05, 0x06
_CHUNK_INDEX, _STATISTICS, _DATA_END = 0x08, 0x0B, 0x0F
_FOOTER_BYTES = 37  # with the magic that follows it
_MESSAGE_HEAD_BYTES = 22


class McapPart(ChunkedPart):
    """An .mcap file of any profile."""

    MAGIC = b"\x89MCAP0\r\n"

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self._schemas = {0: ("", "")}  # the type and its definition; 0 stands for no schema
        super().__init__(path, report)

    def _read_index(self, file: BinaryIO) -> None:
        footer = file.seek(max(self._end - _FOOTER_BYTES, 0))
        kind, _, summary, _, _ = read_fields(file, "<BQQQI")
        if kind != _FOOTER or file.read() != self.MAGIC or summary > footer:
            raise ValueError("no footer")
        counts: dict[int, int] = {}
        file.seek(summary or footer)
        while file.tell() < footer:
            kind, size = read_fields(file, "<BQ")
            end = file.tell() + check_room(file, size, footer)
            if kind == _CHUNK_INDEX:
                start_ns, _, position, length = read_fields(file, "<4Q")
                channels = tuple(_by_channel(file, end))
                self._chunks.append(Chunk(start_ns, position, position + length, channels))
            elif kind == _STATISTICS:
                *_, self.start_ns, _ = read_fields(file, "<QH4I2Q")
                counts = _by_channel(file, end)
            else:
                self._define(kind, file, end)
            file.seek(end)
        if counts.keys() <= self._channels.keys():  # every piece of the summary is optional
            for channel, number in counts.items():
                self.counts[self._channels[channel]] += number

    def _records(self, file: BinaryIO, end: int, wanted: Wanted) -> Iterator[Message]:
        while file.tell() < end:
            kind, size = read_fields(file, "<BQ")
            if kind == _DATA_END:
                return
            if not kind:
                raise ValueError("zeros stand where a record should")
            after = file.tell() + size
            if kind == _CHUNK:
                yield from self._read_chunk(file, min(after, end), after <= end, wanted)
            if after > end:
                raise ValueError("a record runs past the end")
            if kind == _MESSAGE:
                channel, _, time_ns, _ = read_fields(file, "<HIQQ")
                if channel in (self._channels if wanted is None else wanted):
                    data = file.read(check_room(file, size - _MESSAGE_HEAD_BYTES, end))
                    yield Message(self._channels[channel], time_ns, data)
            else:
                self._define(kind, file, after)
            file.seek(after)

    def _read_chunk(self, file: BinaryIO, end: int, whole: bool, wanted: Wanted) -> list[Message]:
        def unpack() -> bytes:
            _, _, size, checksum = read_fields(file, "<3QI")
            method = _text(file, end)
            records = decompress(read_up_to(file, read_fields(file, "<Q")[0], end), method, size)
            if whole and (len(records) != size or (checksum and checksum != zlib.crc32(records))):
                raise ValueError("its size or checksum is wrong")
            return records

        return self._in_chunk(unpack, whole, wanted)

    def _define(self, kind: int, file: BinaryIO, end: int) -> None:
        """Take note of a schema or a channel. Pass over any other record."""
        if kind == _SCHEMA:
            (schema,) = read_fields(file, "<H")
            name, encoding, text = (_text(file, end) for _ in range(3))
            self._schemas[schema] = name, text if encoding in ("ros1msg", "ros2msg") else ""
        elif kind == _CHANNEL:
            channel, schema = read_fields(file, "<HH")
            name, encoding = _text(file, end), _text(file, end)
            if schema in self._schemas:
                type_name, definition = self._schemas[schema]
                self._channels[channel] = Topic.recorded(name, type_name, encoding, definition)


def _text(file: BinaryIO, end: int) -> str:
    return read_sized(file, end).decode(errors="replace")  # a protobuf schema is binary


def _by_channel(file: BinaryIO, end: int) -> dict[int, int]:
    return dict(struct.iter_unpack("<HQ", read_sized(file, end)))
