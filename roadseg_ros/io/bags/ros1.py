"""ROS 1 bag files, format 2.0. rosbags reads them only by their index."""

from __future__ import annotations

import struct
from collections.abc import Iterator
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

_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x05", b"\x06", b"\x07"
Fields = dict[bytes, bytes]


class Ros1Part(ChunkedPart):
    """A .bag file, or the .bag.active that an unfinished recording leaves."""

    MAGIC = b"#ROSBAG V2.0\n"

    def _read_index(self, file: BinaryIO) -> None:
        file.seek(len(self.MAGIC))
        head = _fields(read_sized(file, self._end))
        if head.get(b"encryptor"):
            raise NotImplementedError("it is encrypted; run `rosbag decrypt`")
        if not 0 < (index := _number(head[b"index_pos"])) <= self._end:
            raise ValueError("no index")
        file.seek(index)
        found = []
        for _ in range(_number(head[b"conn_count"]) + _number(head[b"chunk_count"])):
            fields, data = _fields(read_sized(file, self._end)), read_sized(file, self._end)
            if fields[b"op"] == _CONNECTION:
                self._define(fields, data)
            elif fields[b"op"] == _CHUNK_INFO:
                counts = dict(struct.iter_unpack("<II", data))
                found.append((_number(fields[b"chunk_pos"]), _time(fields[b"start_time"]), counts))
        found.sort(key=lambda chunk: chunk[0])
        ends = [position for position, _, _ in found[1:]] + [index]
        for (position, start_ns, counts), end in zip(found, ends):
            self._chunks.append(Chunk(start_ns, position, end, tuple(counts)))
            for channel, number in counts.items():
                self.counts[self._channels[channel]] += number
        self.start_ns = min((chunk.start_ns for chunk in self._chunks), default=0)

    def _records(self, file: BinaryIO, end: int, wanted: Wanted) -> Iterator[Message]:
        while file.tell() < end:
            fields = _fields(read_sized(file, end))
            (size,) = read_fields(file, "<I")
            kind = fields[b"op"]
            if kind == _CHUNK:
                yield from self._read_chunk(file, fields, size, end, wanted)
                continue
            check_room(file, size, end)
            if kind == _CONNECTION:
                self._define(fields, file.read(size))
            elif kind == _MESSAGE and (channel := _number(fields[b"conn"])) in (
                self._channels if wanted is None else wanted
            ):
                yield Message(self._channels[channel], _time(fields[b"time"]), file.read(size))
            else:
                file.seek(size, 1)

    def _read_chunk(
        self, file: BinaryIO, fields: Fields, size: int, end: int, wanted: Wanted
    ) -> list[Message]:
        # The recorder fills in a chunk's sizes when it closes it, so an open one says 0.
        data = read_up_to(file, size or (end if self._cut else 0), end)
        whole, method = len(data) == size, fields[b"compression"].decode(errors="replace")
        if not size:
            return self._in_chunk(lambda: decompress(data, method), whole, wanted)
        most = _number(fields[b"size"])
        return self._in_chunk(lambda: decompress(data, method, most), whole, wanted)

    def _define(self, fields: Fields, data: bytes) -> None:
        details = _fields(data)
        texts = fields[b"topic"], details[b"type"], details.get(b"message_definition", b"")
        name, kind, definition = (text.decode(errors="replace") for text in texts)
        self._channels[_number(fields[b"conn"])] = Topic.recorded(name, kind, "ros1", definition)


def _fields(data: bytes) -> Fields:
    """A header: each `name=value` follows its 32-bit length."""
    fields, start = {}, 0
    while start < len(data):
        end = start + 4 + struct.unpack_from("<I", data, start)[0]
        name, equals, fields[name] = data[start + 4 : end].partition(b"=")
        if not equals:
            raise ValueError("a record's header makes no sense")
        start = end
    return fields


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _time(data: bytes) -> int:
    seconds, nanoseconds = struct.unpack("<II", data)
    return seconds * 10**9 + nanoseconds
