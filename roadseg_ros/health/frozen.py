"""Tells a camera that repeats one frame from a simulated one that stands still."""

from __future__ import annotations

import math

import numpy as np

from roadseg_ros.geometry import rigid

_SAMPLED = 48  # Rows that are compared. Sensor noise changes every one.
_DOUBLING = 0.5  # Seconds for which a driver may repeat a frame to keep up its rate.
_MOVED_METRES, _MOVED_RADIANS = 0.1, math.radians(3)


class FreezeDetector:
    def __init__(self) -> None:
        self._rows = b""
        self._since = self._seconds = 0.0
        self._pose: np.ndarray | None = None  # Where the frame was first seen.
        self._stamp_ns: int | None = None
        self.repeats = self.moved = self._same_stamp = False

    def see(self, frame: np.ndarray, stamp_ns: int, seconds: float) -> None:
        """Note a frame. `seconds` go on even if the stamps do not."""
        self._same_stamp, self._stamp_ns = stamp_ns == self._stamp_ns, stamp_ns
        rows = frame[:: max(len(frame) // _SAMPLED, 1)].tobytes()
        self.repeats, self._rows, self._seconds = rows == self._rows, rows, seconds
        if not self.repeats:
            self._since, self._pose, self.moved = seconds, None, False

    def judge(self, pose: np.ndarray | None, simulated: bool, patience: float) -> str | None:
        """Why the last frame counts as frozen, if it does. `pose` is the vehicle's, if known."""
        if pose is not None:
            self._pose = pose if self._pose is None else self._pose
            if self.repeats:
                step = rigid.invert(self._pose) @ pose
                self.moved |= math.hypot(*step[:2, 3]) > _MOVED_METRES
                self.moved |= abs(rigid.angles(step)[2]) > _MOVED_RADIANS
        age = self._seconds - self._since
        if self.moved and age >= min(_DOUBLING, patience):
            return "the camera is frozen: it repeats one frame while the vehicle moves"
        if self._same_stamp and age >= patience:  # Its pose stands still too, and proves nothing.
            return "the camera is frozen: it repeats one frame and its stamp"
        if pose is None and not simulated and age >= patience:
            return (
                "the camera is frozen: it repeats one frame "
                "(a simulator must publish odometry, or set use_sim_time)"
            )
        return None
