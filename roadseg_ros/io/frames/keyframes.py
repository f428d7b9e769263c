"""A recording's keyframes, joined with the vehicle's path and point clouds where it has them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from roadseg_ros.adaptation.keyframes import KeyframeClock, NoveltyGate
from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import Picture
from roadseg_ros.io.frames.base import Frame, Source
from roadseg_ros.settings import AdaptSettings
from roadseg_ros.support.progress import Progress, quietly
from roadseg_ros.support.sampling import thin_out
from roadseg_ros.topic_names import CAMERA_INFO


def read_keyframes(
    source: Source, camera: str, stream: AdaptiveSegmenter, count: int, progress: Progress = quietly
) -> list[Keyframe]:
    """At most `count` keyframes from all over the source. `camera` is from its `read_sensors`."""
    gate, located = NoveltyGate(), _locate(progress(source, "Reading"), camera, stream)
    return thin_out((each for each in located if gate.admit(Picture(each.bgr))), count)


def _locate(frames: Iterable[Frame], camera: str, stream: AdaptiveSegmenter) -> Iterator[Keyframe]:
    clock, takers = KeyframeClock(AdaptSettings().keyframe_rate), stream.sensors.takers
    takers[CAMERA_INFO] = lambda info: stream.add_camera_info(info, camera)
    for frame in frames:
        for name, message in frame.sensed:
            takers[name](message)
        if frame.time_ns is None or clock.due(frame.time_ns / 1e9):
            yield from stream.locate(frame.image, frame.stamp_ns)
    yield from stream.sensors.flush()
