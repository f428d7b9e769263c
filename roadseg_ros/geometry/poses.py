"""Where each frame was over the last seconds, from TF and odometry. It needs no ROS.

Messages are read by their fields, so those of rclpy and of rosbags both serve.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.link import SECOND, Link, NoPoseError
from roadseg_ros.geometry.tf_bytes import unpack_transforms

MAX_FRAMES = 512
_VEHICLE_FRAMES = {"", "base_link", "base_footprint"}
_IDENTITY = np.eye(4)
_Route = list[tuple[Link, bool]]  # Each link, and whether it is walked from parent to child.


def stamp_ns(header: Any) -> int:
    """The time of a message's header."""
    return int(header.stamp.sec) * SECOND + int(header.stamp.nanosec)


class Poses:
    """A tree of frames over time, which any thread may feed and ask.

    Odometry joins two frames only if TF does not, because TF often carries a better estimate.
    """

    def __init__(self) -> None:
        self._links: dict[str, Link] = {}  # By child, the least recently heard of first.
        self._odometry: Link | None = None
        self._lock = threading.Lock()

    def add_tf(self, message: Any, static: bool = False) -> None:
        """Take a `tf2_msgs/TFMessage` of /tf, or with `static` one of /tf_static."""
        for each in message.transforms:
            pose = _numbers(each.transform.translation, each.transform.rotation)
            stamp = None if static else stamp_ns(each.header)
            self.add(each.header.frame_id, each.child_frame_id, stamp, pose)

    def add_serialized_tf(self, data: bytes) -> None:
        """Take a message of /tf in CDR, which is far quicker. Raises InputError if damaged."""
        for transform in unpack_transforms(data):
            self.add(*transform)

    def add_odometry(self, message: Any) -> None:
        """Take a `nav_msgs/Odometry`."""
        pose = _checked(_numbers(message.pose.pose.position, message.pose.pose.orientation))
        parent, child = _name(message.header.frame_id), _name(message.child_frame_id)
        if pose is None:
            return
        with self._lock:
            link = self._odometry
            if link is None or (link.parent, link.child) != (parent, child):
                link = self._odometry = Link(parent, child, static=False)
            link.add(stamp_ns(message.header), pose)

    def add(self, parent: str, child: str, stamp_ns: int | None, pose: Sequence[float]) -> None:
        """Take the x, y, z, qx, qy, qz, qw of `child` in `parent`; without a stamp, for all time.

        Like tf2, this ignores a pose that is not finite or has no unit quaternion.
        """
        parent, child, static = _name(parent), _name(child), stamp_ns is None
        checked = _checked(pose)
        if checked is None or parent == child:
            return
        with self._lock:
            link = self._links.pop(child, None)
            if link is None or link.parent != parent or link.static != static:
                link = Link(parent, child, static)
            link.add(stamp_ns or 0, checked)
            self._links[child] = link
            if len(self._links) > MAX_FRAMES:  # Static links are never sent again, so they go last.
                del self._links[min(self._links.values(), key=lambda each: each.static).child]

    def lookup(self, target: str, source: str, stamp_ns: int, ahead_s: float = 0.0) -> np.ndarray:
        """The pose of `source` in `target`, carried on for up to `ahead_s` past the newest.

        Raises NoPoseError, or its subclass LatePoseError if the time has not come yet.
        """
        ahead_ns = round(ahead_s * SECOND)
        with self._lock:
            route = self._route(_name(target), _name(source))
            steps = [(link.at(stamp_ns, ahead_ns), down) for link, down in route]
        pose = _IDENTITY.copy()
        for step, down in steps:
            pose = pose.dot(step if down else rigid.invert(step))
        return pose

    def check_smooth(self, target: str, source: str, start_ns: int, end_ns: int) -> None:
        """Raise NoPoseError if the pose jumps or is missing between two times, or time goes back.

        What was placed in `target` before such a break is no longer where it seems to be.
        """
        if end_ns < start_ns:
            raise NoPoseError("time went back")
        with self._lock:
            for link, _ in self._route(_name(target), _name(source)):
                link.check_smooth(start_ns, end_ns)

    def _route(self, target: str, source: str) -> _Route:
        if (route := self._through_tf(target, source)) is not None:
            return route
        hint = ""
        if odometry := self._odometry:
            before = self._through_tf(target, odometry.parent)
            after = self._through_tf(odometry.child, source)
            if after is None and {odometry.child, source} <= _VEHICLE_FRAMES:
                after = []  # Without TF, the usual names of the vehicle all mean the same.
            if before is not None and after is not None:
                return [*before, (odometry, True), *after]
            hint = f"; the odometry is of {odometry.child!r} in {odometry.parent!r}"
        frames = sorted({*self._links, *(link.parent for link in self._links.values())})
        known = f"TF has {', '.join(frames[:12])}" if frames else "there is no TF"
        raise NoPoseError(f"no transform from {target!r} to {source!r} ({known}{hint})")

    def _through_tf(self, target: str, source: str) -> _Route | None:
        up, down = self._ancestry(target), self._ancestry(source)
        shared = next((frame for frame in up if frame in down), None)
        if shared is None:
            return None
        return [(self._links[frame], False) for frame in up[: up.index(shared)]] + [
            (self._links[frame], True) for frame in reversed(down[: down.index(shared)])
        ]

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames


def _name(frame: str) -> str:
    return frame.lstrip("/")  # ROS 1 often wrote a slash, which means nothing.


def _numbers(position: Any, turn: Any) -> tuple[float, ...]:
    return position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w


def _checked(pose: Sequence[float]) -> tuple[float, ...] | None:
    x, y, z, qx, qy, qz, qw = map(float, pose)
    length = math.hypot(qx, qy, qz, qw)
    if not (math.isfinite(x + y + z) and abs(length - 1) < 0.05):
        return None
    return x, y, z, qx / length, qy / length, qz / length, qw / length
