"""The driven path as spots on the ground, and where a picture shows them."""

from __future__ import annotations

import numpy as np

from roadseg_ros.frame.picture import CELL, COLUMNS
from roadseg_ros.geometry.projection import Projection

_RUNGS_A_STEP = 4  # Enough to touch every cell of the picture.


class Track:
    """Rungs across a path, like those of a ladder."""

    def __init__(self, middles: np.ndarray, lefts: np.ndarray) -> None:
        self._middles, self._lefts = middles, lefts

    @classmethod
    def along(cls, path: np.ndarray) -> Track:
        steps = np.arange(len(path))
        along = np.linspace(0, steps[-1], _RUNGS_A_STEP * len(path))
        middles = np.array([np.interp(along, steps, axis) for axis in path.T])
        x, y, _ = np.gradient(middles, axis=1)
        return cls(middles, np.array([-y, x, 0 * x]) / (np.hypot(x, y) + 1e-12))

    def __getitem__(self, rungs: np.ndarray) -> Track:
        return Track(self._middles[:, rungs], self._lefts[:, rungs])

    def spots(self, width: float, across: int) -> np.ndarray:
        """(rungs * across, 3) places, evenly spread over each rung in turn."""
        offsets = np.linspace(-width / 2, width / 2, across)
        return (self._middles[..., None] + self._lefts[..., None] * offsets).reshape(3, -1).T

    def distances(self, projection: Projection) -> np.ndarray:
        """From the camera to the middle of each rung, along the ground. Never zero."""
        x, y = self._middles[:2] - projection.mount[:2, 3:]
        return np.hypot(x, y) + 1e-6


def look(
    projection: Projection, valid: np.ndarray, spots: np.ndarray, across: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row and the column of each spot's pixel, and whether it shows: each (rungs, across)."""
    pixels, shown = projection.to_pixels(spots)
    columns, rows = np.where(shown, pixels.T + 0.5, 0).astype(np.intp)
    shown &= valid.take(rows * valid.shape[1] + columns)
    return rows.reshape(-1, across), columns.reshape(-1, across), shown.reshape(-1, across)


def cells_at(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The flat index of the cell of each pixel."""
    return rows // CELL * COLUMNS + columns // CELL
