"""Holds each keyframe until it is known where the vehicle went next."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.keyframes import NoveltyGate
from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe, OtherView
from roadseg_ros.frame.picture import Picture
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.link import SECOND
from roadseg_ros.geometry.projection import Projection

MAX_WAITING = 64
# Distances are in camera heights.
_REACH = 11.0  # Further ground lies so near the horizon that a degree of pitch misplaces it.
_STEP = 0.1  # Between two points of the path; less is the odometry's noise.
_SLIP = 1.0  # A camera that has moved this far sees something new.
_VIEW_SPACING, _EARLIER_VIEWS = 0.7, 4
_STANDING = 2 * SECOND
_SHARPEST_BEND = math.cos(math.radians(60))


@dataclass(frozen=True, eq=False)
class _Visit:
    keyframe: LocatedKeyframe
    pose: np.ndarray
    travelled: float


class FuturePaths:
    """Keyframes leave in the order of arrival. `trouble` is why the path last ended early."""

    def __init__(self) -> None:
        self.trouble = ""
        self._waiting: deque[_Visit] = deque()
        self._earlier: deque[_Visit] = deque(maxlen=_EARLIER_VIEWS)
        self._trail: list[tuple[float, np.ndarray]] = []  # Metres travelled, and the place.
        self._moved_ns, self._last_new_view = 0, 0.0
        self._novelty = NoveltyGate()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(
        self, keyframe: LocatedKeyframe, stamp_ns: int, poses: list[np.ndarray]
    ) -> list[LocatedKeyframe]:
        """Take a keyframe and the vehicle's poses since the last, and return those that are due."""
        height, due = keyframe.camera_height, []
        for pose in poses:
            due += self._extend(pose[:3, 3], _STEP * height, stamp_ns)
        travelled = self._trail[-1][0]
        self._waiting.append(_Visit(keyframe, poses[-1], travelled))
        if self._novelty.admit(Picture(keyframe.bgr)):
            self._last_new_view = travelled
        elif travelled - self._last_new_view > _SLIP * height:
            self._trail = [each for each in self._trail if each[0] <= self._last_new_view]
            return due + self.end("the odometry moves and the picture does not, as in wheel slip")
        # While the vehicle stands, others come and go where it will drive.
        if stamp_ns - self._moved_ns > _STANDING:
            return due + self.end("the vehicle stands, or turns on the spot")
        while self._waiting and (
            travelled - self._waiting[0].travelled >= _REACH * height
            or len(self._waiting) > MAX_WAITING
        ):
            due.append(self._release())
        oldest = self._waiting[0].travelled
        self._trail = [each for each in self._trail if each[0] >= oldest - _REACH * height]
        return due

    def end(self, why: str) -> list[LocatedKeyframe]:
        """Break off the path, and return all keyframes with what there is of it."""
        due = [self._release() for _ in range(len(self._waiting))]
        self._earlier.clear()
        self._novelty = NoveltyGate()
        self._trail, self._last_new_view, self.trouble = [], 0.0, why
        return due

    def _extend(self, place: np.ndarray, least: float, stamp_ns: int) -> list[LocatedKeyframe]:
        due = []
        if self._trail:
            travelled, last = self._trail[-1]
            length = float(np.linalg.norm(place - last))
            if length < least:
                return []
            before = last - self._trail[-2][1] if len(self._trail) > 1 else place - last
            if (place - last) @ before >= _SHARPEST_BEND * length * np.linalg.norm(before):
                self._trail.append((travelled + length, place))
            else:
                due = self.end("the vehicle reverses, or its pose jumps")
        self._trail, self._moved_ns = self._trail or [(0.0, place)], stamp_ns
        return due

    def _release(self) -> LocatedKeyframe:
        visit = self._waiting.popleft()
        height, to_vehicle = visit.keyframe.camera_height, rigid.invert(visit.pose)
        spacing = _VIEW_SPACING * height
        others = list(self._earlier)
        if not others or visit.travelled - others[-1].travelled >= spacing:
            self._earlier.append(visit)
        last = visit
        for later in self._waiting:
            if later.travelled - last.travelled >= spacing:
                others.append(last := later)
        # The end of the trail may yet turn out to be slip.
        end = min(self._trail[-1][0] - _SLIP * height, visit.travelled + _REACH * height)
        distances, places = zip(*self._trail)
        along = np.arange(visit.travelled, end, _STEP * height)
        if len(along) < 2:
            return visit.keyframe
        path = np.array([np.interp(along, distances, axis) for axis in np.transpose(places)]).T
        views = tuple(_view(other, to_vehicle) for other in others)
        return replace(visit.keyframe, path=rigid.apply(to_vehicle, path), other_views=views)


def _view(other: _Visit, to_vehicle: np.ndarray) -> OtherView:
    keyframe, own = other.keyframe, other.keyframe.projection
    projection = Projection(own.framing, to_vehicle @ other.pose @ own.mount)
    return OtherView(keyframe.bgr, keyframe.valid, projection)
