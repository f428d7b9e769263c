"""Joins keyframes with the poses and the point clouds of their time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roadseg_ros import topic_names
from roadseg_ros.adaptation.vehicle.future import FuturePaths
from roadseg_ros.adaptation.vehicle.located import Calibration, LocatedKeyframe
from roadseg_ros.errors import InputError
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.geometry import poses as tf
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.cloud import decode_points
from roadseg_ros.geometry.link import KEPT, SECOND, LatePoseError, NoPoseError
from roadseg_ros.geometry.mount import find_mount
from roadseg_ros.geometry.projection import Projection

DRIVEN_PATH, RANGE = "driven_path", "range"
_PATIENCE, _MAX_LATE = SECOND, 32  # How long, and how many, keyframes wait for late messages.
_CLOUDS = 8
_CLOUD_OFFSET = SECOND * 6 // 100  # A little over half the period of a lidar at 10 Hz.
_POSE_PERIOD = SECOND // 10


@dataclass(frozen=True)
class _Cloud:
    stamp_ns: int
    frame: str
    points: Callable[[], np.ndarray]  # Few clouds are ever decoded.


@dataclass
class _Arrival:
    keyframe: Keyframe
    stamp_ns: int
    calibration: Calibration
    cloud: _Cloud | None = None

    def consider(self, cloud: _Cloud) -> None:
        best = abs(self.cloud.stamp_ns - self.stamp_ns) if self.cloud else _CLOUD_OFFSET
        if abs(cloud.stamp_ns - self.stamp_ns) <= best:
            self.cloud = cloud


class Sensors:
    """Feed `poses` and the clouds, and pass each keyframe through `locate`, all on one thread.

    `missing` says for each source of labels what it lacked last, if anything.
    """

    def __init__(self, poses: tf.Poses | None = None) -> None:
        self.poses = poses or tf.Poses()
        self.missing = dict.fromkeys((DRIVEN_PATH, RANGE), "no keyframe has come")
        self._clouds: deque[_Cloud] = deque(maxlen=_CLOUDS)
        self._late: deque[_Arrival] = deque()
        self._future = FuturePaths()
        self._last: _Arrival | None = None  # The newest keyframe that had a pose.

    @property
    def waiting(self) -> int:
        """How many keyframes are held back."""
        return len(self._late) + len(self._future)

    @property
    def takers(self) -> dict[str, Callable[[Any], None]]:
        """What takes the messages of each input."""
        return {
            topic_names.TF: self.poses.add_tf,
            topic_names.TF_STATIC: partial(self.poses.add_tf, static=True),
            topic_names.ODOM: self.poses.add_odometry,
            topic_names.POINTS: self.add_cloud,
        }

    def add_cloud(self, message: Any) -> None:
        """Take a `sensor_msgs/PointCloud2`."""
        stamp, frame = tf.stamp_ns(message.header), message.header.frame_id
        self._add(_Cloud(stamp, frame, partial(decode_points, message)))

    def add_points(self, points: np.ndarray, frame: str, stamp_ns: int) -> None:
        """Take (n, 3) metres in a frame that `poses` knows, or in the vehicle's."""
        points = np.array(points, np.float32)
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"points must have the shape (n, 3), not {points.shape}")
        self._add(_Cloud(stamp_ns, frame, lambda: points[np.isfinite(points).all(axis=1)]))

    def _add(self, cloud: _Cloud) -> None:
        self._clouds.append(cloud)
        for arrival in self._late:
            arrival.consider(cloud)

    def locate(self, keyframe: Keyframe, calibration: Calibration | str) -> list[Keyframe]:
        """Take a keyframe, with its calibration or why there is none. Returns those now ready."""
        if isinstance(calibration, str) or keyframe.stamp_ns is None:
            ready = [*self.flush(), keyframe]
            why = calibration if isinstance(calibration, str) else "the frames have no stamps"
            self.missing = dict.fromkeys(self.missing, why)
            return ready
        self._late.append(newest := _Arrival(keyframe, keyframe.stamp_ns, calibration))
        for cloud in self._clouds:
            newest.consider(cloud)
        ready = []
        while self._late:
            age = newest.stamp_ns - self._late[0].stamp_ns
            patient = 0 <= age < _PATIENCE and len(self._late) < _MAX_LATE
            if patient and self._expects_more(self._late[0]):
                break
            ready += self._settle(self._late.popleft())
        return ready

    def flush(self) -> list[Keyframe]:
        """All keyframes that are held back, with what is known of them by now."""
        ready = []
        while self._late:
            ready += self._settle(self._late.popleft())
        self._last = None
        return [*ready, *self._future.end("")]

    def _expects_more(self, arrival: _Arrival) -> bool:
        if self._clouds and 0 < arrival.stamp_ns - self._clouds[-1].stamp_ns < _PATIENCE:
            return True
        mount = arrival.calibration.mount
        for ask in (
            partial(self._mount, arrival),
            partial(self.poses.lookup, mount.odom_frame, mount.grid_frame, arrival.stamp_ns),
        ):
            try:
                ask()
            except NoPoseError as error:
                if isinstance(error, LatePoseError):
                    return True
        return False

    def _settle(self, arrival: _Arrival) -> list[Keyframe]:
        last, self._last = self._last, None
        try:
            projection = Projection(arrival.calibration.framing, self._mount(arrival))
        except NoPoseError as error:
            self.missing = dict.fromkeys(self.missing, str(error))
            return [*self._future.end(""), arrival.keyframe]
        try:
            points, self.missing[RANGE] = self._points(arrival), ""
        except InputError as error:
            points, self.missing[RANGE] = None, str(error)
        keyframe = LocatedKeyframe(**vars(arrival.keyframe), projection=projection, points=points)
        ready: list[Keyframe] = []
        try:
            poses = [self._pose(arrival, arrival.stamp_ns)]
        except NoPoseError as error:
            self.missing[DRIVEN_PATH] = str(error)
            return [*self._future.end(""), keyframe]
        try:
            poses[:0] = self._poses_between(last, arrival) if last else []
        except NoPoseError as error:
            ready += self._future.end(str(error))
        ready += self._future.add(keyframe, arrival.stamp_ns, poses)
        if any(getattr(each, "path", None) is not None for each in ready):
            self._future.trouble = ""
        self._last, self.missing[DRIVEN_PATH] = arrival, self._future.trouble
        return ready

    def _mount(self, arrival: _Arrival) -> np.ndarray:
        known = arrival.calibration
        rotation, camera = known.framing.rotation, known.camera_frame
        return find_mount(known.mount, rotation, self.poses, camera, arrival.stamp_ns)

    def _pose(self, arrival: _Arrival, stamp_ns: int) -> np.ndarray:
        mount = arrival.calibration.mount
        return self.poses.lookup(mount.odom_frame, mount.grid_frame, stamp_ns)

    def _poses_between(self, last: _Arrival, arrival: _Arrival) -> list[np.ndarray]:
        start, end, mount = last.stamp_ns, arrival.stamp_ns, arrival.calibration.mount
        if mount != last.calibration.mount:
            raise NoPoseError("the mount was changed")
        if not 0 < end - start < KEPT:
            raise NoPoseError("the stamps of the frames stand still or jump")
        self.poses.check_smooth(mount.odom_frame, mount.grid_frame, start, end)
        steps = math.ceil((end - start) / _POSE_PERIOD)
        return [self._pose(arrival, start + (end - start) * i // steps) for i in range(1, steps)]

    def _points(self, arrival: _Arrival) -> np.ndarray:
        cloud, vehicle = arrival.cloud, arrival.calibration.mount.grid_frame
        if not self._clouds:
            raise InputError("there is no point cloud")
        if cloud is None:
            offset = (self._clouds[-1].stamp_ns - arrival.stamp_ns) / SECOND
            raise InputError(
                f"no point cloud has a frame's time; the newest is {offset:+.2f} s off"
            )
        sensor = self.poses.lookup(vehicle, cloud.frame, cloud.stamp_ns, _CLOUD_OFFSET / SECOND)
        try:
            then = self._pose(arrival, cloud.stamp_ns)
            moved = rigid.invert(self._pose(arrival, arrival.stamp_ns)) @ then
        except NoPoseError:  # Without odometry, the two stamps are close enough.
            moved = np.eye(4)
        return rigid.apply(moved @ sensor, cloud.points()).astype(np.float32)
