"""The eight planes that the network sees: tone, colour and oriented texture on the cell grid.

They are measured from the picture's own black level and contrast, so that fog and a faint camera
change them little. Stored networks depend on every constant here.
"""

from __future__ import annotations

import numpy as np

from roadseg_ros.features.appearance import gradient_sums
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture, halve
from roadseg_ros.support.jit import kernel

TONE, GREY, RED_GREEN, YELLOW_BLUE, STEP_X, STEP_Y, FALLING, RISING = range(8)
N_PLANES = 8

_f = np.float32


@kernel
def _tones(grey: np.ndarray, black: np.float32, middle: np.float32) -> np.ndarray:
    """Computed for each pixel, which vector instructions do faster than a table is read."""
    tones = np.empty_like(grey)
    for i in range(len(grey)):
        level = max(_f(grey[i]) - black, _f(0))
        tones[i] = np.int32(_f(255) * level / (level + middle))
    return tones


@kernel
def _fill(
    cells: np.ndarray, gradients: np.ndarray, black: np.float32, middle: np.float32,
    span: np.float32, out: np.ndarray,
) -> None:  # fmt: skip
    tone, grey, a, b = out[TONE], out[GREY], out[RED_GREEN], out[YELLOW_BLUE]
    for i in range(len(tone)):
        blue, green, red = _f(cells[3 * i]), _f(cells[3 * i + 1]), _f(cells[3 * i + 2])
        level = max((blue + green + green + red) * _f(0.25) - black, _f(0))
        scale = _f(1) / (level + middle)
        tone[i] = _f(5) * level * scale - _f(2.5)
        grey[i] = min(_f(3) * level / span, _f(4)) - _f(1.5)
        a[i], b[i] = _f(10) * (red - green) * scale, _f(4) * (red + green - blue - blue) * scale
    for plane in (a, b):
        # Half of the mean colour is taken for the camera's cast, and half for the scene's own.
        cast = _f(0.5) * plane[len(plane) // 3 :].mean()
        for i in range(len(plane)):
            plane[i] = min(max(plane[i] - cast, _f(-4)), _f(4))
    for direction in range(4):
        steps, plane = gradients[direction], out[STEP_X + direction]
        for i in range(len(plane)):
            plane[i] = _f(0.2) * np.sqrt(steps[i]) - _f(1.7)


def network_input(picture: Picture) -> np.ndarray:
    """float32 (N_PLANES, ROWS, COLUMNS), of about zero mean and unit spread."""
    span = picture.brightest - picture.darkest + 8
    black = picture.darkest - 0.04 * span
    middle = 0.8 * (picture.exposure - black) + 0.08 * span
    tones = _tones(picture.grey.ravel(), _f(black), _f(middle)).reshape(picture.grey.shape)
    cells, gradients = halve(picture.half).ravel(), gradient_sums(tones).reshape(4, -1)
    planes = np.empty((N_PLANES, ROWS * COLUMNS), np.float32)
    _fill(cells, gradients, _f(black), _f(middle), _f(span), planes)
    return planes.reshape(N_PLANES, ROWS, COLUMNS)
