"""Finds a bonnet (hood): an edge across the bottom that stays put while the scene moves."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture

_KEPT, _LEAST = 12, 6  # Pictures, each taken after some movement.
_TOP = ROWS * 2 // 3  # Any higher, a steady edge could be the horizon or the vehicle ahead.
_BOTTOM = ROWS * 19 // 20  # A thinner sliver does no harm.
_MIDDLE = slice(COLUMNS // 8, -COLUMNS // 8)
_EDGE = 4.0  # A step in tone that sensor noise does not make.
_STEADY = 0.8  # Share of the pictures that must show an edge, with the same sign.
_MOVED = 0.4  # Share of the edges that change. Traffic that passes a standing vehicle moves fewer.
_FOUND, _LOST = 0.8, 0.4  # Share of the middle columns that the rim crosses.


class BonnetFinder:
    """Lane lines stay put too, but they do not cross the picture."""

    def __init__(self) -> None:
        self._edges: deque[np.ndarray] = deque(maxlen=_KEPT)
        self.height = 0.0  # As a share of the picture; 0 if there is no bonnet.

    def look(self, picture: Picture, valid: np.ndarray) -> None:
        steps = cv2.Sobel(picture.colors[0], cv2.CV_32F, 0, 1, scale=1 / 4)
        clear = cv2.erode(valid.astype(np.uint8), np.ones((5, 3), np.uint8))  # Of a mask's rim.
        edges = (np.sign(steps) * (np.abs(steps) > _EDGE) * clear).astype(np.int8)
        if self._edges and _changed(edges[:_TOP], self._edges[-1][:_TOP]) < _MOVED:
            return
        self._edges.append(edges)
        if len(self._edges) >= _LEAST:
            mean = np.mean(self._edges, axis=0)[_TOP:_BOTTOM, _MIDDLE]
            # Darker or lighter all along, which a kerb and the shadow of the car ahead are not.
            needed = _LOST if self.height else _FOUND
            steady = (sign * mean >= _STEADY for sign in (1, -1))
            # The search is slow, and no rim crosses more columns than have a steady cell.
            rims = [_best_rim(each) for each in steady if each.any(axis=0).mean() >= needed]
            crossed, top = max(rims, default=(0.0, 0))
            self.height = 1 - (_TOP + top) / ROWS if crossed >= needed else 0.0


def _changed(edges: np.ndarray, earlier: np.ndarray) -> float:
    return int(np.count_nonzero(edges != earlier)) / max(int(np.count_nonzero(edges | earlier)), 1)


def _best_rim(steady: np.ndarray) -> tuple[float, int]:
    """The share of steady cells on the best gentle line from left to right, and its top row."""
    rows = np.arange(len(steady))
    neighbours = (rows[:, None] + (0, -1, 1)).clip(0, rows[-1])
    # One row in three columns, which is gentler than a lane line.
    stretches = steady.reshape(len(rows), -1, 3).sum(axis=2)
    counts, lines = np.zeros(len(rows)), np.empty((len(rows), 0), int)
    for stretch in stretches.T:
        best = neighbours[rows, counts[neighbours].argmax(axis=1)]
        counts, lines = counts[best] + stretch, np.column_stack([lines[best], rows])
    line = lines[counts.argmax()]
    on_rim = stretches[line, np.arange(len(line))] > 1
    return counts.max() / steady.shape[1], int(line[on_rim].min(initial=len(rows)))
