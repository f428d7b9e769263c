"""What stands clear of the ground is not drivable. Of flat ground, this says nothing."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.sensor import SensorSource, cells_at
from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe
from roadseg_ros.adaptation.vehicle.sensors import RANGE
from roadseg_ros.frame.picture import COLUMNS, ROWS

_CLEARANCE = 0.15, 0.1, 0.3  # As a share of the camera's height, and its limits in metres.
_STEEPEST = 0.2  # Ground that rises no faster may be a ramp.
_SQUARES = 160  # Along a side of the height map. A square is two clearances wide.
_NEIGHBOURHOOD = 16  # Squares over which low ground bounds the ground beside it.


class Range(SensorSource):
    name, odds = RANGE, 0.01
    silence = "nothing in view stands clear of the ground"

    def mark(self, keyframe: LocatedKeyframe, seen: Observation) -> np.ndarray | None:
        return None if keyframe.points is None else standing_cells(keyframe, keyframe.points)


def standing_cells(keyframe: LocatedKeyframe, points: np.ndarray) -> np.ndarray:
    """The cells in which all points stand clear of the ground."""
    clearance = float(np.clip(_CLEARANCE[0] * keyframe.camera_height, *_CLEARANCE[1:]))
    points = points[np.abs(points[:, :2]).max(axis=1) < (_SQUARES - 1) * clearance]
    # Puddles mirror points to below the ground, so nothing near the wheels' level counts.
    clear = points[:, 2] > clearance + np.maximum(_highest_ground(points, 2 * clearance), 0)
    pixels, in_view = keyframe.projection.to_pixels(points)
    cells, standing = cells_at(pixels[in_view]), np.zeros((ROWS, COLUMNS), np.uint8)
    standing.flat[cells] = 1
    standing.flat[cells[~clear[in_view]]] = 0
    # A cell on its own is more often rain or dust than a thing.
    company = cv2.boxFilter(standing, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return (standing > 0) & (company > 1)


def _highest_ground(points: np.ndarray, side: float) -> np.ndarray:
    """How high the ground can be under each point, given the wheels and the points around it."""
    squares = tuple((points[:, :2] // side + _SQUARES // 2).astype(np.intp).T)
    ground = np.full((_SQUARES, _SQUARES), 1e6, np.float32)
    np.minimum.at(ground, squares, points[:, 2])
    # Steps along the axes only, which never understate a distance.
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for _ in range(_NEIGHBOURHOOD):
        np.minimum(ground, cv2.erode(ground, cross) + _STEEPEST * side, out=ground)
    return np.minimum(ground[squares], _STEEPEST * np.hypot(points[:, 0], points[:, 1]))
