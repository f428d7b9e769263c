"""Frames that show no scene. They are published as unknown and never learned from."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.support.jit import kernel

_BLOCK = 10  # Cells a side.
_EDGE = 9  # A step in tone from one cell to the next that sensor noise does not make.
_DETAIL = 1.5  # Grey levels. A hazy scene has 5% of its cells above this, a lens cap next to none.
_f = np.float32


@kernel
def _measure_layout(tones: np.ndarray) -> tuple[float, float, float]:
    """The share of cells on an edge, and how much tone and roughness vary between blocks."""
    tone = np.zeros((ROWS // _BLOCK, COLUMNS // _BLOCK), np.float32)
    roughness, steps = np.zeros_like(tone), np.zeros(COLUMNS, np.float32)
    edges = 0
    for y in range(ROWS):
        row, other = tones[y], tones[abs(y - 1)]
        for x in range(COLUMNS - 1):
            steps[x] = abs(row[x] - row[x + 1]) + abs(row[x] - other[x])
            edges += steps[x] > _EDGE
        steps[-1] = steps[-2]
        for x in range(COLUMNS):
            tone[y // _BLOCK, x // _BLOCK] += row[x]
            roughness[y // _BLOCK, x // _BLOCK] += steps[x]
    roughness = np.sqrt(roughness) + 1
    return edges / tones.size, tone.std() / _BLOCK**2, roughness.std() / roughness.mean()


@kernel
def _detail_share(sums: np.ndarray) -> float:
    """The share of cells with detail that is coarser than noise and finer than a vignette.

    There, the means of 3x3 and of 7x7 cells differ. `sums` is the integral image of their grey.
    """
    count = 0
    for y in range(ROWS - 6):
        top, upper, lower, bottom = sums[y], sums[y + 2], sums[y + 5], sums[y + 7]
        for x in range(COLUMNS - 6):
            near = lower[x + 5] - lower[x + 2] - upper[x + 5] + upper[x + 2]
            wide = bottom[x + 7] - bottom[x] - top[x + 7] + top[x]
            count += int(abs(_f(near) / _f(9) - _f(wide) / _f(49)) > _DETAIL)
    return count / ((ROWS - 6) * (COLUMNS - 6))


def find_problem(
    picture: Picture, expects_scene: bool = True, faint_is_fine: bool = False
) -> str | None:
    """Why nothing can be said of this picture. A flat one is fine unless a scene is expected."""
    if picture.brightest < 12:
        return "black"
    if picture.darkest > 225:
        return "blown out"
    if not expects_scene:
        return None
    edges, tone_spread, roughness_spread = _measure_layout(picture.colors[0])
    if _detail_share(cv2.integral(picture.grey_cells)) < 0.03 if faint_is_fine else edges < 0.015:
        return "covered"
    # A scene has a near and a far; a wall looks the same all over.
    if (tone_spread < 7 and not faint_is_fine) or roughness_spread < 0.07:
        return "blocked by a surface"
    return None
