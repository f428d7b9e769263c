"""One frame's labels as an occupancy grid ahead of the camera."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.geometry.ground import GroundView
from roadseg_ros.geometry.overhang import Overhang
from roadseg_ros.geometry.settings import FREE, OCCUPIED, UNSEEN, GroundSettings
from roadseg_ros.support.jit import kernel

_SAMPLES = 3  # A side, so that a pole thinner than a cell still blocks it.
_DRIVABLE, _UNKNOWN, _BLOCKED = range(3)  # From best to worst.
_COSTS = np.array([FREE, UNSEEN, OCCUPIED], np.int8)


@dataclass(frozen=True, eq=False)
class Occupancy:
    """int8 `cells`, whose rows run along y and columns along x, from the corner at `origin`."""

    cells: np.ndarray
    origin: tuple[float, float, float]
    resolution: float

    def lethal_only(self) -> Occupancy:
        """All that still holds when nothing can be seen."""
        return replace(self, cells=np.where(self.cells == OCCUPIED, self.cells, np.int8(UNSEEN)))


class GroundGrid:
    """The smallest box along the vehicle's axes that holds `grid_length` by `grid_width`."""

    def __init__(self, view: GroundView, settings: GroundSettings) -> None:
        ahead = np.array([math.cos(view.heading), math.sin(view.heading)])
        step = settings.grid_resolution
        extent = np.abs(ahead) * settings.grid_length + np.abs(ahead[::-1]) * settings.grid_width
        columns, rows = (round(metres / step) for metres in extent)
        middle = view.foot + ahead * settings.grid_length / 2
        left, low = (middle - np.array([columns, rows]) * step / 2).tolist()
        self.unknown = Occupancy(np.full((rows, columns), UNSEEN, np.int8), (left, low, 0.0), step)
        within = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        dy, dx, row, column = np.meshgrid(
            within, within, range(rows), range(columns), indexing="ij"
        )
        x, y = (left + (column + dx) * step).ravel(), (low + (row + dy) * step).ravel()
        # By cell, so that its samples are read together.
        self._pixels = np.ascontiguousarray(view.pixels(x, y).reshape(_SAMPLES**2, -1).T)
        centre = _SAMPLES**2 // 2
        places, pixels = np.c_[x, y].reshape(_SAMPLES**2, -1, 2)[centre], self._pixels[:, centre]
        self._overhang = Overhang(view, *places.T)
        # The x and y of the cells' centres that are in view, and their flat pixels.
        self.centres = places[pixels >= 0], pixels[pixels >= 0]

    def occupancy(
        self, labels: np.ndarray, classes: Classes, obstacles: np.ndarray | None = None
    ) -> Occupancy:
        """A cell is free only if all of it is seen to be drivable."""
        ranks = np.full(UNKNOWN + 1, _BLOCKED, np.uint8)
        ranks[classes.drivable], ranks[UNKNOWN] = _DRIVABLE, _UNKNOWN
        cells = _worst(labels.ravel(), self._pixels, ranks)
        self._overhang.block(cells, labels, obstacles, _COSTS[ranks])
        return replace(self.unknown, cells=cells.reshape(self.unknown.cells.shape))


@kernel
def _worst(labels: np.ndarray, pixels: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    cells = np.empty(len(pixels), np.int8)
    for cell in range(len(pixels)):
        worst = _DRIVABLE
        for i in range(_SAMPLES**2):
            pixel = pixels[cell, i]
            worst = max(worst, ranks[labels[np.uint32(pixel)]] if pixel >= 0 else _UNKNOWN)
        cells[cell] = _COSTS[worst]
    return cells
