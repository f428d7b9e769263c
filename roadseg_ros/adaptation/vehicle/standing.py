"""Which cells of a picture show something that stands clear of the ground, by a range sensor."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.adaptation.vehicle.track import cells_at
from roadseg_ros.frame.picture import COLUMNS, ROWS
from roadseg_ros.geometry.projection import Projection

_CLEARANCE = 0.15, 0.1, 0.3  # As a share of the camera's height, and its limits in metres.
_STEEPEST = 0.2  # Ground that rises no faster may be a ramp.
_SQUARES = 160  # Along a side of the height map. A square is two clearances wide.
_NEIGHBOURHOOD = 16  # Squares over which low ground bounds the ground beside it.


def standing_cells(projection: Projection, points: np.ndarray) -> np.ndarray:
    """The cells in which all points stand clear of the ground."""
    clearance = float(np.clip(_CLEARANCE[0] * projection.mount[2, 3], *_CLEARANCE[1:]))
    reach = np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1]))
    points = points.compress(reach < (_SQUARES - 1) * clearance, axis=0)
    # Puddles mirror points to below the ground, so nothing near the wheels' level counts.
    clear = points[:, 2] > clearance + np.maximum(_highest_ground(points, 2 * clearance), 0)
    pixels, in_view = projection.to_pixels(points)
    columns, rows = (pixels.T.compress(in_view, axis=1) + 0.5).astype(np.intp)
    cells, standing = cells_at(rows, columns), np.zeros((ROWS, COLUMNS), np.uint8)
    standing.flat[cells] = 1
    standing.flat[cells[~clear[in_view]]] = 0
    # A cell on its own is more often rain or dust than a thing.
    company = cv2.boxFilter(standing, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return (standing > 0) & (company > 1)


def _highest_ground(points: np.ndarray, side: float) -> np.ndarray:
    """How high the ground can be under each point, given the wheels and the points around it."""
    x, y = (np.floor(points[:, i] / side).astype(np.intp) + _SQUARES // 2 for i in (0, 1))
    squares, ground = x * _SQUARES + y, np.full((_SQUARES, _SQUARES), 1e6, np.float32)
    np.minimum.at(ground.ravel(), squares, points[:, 2])
    # Steps along the axes only, which never understate a distance.
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for _ in range(_NEIGHBOURHOOD):
        np.minimum(ground, cv2.erode(ground, cross) + _STEEPEST * side, out=ground)
    return np.minimum(ground.take(squares), _STEEPEST * np.hypot(points[:, 0], points[:, 1]))
