"""The camera topic of a bag as a source."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.bag import Bag
from roadseg_ros.io.bags.deserializing import STORES
from roadseg_ros.io.bags.part import Topic
from roadseg_ros.io.frames.bag_sensors import BagSensors
from roadseg_ros.io.frames.base import Decode, Frame, Source, attempt
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.messages import DepthImageError
from roadseg_ros.io.frames.transports import CAMERA_TYPES, CameraDecoder
from roadseg_ros.topic_names import ODOM, OUR_IMAGES, POINTS

# What image_transport adds to a camera's topic for each copy of it, the most faithful first.
_COPIES = ("/zstd", "/compressed", "/ffmpeg", "/foxglove", "/compressedDepth")
_OUR_TOPICS = tuple(f"/{name}" for name in OUR_IMAGES)
_RATE_MESSAGES = 12


class BagSource(Source):
    """One camera of a bag, in the order of recording. Frames are named by their numbers."""

    def __init__(self, path: Path, files: list[Path], topic: str | None = None) -> None:
        super().__init__(path, files)
        self._sensors: BagSensors | None = None
        with ExitStack() as resources:
            self.bag = resources.enter_context(closing(Bag(path)))
            self._topics: dict[str, list[Topic]] = defaultdict(list)
            for known in self.bag.counts:
                if known.type in CAMERA_TYPES and known.encoding in STORES:
                    self._topics[known.name].append(known)
            self.topic = self._choose_topic(topic)
            self.count = sum(self.bag.counts[known] for known in self._topics[self.topic])
            self.rate = self._measure_rate() or self.rate
            self._resources = resources.pop_all()

    def read_sensors(self, odom: str | None = None, points: str | None = None) -> str:
        camera = _original(self.topic)
        self._sensors = BagSensors(self.bag.counts, camera, {ODOM: odom, POINTS: points})
        return camera

    def _choose_topic(self, wanted: str | None) -> str:
        names = sorted(self._topics)
        if not names:
            kinds = ", ".join(kind.rpartition("/")[2] for kind in CAMERA_TYPES)
            raise InputError(f"{self.path} has no ROS messages of a camera ({kinds})")
        if wanted:
            if name := self._best_copy("/" + wanted.strip("/")):
                return name
            raise InputError(f"{self.path} has no images on {wanted}, only on {', '.join(names)}")
        originals = {_original(name) for name in names}
        best = (self._best_copy(name) for name in originals if not name.endswith(_OUR_TOPICS))
        cameras = sorted(name for name in best if name and not self._is_depth(name))
        if not cameras:
            raise InputError(
                f"{self.path} has no camera, only depth images or labels: {', '.join(names)}"
            )
        if len(cameras) > 1:
            raise InputError(
                f"{self.path} has several cameras; choose one with --topic: {', '.join(cameras)}"
            )
        return cameras[0]

    def _best_copy(self, name: str) -> str | None:
        return next((name + end for end in ("", *_COPIES) if name + end in self._topics), None)

    def _is_depth(self, name: str) -> bool:
        first = next(self._frames(name), None)
        return first is not None and isinstance(attempt(first, BitScaler()), DepthImageError)

    def _measure_rate(self) -> float | None:
        """From the camera's own first messages: other topics may start earlier or end later."""
        first = islice(self.bag.messages(self._topics[self.topic]), _RATE_MESSAGES)
        gaps = sorted(b - a for a, b in pairwise(message.time_ns for message in first))
        gaps = gaps[:-1] or gaps  # the longest may be a driver starting up
        return 1e9 * len(gaps) / sum(gaps) if sum(gaps) > 1e6 * len(gaps) else None

    def _read(self) -> Iterator[Decode | InputError]:
        return self._frames(self.topic)

    def _frames(self, name: str) -> Iterator[Decode | InputError]:
        decoder, sensors = CameraDecoder(), self._sensors
        for message in self.bag.messages(
            {*self._topics[name], *(sensors.topics if sensors else ())}
        ):
            if sensors and message.topic in sensors.topics:
                sensors.hold(message)
                continue
            for item in decoder.decode(message):
                if sensors and not isinstance(item, InputError):
                    item = partial(_with_sensed, item, sensors)
                yield item
        yield from decoder.finish()


def _with_sensed(decode: Decode, sensors: BagSensors, scaler: BitScaler) -> Frame:
    return replace(decode(scaler), sensed=sensors.release())


def _original(name: str) -> str:
    base, slash, last = name.rpartition("/")
    return base if slash + last in _COPIES else name
