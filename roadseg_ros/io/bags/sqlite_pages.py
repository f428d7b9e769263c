"""The rows of rosbag2's `messages` table, found in the pages of a damaged SQLite file.

SQLite reaches rows through inner pages, which may lie past the cut although the rows lie before
it. Python has no binding of its recovery extension. The layout is at sqlite.org/fileformat.html.
"""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from roadseg_ros.io.bags.part import written_length

_MAGIC = b"SQLite format 3\0"
_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type


class Pages:
    """A database file as a run of pages."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            header = file.read(100)
            length, self._end = file.seek(0, 2), written_length(file)
        if len(header) < 100 or not header.startswith(_MAGIC):
            raise ValueError("it does not begin as a .db3 file does")
        size, spare, count = struct.unpack_from(">H2xB7xI", header, 16)
        self._size = size if size >= 512 else 65536
        self._usable = self._size - spare
        # A message that ends in zeros can blank the last page, but not the one before it too.
        self.cut_off = length != count * self._size or self._end <= length - 2 * self._size

    def rows(self, topics: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        """The topic, time and data of each whole message of `topics`, in the order of the pages."""
        with self._path.open("rb") as file:
            for number in range(2, self._end // self._size + 2):
                page = self._page(file, number)
                if len(page) < 8 or not page.startswith(_TABLE_LEAF):
                    continue
                cells = min(int.from_bytes(page[3:5], "big"), (len(page) - 8) // 2)
                for start in struct.unpack_from(f">{cells}H", page, 8):
                    try:
                        row = self._row(file, page, start, topics)
                    except (IndexError, KeyError, ValueError):
                        continue  # a row of another table, or a torn one
                    if row:
                        yield row

    def _page(self, file: BinaryIO, number: int) -> bytes:
        start = file.seek((number - 1) * self._size)
        return file.read(max(min(self._usable, self._end - start), 0))

    def _row(
        self, file: BinaryIO, page: bytes, start: int, topics: Collection[int]
    ) -> tuple[int, int, bytes] | None:
        (size, _), start = _varints(page, start, 2)
        (header, key_type, topic_type, time_type, data_type), at = _varints(page, start, 5)
        # The columns are a key that is stored as NULL, two integers and a blob.
        if header != at - start or key_type or data_type < 12 or data_type % 2:
            return None
        topic, at = _integer(page, at, topic_type)
        time_ns, at = _integer(page, at, time_type)
        if topic not in topics or at - start + (data_type - 12) // 2 != size:
            return None
        return topic, time_ns, self._payload(file, page, start, size)[at - start :]

    def _payload(self, file: BinaryIO, page: bytes, start: int, size: int) -> bytes:
        """A cell's content: a piece in its own page, and the rest in a chain of overflow pages."""
        room = self._usable - 4  # in an overflow page, after its link to the next
        most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23  # in the cell
        local = size if size <= most else least + (size - least) % room
        local = local if local <= most else least
        pieces, link = [page[start : start + local]], page[start + local : start + local + 4]
        if size > self._end or len(pieces[0]) < local:
            raise ValueError("cut off")
        for done in range(local, size, room):
            if not (number := int.from_bytes(link, "big")):
                raise ValueError("the chain breaks off")
            page = self._page(file, number)
            if len(page) < min(self._usable, 4 + size - done):
                raise ValueError("cut off")
            pieces.append(page[4:])
            link = page[:4]
        return b"".join(pieces)[:size]


def _varints(page: bytes, at: int, count: int) -> tuple[list[int], int]:
    """`count` numbers of seven bits a byte, and the place after them."""
    numbers = []
    for _ in range(count):
        number = page[at] & 0x7F
        while page[at] & 0x80:
            at += 1
            number = number << 7 | page[at] & 0x7F
        numbers.append(number)
        at += 1
    return numbers, at


def _integer(page: bytes, at: int, serial_type: int) -> tuple[int, int]:
    end = at + _INTEGER_BYTES[serial_type]
    return 1 if serial_type == 9 else int.from_bytes(page[at:end], "big", signed=True), end
