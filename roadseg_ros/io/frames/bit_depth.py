"""16-bit samples to 8 bits, when nothing says how many of the 16 the sensor fills."""

from __future__ import annotations

import cv2
import numpy as np

# The ranges of 10-, 12-, 14- and 16-bit sensors, and the peaks at which each is taken to apply.
# Between two such stretches the range rises steadily, so a peak near 1,023 causes no jump.
_PEAKS = (1023, 1792, 4095, 7168, 16383, 28672)
_RANGES = (1024, 4096, 4096, 16384, 16384, 65536)
_MEMORY = 0.995  # a frame; the odd garbled frame is forgotten within seconds


class BitScaler:
    """Scales one camera's frames. Recent peaks count, so a blinking light causes no flicker."""

    def __init__(self) -> None:
        self._peak = 0.0

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """`samples` (uint8 or uint16, native byte order) as uint8."""
        if samples.dtype == np.uint8:
            return samples
        self._peak = max(float(samples.max()), self._peak * _MEMORY)
        gain = 256 / float(np.interp(self._peak, _PEAKS, _RANGES))
        # The offset turns OpenCV's rounding into a right shift.
        return cv2.convertScaleAbs(samples, alpha=gain, beta=(gain - 1) / 2)
