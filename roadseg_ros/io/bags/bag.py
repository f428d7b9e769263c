"""A bag's topics and messages, whatever its storage, its parts and its damage."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard

from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.files import bag_files, listed_parts, plain_name, without_copies
from roadseg_ros.io.bags.mcap import McapPart
from roadseg_ros.io.bags.part import Message, Part, Topic
from roadseg_ros.io.bags.ros1 import Ros1Part
from roadseg_ros.io.bags.sqlite import SqlitePart

_PARTS: dict[str, type[Part]] = {".mcap": McapPart, ".db3": SqlitePart, ".bag": Ros1Part}

log = logging.getLogger(__name__)


class Bag:
    """A bag folder, or one storage file. Damage is logged once, and what is intact is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: list[str] = []
        with ExitStack() as resources:
            self._resources = resources
            self._parts = self._open_parts()
            self._resources = resources.pop_all()
        self.counts: Counter[Topic] = sum((part.counts for part in self._parts), Counter())

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        """The messages of `topics` in one pass: part after part, each in the order of recording."""
        for part in self._parts:
            if any(part.counts[topic] for topic in topics):
                yield from part.messages(topics)

    def close(self) -> None:
        """Delete the files that were unpacked."""
        self._resources.close()

    def _open_parts(self) -> list[Part]:
        files = without_copies(bag_files(self.path))
        listed, missing = listed_parts(self.path, files)
        kinds = {plain_name(file).suffix.lower() for file in listed or files}
        if len(kinds & _PARTS.keys()) > 1:
            raise InputError(f"{self.path} holds bags of several kinds; name one of them")
        parts, failures = [], {self.path / name: "it is missing" for name in missing}
        for file in listed or files:
            try:
                parts.append(self._open_part(file))
            except (ValueError, NotImplementedError) as error:
                failures[file] = str(error)
        for file, cause in failures.items():
            if not parts:
                raise InputError(f"{file}: cannot read the bag: {cause}")
            self._report(f"{file} is left out: {cause}")
        return parts if listed else sorted(parts, key=lambda part: part.start_ns)

    def _open_part(self, file: Path) -> Part:
        kind = _PARTS.get(plain_name(file).suffix.lower())
        if kind is None:
            raise ValueError(f"its name has none of {', '.join(_PARTS)}")
        plain = self._unpack(file) if file.suffix.lower() == ".zstd" else file
        if not plain.stat().st_size:
            raise ValueError("it is empty, or cannot be unpacked")
        return kind(plain, lambda damage: self._report(f"{file} {damage}"))

    def _unpack(self, file: Path) -> Path:
        plain = Path(self._resources.enter_context(TemporaryDirectory()), plain_name(file))
        # Where the packed file breaks off, so does the plain one, and its reader says so.
        with file.open("rb") as packed, plain.open("wb") as out, suppress(zstandard.ZstdError):
            zstandard.ZstdDecompressor().copy_stream(packed, out)
        return plain

    def _report(self, damage: str) -> None:
        if damage not in self.damage:
            self.damage.append(damage)
            log.warning("%s", damage)
