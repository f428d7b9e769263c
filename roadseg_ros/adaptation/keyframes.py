"""Which frames are worth learning from."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from roadseg_ros.frame.picture import Picture

_NEW_TONE, _NEW_SHARE = 6.0, 0.06  # A new picture differs by this much in this share of its cells.


class KeyframeClock:
    """Lets frames through at a rate, on a clock that may jump back."""

    def __init__(self, rate_hz: float) -> None:
        self._period = 1 / rate_hz
        self._last: float | None = None

    def due(self, seconds: float) -> bool:
        """Whether the frame at this time is a keyframe."""
        # A camera that runs at the very rate must not lose every other frame to jitter.
        if self._last is not None and 0 <= seconds - self._last < 0.95 * self._period:
            return False
        self._last = seconds
        return True


class NoveltyGate:
    """Turns away pictures that repeat a recent one, as they do while the vehicle stands."""

    def __init__(self) -> None:
        # Several, because wipers and indicators make a standing view alternate.
        self._recent: deque[np.ndarray] = deque(maxlen=10)

    def admit(self, picture: Picture) -> bool:
        """Whether enough of the picture is new. The tone curve hides changes of exposure."""
        tones = cv2.blur(picture.colors[0], (3, 3))
        if any((np.abs(tones - old) > _NEW_TONE).mean() < _NEW_SHARE for old in self._recent):
            return False
        self._recent.append(tones)
        return True
