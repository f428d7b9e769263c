"""Labels as pictures. Both functions return RGB."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

from roadseg_ros.classes import Classes

TINT = 0.4


@lru_cache(maxsize=8)
def _palette(classes: Classes) -> np.ndarray:
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[: len(classes), 0] = classes.colors
    return palette


def colorize(labels: np.ndarray, classes: Classes) -> np.ndarray:
    """Each class in its colour, and unknown pixels in black."""
    return cv2.applyColorMap(labels, _palette(classes))


def overlay(frame: np.ndarray, labels: np.ndarray, classes: Classes) -> np.ndarray:
    """A BGR or grey frame tinted by its labels. Unknown pixels come out darker."""
    rgb = cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB if frame.ndim == 2 else cv2.COLOR_BGR2RGB)
    return cv2.addWeighted(rgb, 1 - TINT, colorize(labels, classes), TINT, 0, dst=rgb)
