"""Counts and times the frames that a segmenter answers."""

from __future__ import annotations

import statistics
import time
from collections import deque
from typing import Any

_WINDOW = 3.0  # Seconds over which rate, latency and loss are taken.
# Fewer lost frames than this, or a smaller share, is a hiccup and no cause for a warning.
_LEAST_LOST, _LEAST_LOST_SHARE = 3, 0.1


class Meter:
    def __init__(self) -> None:
        self.frames = self.dropped = self.refused = 0
        self.last_arrival = time.monotonic()
        self.drive_time = 0.0
        self._stamp: float | None = None
        self._sequence: int | None = None
        self._answers: deque[tuple[float, float]] = deque(maxlen=1000)
        self._totals = deque([(self.last_arrival, 0, 0)])  # Time, frames lost, frames taken.

    def arrived(self, stamp: float, sequence: int | None) -> None:
        """Note a frame, with its number in its publisher's sequence if that is known.

        `drive_time` follows the stamps, so that a bag gives the same keyframes at any speed, and
        the clock on the wall where they stand still or jump back.
        """
        now = time.monotonic()
        step = 0.0 if self._stamp is None else stamp - self._stamp
        self.drive_time += step if step > 0 else now - self.last_arrival
        if sequence is not None and self._sequence is not None:
            self.dropped += max(sequence - self._sequence - 1, 0)
        self.last_arrival, self._stamp, self._sequence = now, stamp, sequence

    def answered(self) -> None:
        now = time.monotonic()
        self.frames += 1
        self._answers.append((now, now - self.last_arrival))

    def recent_loss(self, lost: int) -> float:
        """The share of frames lost on the way lately, if it matters. `lost` is the total so far."""
        now, taken = time.monotonic(), self.frames + self.refused
        self._totals.append((now, lost, taken))
        while now - self._totals[1][0] > _WINDOW:
            self._totals.popleft()
        lost, taken = lost - self._totals[0][1], taken - self._totals[0][2]
        share = lost / max(lost + taken, 1)
        return share if lost >= _LEAST_LOST and share >= _LEAST_LOST_SHARE else 0.0

    def values(self) -> dict[str, Any]:
        now = time.monotonic()
        recent = [answer for answer in self._answers if now - answer[0] < _WINDOW]
        span = recent[-1][0] - recent[0][0] if recent else 0.0
        latencies = [1e3 * latency for _, latency in recent] or [0.0]
        return {
            "frame_rate_hz": (len(recent) - 1) / span if span else 0.0,
            "latency_ms": statistics.median(latencies),
            "latency_max_ms": max(latencies),
            "frames": self.frames,
            "frames_dropped": self.dropped,
            "frames_refused": self.refused,
        }
