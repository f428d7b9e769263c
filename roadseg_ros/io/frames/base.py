"""What every kind of input has in common."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.bit_depth import BitScaler

_MOST_WARNINGS = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame:
    """One picture of a source. `name` is unique in it, and fit for a file's stem."""

    image: np.ndarray
    name: str
    stamp_ns: int | None = None  # a message's header stamp, which may be zero or jump back
    frame_id: str = "camera"
    time_ns: int | None = None  # when a bag recorded it, or its place in a video
    sensed: tuple[tuple[str, Any], ...] = ()  # see `Source.read_sensors`


# Both decode one frame when they are called, or raise InputError.
Pixels = Callable[[BitScaler], np.ndarray]
Decode = Callable[[BitScaler], Frame]


class Source(ABC):
    """Frames, read one at a time. Each iteration starts from the first.

    Frames that cannot be decoded are logged and counted in `skipped`.
    """

    count: int  # frames to expect, or 0 where a video does not say
    rate: float = 10.0  # frames a second; this value where the input has no times

    def __init__(self, path: Path, files: list[Path]) -> None:
        self.path = path
        self.files = files
        self.skipped = 0
        self._resources = ExitStack()

    def read_sensors(self, odom: str | None = None, points: str | None = None) -> str:
        """From now on, let each frame carry the vehicle's messages since the frame before it.

        Each is paired with its input's name in `topic_names`. Returns the camera's topic, if any.
        """
        if odom or points:
            raise InputError(f"{self.path} is no bag, so it has no topic {odom or points}")
        return ""

    @abstractmethod
    def _read(self) -> Iterator[Decode | InputError]:
        """For each frame, what decodes it until the next is asked for, or why nothing can."""

    def __iter__(self) -> Iterator[Frame]:
        return (frame for _, frame in self.select(lambda _: True))

    def select(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Frame]]:
        """The frames whose numbers are wanted, with those numbers. The others cost little."""
        causes: list[str] = []
        empty, self.skipped, scaler = True, 0, BitScaler()
        for number, decode in enumerate(self._read()):
            # The first frame tells whether they have 16 bits. If so, each is scaled by the others.
            if not (wanted(number) or empty or scaler.remembers):
                continue
            if isinstance(item := attempt(decode, scaler), Frame):
                empty = False
                if wanted(number):
                    yield number, item
                continue
            self.skipped += 1
            if str(item) not in causes and len(causes) < _MOST_WARNINGS:
                causes.append(str(item))
                log.warning("skipping a frame: %s", item)
        if empty:
            raise InputError(": ".join([f"{self.path} has no usable frame", *causes[:1]]))

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()


def attempt(decode: Decode | InputError, scaler: BitScaler) -> Frame | InputError:
    """The frame, or the reason why it cannot be had."""
    try:
        return decode if isinstance(decode, InputError) else decode(scaler)
    except InputError as error:
        return error
