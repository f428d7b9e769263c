"""A bag's TF, odometry, calibration and point clouds, read in the camera's own pass."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Collection
from posixpath import commonpath
from typing import Any

from roadseg_ros import topic_names
from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.deserializing import STORES, deserialize
from roadseg_ros.io.bags.part import Message, Topic
from roadseg_ros.topic_names import CAMERA_INFO, ODOM, POINTS, TF, TF_STATIC

# Each input's message type, and how many of its messages may wait for the next frame.
_INPUTS = {
    TF_STATIC: ("tf2_msgs/msg/TFMessage", 10_000),
    TF: ("tf2_msgs/msg/TFMessage", 10_000),
    ODOM: ("nav_msgs/msg/Odometry", 10_000),
    CAMERA_INFO: ("sensor_msgs/msg/CameraInfo", 1),
    POINTS: ("sensor_msgs/msg/PointCloud2", 4),
}

log = logging.getLogger(__name__)


class BagSensors:
    """Finds the topic of each input. `named` holds those that the user has chosen."""

    def __init__(self, known: Collection[Topic], camera: str, named: dict[str, str | None]) -> None:
        self.topics: dict[Topic, str] = {}  # With the input that each one is.
        for role, (kind, _) in _INPUTS.items():
            typed = [each for each in known if each.type == kind and each.encoding in STORES]
            name = _choose(role, sorted({each.name for each in typed}), camera, named.get(role))
            self.topics |= {each: role for each in typed if each.name == name}
        self._held: dict[str, deque[Message]] = {
            role: deque(maxlen=most) for role, (_, most) in _INPUTS.items()
        }
        self._damaged: set[str] = set()

    def hold(self, message: Message) -> None:
        self._held[self.topics[message.topic]].append(message)

    def release(self) -> tuple[tuple[str, Any], ...]:
        """The input and the fields of each message since the last call."""
        released = []
        for role, messages in self._held.items():
            while messages:
                try:
                    released.append((role, deserialize(messages.popleft())))
                except InputError as error:
                    if role not in self._damaged:
                        log.warning("%s", error)
                    self._damaged.add(role)
        return tuple(released)


def _choose(role: str, names: list[str], camera: str, wanted: str | None) -> str | None:
    if wanted:
        if (name := "/" + wanted.strip("/")) in names:
            return name
        raise InputError(
            f"the bag has no {role} on {wanted}, only on: {', '.join(names) or 'none'}"
        )
    if role == CAMERA_INFO:  # Another camera's calibration would teach wrong labels.
        beside = (f"{camera.rpartition('/')[0]}/{role}", f"{camera}/{role}")
        return next((name for name in beside if name in names), None)
    names = [name for name in names if f"/{topic_names.OUTPUTS}/" not in name]
    usual = [name for name in names if name.rpartition("/")[2] == role.strip("/")]
    if usual or role in (TF, TF_STATIC):
        # Of several robots, the camera's own; of nested names, the shortest.
        return max(usual, key=lambda name: (_shared(name, camera), -len(name)), default=None)
    if len(names) > 1:
        log.warning("choose one of %s with --%s; none of them is used", ", ".join(names), role)
    return names[0] if len(names) == 1 else None


def _shared(name: str, other: str) -> int:
    return len(commonpath([name, other]))
