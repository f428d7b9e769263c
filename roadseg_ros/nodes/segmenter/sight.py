"""Whether the camera sees, and why not."""

from __future__ import annotations

import time

import numpy as np

from roadseg_ros.health.frozen import FreezeDetector

WAITING, OK, STALE, UNDECODABLE = "waiting", "ok", "stale", "undecodable"
FROZEN, UNUSABLE, TURNED = "frozen", "unusable", "turned"


class Sight:
    """In any `state` but OK the vehicle is blind. `patience` is in seconds."""

    def __init__(self) -> None:
        self.state, self.why_frozen = WAITING, ""
        self.freeze = FreezeDetector()
        self._decoded_at = self._arrived_at = time.monotonic()
        self._any_arrived = False

    def arrived(self) -> None:
        self._arrived_at, self._any_arrived = time.monotonic(), True

    def decoded(self, frame: np.ndarray, stamp_ns: int, seconds: float) -> None:
        self._decoded_at = self._arrived_at
        self.freeze.see(frame, stamp_ns, seconds)

    def judge(self, unusable: bool, frozen: str | None, turned: bool) -> None:
        """Settle the state from what is known of the frame that was decoded last."""
        self.why_frozen = frozen or ""
        self.state = UNUSABLE if unusable else FROZEN if frozen else TURNED if turned else OK

    def is_silent(self, patience: float) -> bool:
        return time.monotonic() - self._arrived_at > patience

    def watch(self, patience: float) -> None:
        """Call this often: it notices the frames that do not come."""
        if self._any_arrived and time.monotonic() - self._decoded_at > patience:
            self.state = STALE if self.is_silent(patience) else UNDECODABLE
