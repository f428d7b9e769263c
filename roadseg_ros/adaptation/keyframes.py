"""Which frames are worth learning from."""

from __future__ import annotations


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
