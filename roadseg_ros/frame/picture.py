"""The small, upright copy of a frame that features, refinement and adaptation work on."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np

from roadseg_ros.support.jit import kernel

WIDTH, HEIGHT = 320, 240
CELL = 4
COLUMNS, ROWS = WIDTH // CELL, HEIGHT // CELL


def shrink(image: np.ndarray, size: tuple[int, int] = (WIDTH, HEIGHT)) -> np.ndarray:
    """Stretch a frame of any shape to the picture's size, as BGR."""
    step, rest = divmod(len(image), size[1])
    if step % 2 and not rest:  # As for 720p and 4K: each row falls on one of the frame's.
        image = image[step // 2 :: step]
    small = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    return cv2.cvtColor(small, cv2.COLOR_GRAY2BGR) if small.ndim == 2 else small


def at_cells(image: np.ndarray) -> np.ndarray:
    """One pixel from the middle of each cell."""
    return image[CELL // 2 :: CELL, CELL // 2 :: CELL]


@kernel
def _quantiles(plane: np.ndarray, shares: np.ndarray) -> np.ndarray:
    counts = np.zeros(256, np.int64)
    for value in plane.ravel():
        counts[value] += 1
    levels, level, seen = np.empty(len(shares)), 0, counts[0]
    for i, share in enumerate(shares):
        while seen < share * plane.size:
            level += 1
            seen += counts[level]
        levels[i] = level
    return levels


@kernel
def _opponent_colors(half: np.ndarray, exposure: float) -> tuple[np.ndarray, float, float]:
    """Tone, red-green and yellow-blue of each cell, and the colour cast that was taken out."""
    sums = np.empty((3, ROWS * COLUMNS), np.float32)
    for y in range(ROWS):
        upper, lower = half[2 * y].ravel(), half[2 * y + 1].ravel()
        for x in range(COLUMNS):
            for c in range(3):
                i = 6 * x + c
                sums[c, y * COLUMNS + x] = upper[i] + upper[i + 3] + lower[i] + lower[i + 3]
    colors = np.empty_like(sums)
    blue, green, red = sums[0], sums[1], sums[2]
    tone, a, b = colors[0], colors[1], colors[2]
    middle = np.float32(16 * exposure)
    for i in range(len(tone)):
        grey = blue[i] + green[i] + green[i] + red[i]
        tone[i] = np.float32(255) * grey / (grey + middle)
    for i in range(len(tone)):
        # The constant keeps the noise of dark cells from turning into colour.
        scale = np.float32(300) / (blue[i] + green[i] + red[i] + np.float32(96))
        a[i] = (red[i] - green[i]) * (scale + scale)
        b[i] = (red[i] + green[i] - blue[i] - blue[i]) * scale
    cast_a, cast_b = a[len(a) // 3 :].mean(), b[len(b) // 3 :].mean()
    for i in range(len(tone)):
        a[i] -= cast_a
        b[i] -= cast_b
    return colors.reshape(3, ROWS, COLUMNS), cast_a, cast_b


_MEDIAN, _EXTREMES = np.array([0.5]), np.array([0.02, 0.98])


class Picture:
    """A (HEIGHT, WIDTH, 3) BGR image, with the measures of it that several steps need."""

    def __init__(self, bgr: np.ndarray) -> None:
        self.bgr = bgr
        self.grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        self.grey_cells = halve(halve(self.grey))
        self.darkest, self.brightest = _quantiles(self.grey_cells, _EXTREMES)
        # The lower half's median, not the sky, sets the tone curve.
        self.exposure = _quantiles(self.grey_cells[ROWS // 2 :], _MEDIAN)[0] + 4
        self.half = halve(bgr)
        self.colors, *self.cast = _opponent_colors(self.half, self.exposure)

    @cached_property
    def tones(self) -> np.ndarray:
        """Grey on a curve that makes contrast nearly independent of exposure."""
        levels = np.arange(256)
        return cv2.LUT(self.grey, (255 * levels / (levels + self.exposure)).astype(np.uint8))


def halve(image: np.ndarray) -> np.ndarray:
    """The mean of each 2x2 block, for which OpenCV has a fast path."""
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
