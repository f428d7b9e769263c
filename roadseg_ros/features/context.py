"""Each cell against a first guess at where this frame's road and sky are, and how they look.

Measured against the frame itself, these features carry over to places that look new. No patch of
the picture is taken to be road, so a car or a wall just ahead does not become the road's model.
"""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.features.appearance import ENERGY, GREY, PER_SCALE, RED_GREEN, TONE, YELLOW_BLUE
from roadseg_ros.features.planes import below, byte
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.refine.edge_aware import smooth
from roadseg_ros.support.jit import kernel

N_CONTEXT = 22

_PAIRS = (
    (TONE, RED_GREEN),
    (YELLOW_BLUE, PER_SCALE + ENERGY),
    (PER_SCALE + RED_GREEN, PER_SCALE + YELLOW_BLUE),
)
_COMPARED = (TONE, RED_GREEN, YELLOW_BLUE, PER_SCALE + ENERGY)
_f = np.float32


@kernel
def _place(road: np.ndarray, out: np.ndarray) -> float:
    """Position relative to the road, and what interrupts it on the way up. Returns its mean row."""
    mass, moment = np.zeros(ROWS), np.zeros(ROWS)
    for y in range(ROWS):
        total, weighted = _f(0), _f(0)
        for x in range(COLUMNS):
            total += _f(road[y, x]) * _f(road[y, x])
            weighted += _f(road[y, x]) * _f(road[y, x]) * _f(x)
        mass[y], moment[y] = total / 255**2 + 1e-3, weighted / 255**2
    middle = 0.0
    for y in range(ROWS):
        middle += y * mass[y]
    middle /= mass.sum()
    best, gap = np.zeros(COLUMNS, np.uint8), np.zeros(COLUMNS, np.float32)
    for y in range(ROWS - 1, -1, -1):
        first = max(y - 3, 0)
        centre = _f(moment[first : y + 4].sum() / mass[first : y + 4].sum())
        out[0, y] = byte(128 + 4 * (y - middle))
        out[1, y] = byte(255 * mass[y] / COLUMNS)
        for x in range(COLUMNS):
            out[2, y, x] = byte(_f(5) * abs(_f(x) - centre))
        for x in range(COLUMNS):
            best[x] = max(best[x], road[y, x])
            out[3, y, x] = best[x] - road[y, x]
        for x in range(COLUMNS):
            gap[x] += _f(out[3, y, x])
            out[4, y, x] = byte(gap[x] * _f(0.15))
    return middle


@kernel
def _count_surfaces(
    planes: np.ndarray, guess: np.ndarray, middle: float
) -> tuple[np.ndarray, np.ndarray]:
    """Histograms of road and of what stands beside it; the road's mean surface; the sky's grey."""
    counts = np.zeros((len(_PAIRS), 32, 32, 2), np.float32)
    means, road_mass, sky_mass = np.zeros(len(_COMPARED) + 1), 1e-3, 1e-3
    for y in range(ROWS // 2):
        beside = _f(min(max((2 * y - middle + 20) / 20, 0.05), 1))
        for x in range(COLUMNS // 2):
            other, road = beside * guess[0, y, x] ** 2, guess[1, y, x] ** 3
            for i, (first, second) in enumerate(_PAIRS):
                u, v = planes[first, 2 * y, 2 * x] >> 3, planes[second, 2 * y, 2 * x] >> 3
                counts[i, u, v, 0] += road
                counts[i, u, v, 1] += other
            for i, plane in enumerate(_COMPARED):
                means[i] += road * planes[plane, 2 * y, 2 * x]
            road_mass += road
            means[-1] += guess[2, y, x] ** 3 * planes[GREY, 2 * y, 2 * x]
            sky_mass += guess[2, y, x] ** 3
    means[:-1] /= road_mass
    means[-1] /= sky_mass
    return counts.reshape(-1, 32, 2), means


@kernel
def _look_up(planes: np.ndarray, log_counts: np.ndarray, out: np.ndarray) -> None:
    """How much more each cell looks like the road than like its surroundings."""
    table = log_counts.ravel()
    for y in range(ROWS):
        for x in range(COLUMNS):
            odds = _f(0)
            for i, (first, second) in enumerate(_PAIRS):
                u, v = planes[first, y, x] >> 3, planes[second, y, x] >> 3
                at = np.uint32(2 * (1024 * i + 32 * u + v))
                odds += table[at] - table[at + np.uint32(1)]
            out[y, x] = byte(_f(128) + _f(12) * odds)


def describe_context(
    picture: Picture, appearance: np.ndarray, guess: np.ndarray, out: np.ndarray
) -> None:
    """Fill the N_CONTEXT planes of `out`; `guess` holds other, road and sky on half the grid."""
    fine = np.array([cv2.resize(plane, (COLUMNS, ROWS)) for plane in guess[1:]])
    for i, plane in enumerate((*fine, *smooth(fine, picture.colors, 0.9, 15.0))):
        cv2.convertScaleAbs(plane, out[i], 255)
    road, sky = cv2.blur(out[0], (7, 3)), cv2.blur(out[1], (5, 5))
    cv2.blur(out[0], (17, 7), out[4])
    out[5], out[6], out[7] = below(road, -3), below(road, 3), below(sky, -4)
    wide = cv2.copyMakeBorder(road, 0, 0, 8, 8, cv2.BORDER_REPLICATE)
    cv2.min(wide[:, :-16], wide[:, 16:], out[8])
    cv2.max(wide[:, :-16], wide[:, 16:], out[9])
    middle = _place(out[0], out[10:15])
    counts, means = _count_surfaces(appearance, guess, middle)
    _look_up(appearance, np.log(cv2.GaussianBlur(counts, (3, 3), 0) + _f(0.08)), out[15])
    cv2.blur(out[15], (5, 3), out[16])
    for i, plane in enumerate(_COMPARED):
        cv2.addWeighted(appearance[plane], 1.5, road, 0, 128 - 1.5 * means[i], out[17 + i])
    cv2.convertScaleAbs(appearance[GREY], out[21], 128 / (means[-1] + 3))
