"""Times for a video's frames, from a clock that may stall, jump or be absent."""

from __future__ import annotations

_LONGEST_HOLE_NS = 60 * 10**9  # A longer step is a clock being set, or a pause in recording.


class Timeline:
    """Times that start at 0 and always rise, and are otherwise as given."""

    def __init__(self, rate: float) -> None:
        self._period_ns = round(1e9 / rate)
        self._offset_ns: int | None = None
        self._last_ns = -self._period_ns

    def place(self, time_ns: int | None) -> int:
        """The place of the next frame. One whose time is of no use follows at the usual rate."""
        place = self._last_ns + self._period_ns
        if time_ns is not None:
            if self._offset_ns is None or abs(time_ns + self._offset_ns - place) > _LONGEST_HOLE_NS:
                self._offset_ns = place - time_ns
            if time_ns + self._offset_ns > self._last_ns:
                place = time_ns + self._offset_ns
        self._last_ns = place
        return place
