"""Holding labels steady from one frame to the next, wherever the picture has not changed."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.frame.picture import Picture
from roadseg_ros.support.jit import kernel

_HOLD = 0.85  # The earlier frames' share where nothing has changed.
_CHANGE = 14.0  # In tone and colour. A cell that changes by this much forgets all.
_CUT = 0.4  # If this share of the cells forgets, the frame is of another scene.
_USUAL_SPREAD = 40.0  # Of tone, in a clear picture.
_f = np.float32


@kernel
def _difference(colors: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    total = np.zeros_like(colors[0])
    for now, then in zip(colors, earlier):
        for i in range(len(total)):
            total[i] = max(total[i], abs(now[i] - then[i]))
    return total


@kernel
def _blend(votes: np.ndarray, earlier: np.ndarray, change: np.ndarray, hold: float) -> None:
    for now, then in zip(votes, earlier):
        for i in range(len(change)):
            now[i] += _f(hold) * max(_f(1) - change[i] * change[i], _f(0)) * (then[i] - now[i])


class Steadier:
    """What enters the view changes the cells that it covers, so they are labelled at once."""

    def __init__(self) -> None:
        self._earlier: tuple[np.ndarray, np.ndarray] | None = None

    def forget(self) -> None:
        """Take the next frame on its own."""
        self._earlier = None

    def steady(self, votes: np.ndarray, picture: Picture) -> None:
        """Blend float32 (classes, ROWS, COLUMNS) votes with the last frame's. Works in place."""
        colors, flat = picture.colors.reshape(3, -1), votes.reshape(len(votes), -1)
        if self._earlier is not None:
            change = _difference(colors, self._earlier[0]).reshape(votes.shape[1:])
            # Blurred, because the grain of a passing road changes single cells all the time.
            # In fog every change is small, so it is measured against the picture's contrast.
            contrast = min(cv2.meanStdDev(picture.colors[0])[1].item() / _USUAL_SPREAD + 0.01, 1)
            change = cv2.blur(change, (3, 3)) / _f(_CHANGE * contrast)
            if np.count_nonzero(change > 1) < _CUT * change.size:
                _blend(flat, self._earlier[1], change.ravel(), _HOLD)
        self._earlier = colors, flat
