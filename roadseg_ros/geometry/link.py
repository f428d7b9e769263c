"""The recent poses of one frame in its parent."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.geometry import rigid

SECOND = 1_000_000_000
KEPT = 10 * SECOND  # As tf2 does.
_CLOSEST = SECOND // 100  # Denser poses are thinned, which bounds the memory.
_LONGEST_GAP = SECOND
_LATEST = 2 * SECOND  # A pose that is older than the newest by more means that time went back.
_TOP_SPEED, _TOP_ACCELERATION, _TOP_TURN_RATE = 70.0, 10.0, 4.0  # In metres, radians and seconds.
_NOISE_METRES, _NOISE_RADIANS = 0.2, 0.15
_STAMP_ERROR = 0.5  # As a share of the time between two poses.


class NoPoseError(InputError):
    """A transform is not known. The message says why."""


class LatePoseError(NoPoseError):
    """A transform is not known yet: asking again later may succeed."""


class Link:
    """Poses are x, y, z and a unit quaternion's x, y, z, w. A static link has one, for all time."""

    def __init__(self, parent: str, child: str, static: bool) -> None:
        self.parent, self.child, self.static = parent, child, static
        self.stamps: list[int] = []
        self._poses: list[Sequence[float]] = []
        self._fixed: np.ndarray | None = None  # A static pose, once it was asked for.

    def __str__(self) -> str:
        return f"the transform from {self.parent} to {self.child}"

    def add(self, stamp_ns: int, pose: Sequence[float]) -> None:
        stamps, poses = self.stamps, self._poses
        if stamps and (self.static or stamp_ns < stamps[-1] - _LATEST):
            del stamps[:], poses[:]
            self._fixed = None
        # Nearly always the newest, and a search would wander through memory that is not cached.
        i = len(stamps) if stamps and stamp_ns > stamps[-1] else bisect_right(stamps, stamp_ns)
        if (i > 0 and stamps[i - 1] == stamp_ns) or (i > 1 and stamp_ns - stamps[i - 2] < _CLOSEST):
            stamps[i - 1], poses[i - 1] = stamp_ns, pose
        else:
            stamps.insert(i, stamp_ns)
            poses.insert(i, pose)
        while stamps[0] < stamps[-1] - KEPT:
            del stamps[0], poses[0]

    def at(self, stamp_ns: int, ahead_ns: int = 0) -> np.ndarray:
        """The pose at a time, which may be up to `ahead_ns` after the newest. Do not change it."""
        if self.static:
            if self._fixed is None:
                self._fixed = self._between(0, 0, 0.0)
            return self._fixed
        stamps = self.stamps
        i = bisect_left(stamps, stamp_ns)
        if stamps[i : i + 1] == [stamp_ns]:
            return self._between(i, i, 0.0)
        if i == 0:
            raise NoPoseError(f"{self} begins {(stamps[0] - stamp_ns) / SECOND:.2f} s too late")
        if i == len(stamps):
            i -= 1
            if stamp_ns - stamps[i] > ahead_ns:
                raise LatePoseError(f"{self} is {(stamp_ns - stamps[i]) / SECOND:.2f} s old")
            if i == 0 or self._fault(i):
                return self._between(i, i, 0.0)
        elif fault := self._fault(i):
            raise NoPoseError(fault)
        return self._between(i - 1, i, (stamp_ns - stamps[i - 1]) / (stamps[i] - stamps[i - 1]))

    def check_smooth(self, start_ns: int, end_ns: int) -> None:
        """Raise NoPoseError if there is a jump or a gap between two times."""
        first, last = bisect_right(self.stamps, start_ns), bisect_left(self.stamps, end_ns)
        for i in range(max(first, 1), min(last + 1, len(self.stamps))):
            if fault := self._fault(i):
                raise NoPoseError(fault)

    def _between(self, i: int, j: int, share: float) -> np.ndarray:
        a, b = self._poses[i], self._poses[j]
        if _alignment(a, b) < 0:  # A quaternion and its negative are the same turn.
            b = (*b[:3], *(-part for part in b[3:]))
        pose = [start + share * (end - start) for start, end in zip(a, b)]
        return rigid.from_quaternion(pose[:3], pose[3:])

    def _step(self, i: int) -> tuple[Sequence[float], float]:
        """The metres and the seconds from the pose before `i` to that pose."""
        a, b = self._poses[i - 1], self._poses[i]
        metres = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        return metres, (self.stamps[i] - self.stamps[i - 1]) / SECOND

    def _fault(self, i: int) -> str | None:
        """Why nothing is known of the time just before pose `i`, if that is so."""
        a, b = self._poses[i - 1], self._poses[i]
        if a == b:
            return None
        step, seconds = self._step(i)
        if seconds > _LONGEST_GAP / SECOND:
            return f"{self} is missing for {seconds:.1f} s"
        turn = 2 * math.acos(min(abs(_alignment(a, b)), 1.0))
        # A jump agrees with none of the steps around it. A real change of speed agrees with one.
        others = [j for j in (i - 1, i - 2, i + 1) if 0 < j < len(self.stamps)]
        if (
            turn > _NOISE_RADIANS + _TOP_TURN_RATE * seconds
            or math.hypot(*step) > _NOISE_METRES + _TOP_SPEED * seconds
            or (len(others) > 1 and not any(_agree(step, seconds, *self._step(j)) for j in others))
        ):
            return f"{self} jumps by {math.hypot(*step):.1f} m and {math.degrees(turn):.0f} degrees"
        return None


def _alignment(a: Sequence[float], b: Sequence[float]) -> float:
    """The dot product of two poses' quaternions."""
    return a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6]


def _agree(
    step: Sequence[float], seconds: float, other: Sequence[float], other_seconds: float
) -> bool:
    expected = [metres * seconds / other_seconds for metres in other]
    slack = _NOISE_METRES + _STAMP_ERROR * math.hypot(*expected) + _TOP_ACCELERATION * seconds**2
    return math.dist(step, expected) <= slack
