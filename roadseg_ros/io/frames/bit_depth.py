"""16-bit samples to 8 bits, when nothing says which of the 65,536 counts the sensor uses."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

# The ranges of 10-, 12-, 14- and 16-bit sensors, and the peaks at which each is taken to apply.
# Between two such stretches the range rises steadily, so a peak near 1,023 causes no jump.
_PEAKS = (1023, 1792, 4095, 7168, 16383, 28672)
_RANGES = (1024, 4096, 4096, 16384, 16384, 65536)
# The width of a grey camera's band of counts over its top: below the first the band is stretched
# in full, above the second not at all. Thermal cameras have such bands; daylight scenes do not.
_NARROW = (0.2, 0.4)
# Stretched, a lens cap's noise and shading would pass for a scene. These two keep it flat.
_MOST_NOISE = 4  # Grey levels between neighbours.
_DETAILED = (0.08, 0.16)  # The `_detail` at which stretching starts, and at which it is full.
_PROBE_ROWS = 120
_FORGETTING = 0.005  # A frame.
_BLINK_FRAMES = 60  # Two seconds of a usual camera, which is longer than an indicator stays off.


class _Peak:
    """The highest recent value. One that came only once, as in a garbled frame, is not kept."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=_BLINK_FRAMES)
        self._held = -np.inf

    def update(self, value: float) -> float:
        if self._held > value:
            self._held -= _FORGETTING * (self._held - value)
        elif self._recent:
            self._held = max(self._held, min(value, max(self._recent)))
        self._recent.append(value)
        return max(self._held, value)


class BitScaler:
    """Scales one camera's frames. Recent ones count, so a blinking light causes no flicker."""

    def __init__(self) -> None:
        self._peak, self._band_top, self._negated_band_bottom = _Peak(), _Peak(), _Peak()
        self.remembers = False  # Whether earlier frames have any say in the next.

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """`samples` (uint8 or uint16, native byte order) as uint8."""
        if samples.dtype == np.uint8:
            return samples
        self.remembers = True
        stride = max(len(samples) // _PROBE_ROWS, 2)
        probe = _without_defects(samples[::stride, ::stride])
        gain = 256 / float(np.interp(self._peak.update(float(probe.max())), _PEAKS, _RANGES))
        offset = (gain - 1) / 2  # It turns OpenCV's rounding into a right shift.
        if samples.ndim == 2:
            gain, offset = self._stretch_band(gain, offset, probe, samples[:: 4 * stride])
        return cv2.addWeighted(samples, gain, samples, 0, offset, dtype=cv2.CV_8U)

    def _stretch_band(
        self, gain: float, offset: float, probe: np.ndarray, rows: np.ndarray
    ) -> tuple[float, float]:
        """The gain and offset, raised if a scene lies in a narrow band of counts."""
        # A small hot thing, such as the sun or an exhaust pipe, is no part of the band.
        low, high = np.percentile(probe[::2, ::2], (1, 99)).tolist()
        bottom, top = -self._negated_band_bottom.update(-low), self._band_top.update(high)
        weight = float(np.interp((top - bottom) / max(top, 1), _NARROW, (1, 0)))
        if not weight:
            return gain, offset
        weight *= float(np.interp(_detail(probe, low, high), _DETAILED, (0, 1)))
        stretch = min(255 / max(top - bottom, 255), _MOST_NOISE / _noise(rows))
        extra, middle = weight * max(stretch - gain, 0), (bottom + top) / 2
        # The more the band is magnified, the nearer to mid-grey it moves.
        centring = weight * min(extra / gain, 1) * (127.5 - gain * middle)
        return gain + extra, offset + centring - extra * middle


def _without_defects(samples: np.ndarray) -> np.ndarray:
    """A median drops hot and dead pixels and lines. The rim may hold a camera's metadata."""
    if min(samples.shape[:2]) < 3:
        return samples
    return cv2.medianBlur(np.ascontiguousarray(samples), 3)[1:-1, 1:-1]


def _noise(rows: np.ndarray) -> float:
    """The usual step in counts from a pixel to its neighbour, and at least 1."""
    steps = np.abs(np.diff(rows.astype(np.int32)))
    return max(float(np.median(steps)), 1) if steps.size else 1


def _detail(probe: np.ndarray, low: float, high: float) -> float:
    """The strength of the edges in a thumbnail, over the band's width. Smooth shading has none."""
    small = cv2.resize(
        probe.astype(np.float32).clip(low, high), (32, 24), None, 0, 0, cv2.INTER_AREA
    )
    edges = np.abs(cv2.Laplacian(small, cv2.CV_32F)[1:-1, 1:-1])
    return float(np.percentile(edges, 95)) / max(high - low, 1)
