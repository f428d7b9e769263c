"""What every storage file of a bag has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

_BLOCK = 2**20


@dataclass(frozen=True)
class Topic:
    """A topic as a bag describes it, with its names spelled as in ROS 2."""

    name: str  # /camera/image
    type: str  # sensor_msgs/msg/Image
    encoding: str  # cdr, ros1, or one that is not read, such as json
    definition: str = field(default="", compare=False, repr=False)  # .msg text, if recorded

    @classmethod
    def recorded(cls, name: str, kind: str, encoding: str, definition: str = "") -> Topic:
        """The topic of these names, as any recorder spells them."""
        kind = kind.replace("/", "/msg/") if kind.count("/") == 1 else kind
        return cls("/" + name.strip("/"), kind, encoding or "cdr", definition)


class Message(NamedTuple):
    """A message that is not yet deserialised."""

    topic: Topic
    time_ns: int  # when it was recorded
    data: bytes


class Part(ABC):
    """One storage file. It holds nothing open between two readings.

    Opening raises ValueError for a file of another kind. Other damage goes to `report`.
    """

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self.path = path
        self.counts: Counter[Topic] = Counter()
        self.start_ns = 0
        self._report = report

    @abstractmethod
    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        """The intact messages of `topics`, in the order of recording."""

    def _take_count(self, messages: Iterable[Message]) -> None:
        """Count by reading, where there is no index to ask."""
        self.counts = Counter()
        for number, message in enumerate(messages):
            self.counts[message.topic] += 1
            if not number:
                self.start_ns = message.time_ns

    def _report_cut(self) -> None:
        self._report(f"was cut off or damaged; {self.counts.total()} of its messages are intact")


def written_length(file: BinaryIO) -> int:
    """The file's length less its final zeros, which a power loss leaves for unwritten data."""
    end = file.seek(0, 2)
    while end:
        start = file.seek(max(end - _BLOCK, 0))
        if kept := len(file.read(end - start).rstrip(b"\0")):
            return start + kept
        end = start
    return 0
