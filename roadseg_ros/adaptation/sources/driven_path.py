"""Ground that the vehicle later rolled over is drivable, up to the first thing that hides it.

Behind another vehicle, the path lies on that vehicle in the picture. Three tests look for this:
the range sensor, the network's obstacle output, and whether each spot looks the same from another
place on the path, which ground does and a vehicle that moves on does not.
"""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.range import standing_cells
from roadseg_ros.adaptation.sources.sensor import SensorSource, cells_at
from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe, OtherView
from roadseg_ros.adaptation.vehicle.sensors import DRIVEN_PATH
from roadseg_ros.features.learned import PER_LOGIT, LearnedFeatures
from roadseg_ros.features.network import OBSTACLE
from roadseg_ros.frame.picture import COLUMNS, ROWS
from roadseg_ros.geometry.projection import Projection
from roadseg_ros.model.predictor import Predictor

_ALONG, _ACROSS = 4, 41  # Spots for each step of the path, and across it: enough for every cell.
_OBSTACLE_BYTE = 128 + 0 * PER_LOGIT
_PARALLAX = 1.2  # Another view counts if it is nearer or further by this factor.
_BLUR, _POSE_ERROR = (5, 5), np.ones((5, 7), np.uint8)  # In pixels.
_DARK, _TOLERANCE = 16, 0.2  # Colours agree if they differ by this share, once `_DARK` is added.
_MARGIN = 0.8  # A thing is found by its body, so its wheels are nearer than it seems.
_SHORTEST = 1.25  # From the nearest spot to the furthest. A shorter stretch may agree by chance.


class DrivenPath(SensorSource):
    name, odds = DRIVEN_PATH, 100.0
    silence = "the path is out of view, is hidden, or does not look the same from nearer by"

    def __init__(self, base: Predictor, track_width: float) -> None:
        super().__init__(base.classes)
        self._width = track_width
        self._knows_obstacles = isinstance(base.features, LearnedFeatures)

    def mark(self, keyframe: LocatedKeyframe, seen: Observation) -> np.ndarray | None:
        if keyframe.path is None:
            return None
        marked = np.zeros((ROWS, COLUMNS), bool)
        spots = _strip(keyframe.path, self._width)
        pixels, in_view = _look(keyframe.projection, keyframe.valid, spots)
        rungs = in_view[:, _ACROSS // 2]
        if not rungs.any():
            return marked
        spots, pixels, in_view = spots[rungs], pixels[rungs], in_view[rungs]
        cells, distance = cells_at(pixels), _distance(keyframe.projection, spots)
        hidden = (self._obstacles(keyframe, seen).take(cells) & in_view).any(axis=1)
        hidden |= ~_stays_put(keyframe, spots, pixels, in_view)
        clear = distance < _MARGIN * distance[hidden].min(initial=np.inf)
        if clear.any() and distance[clear].max() > _SHORTEST * distance.min():
            marked.flat[cells[clear[:, None] & in_view]] = True
        return marked

    def _obstacles(self, keyframe: LocatedKeyframe, seen: Observation) -> np.ndarray:
        found = np.zeros((ROWS, COLUMNS), bool)
        if self._knows_obstacles:
            found |= seen.features[..., OBSTACLE] > _OBSTACLE_BYTE
        if keyframe.points is not None:
            found |= standing_cells(keyframe, keyframe.points)
        # The path may slip between a lidar's points, or between a pedestrian's legs.
        return cv2.dilate(found.view(np.uint8), np.ones((1, 5), np.uint8)) > 0


def _strip(path: np.ndarray, width: float) -> np.ndarray:
    """Spots (rungs, _ACROSS, 3) that cover the track like the rungs of a ladder."""
    steps = np.arange(len(path))
    along = np.linspace(0, steps[-1], _ALONG * len(path))
    middle = np.array([np.interp(along, steps, axis) for axis in path.T]).T
    left = np.cross((0, 0, 1), np.gradient(middle, axis=0))
    left /= np.linalg.norm(left, axis=1, keepdims=True) + 1e-12
    return middle[:, None] + left[:, None] * np.linspace(-width / 2, width / 2, _ACROSS)[:, None]


def _look(
    projection: Projection, valid: np.ndarray, spots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each spot's whole pixel, and whether the picture shows it."""
    pixels, in_view = projection.to_pixels(spots.reshape(-1, 3))
    pixels = np.where(in_view[:, None], pixels + 0.5, 0).astype(np.intp)
    in_view &= valid[pixels[:, 1], pixels[:, 0]]
    return pixels.reshape(*spots.shape[:2], 2), in_view.reshape(spots.shape[:2])


def _distance(projection: Projection, spots: np.ndarray) -> np.ndarray:
    """From the camera to each rung, along the ground."""
    return np.hypot(*(spots[:, spots.shape[1] // 2, :2] - projection.mount[:2, 3]).T) + 1e-6


def _stays_put(
    keyframe: LocatedKeyframe, spots: np.ndarray, pixels: np.ndarray, in_view: np.ndarray
) -> np.ndarray:
    """Which rungs look the same from the nearest other place that shows them with parallax."""
    spots, pixels, in_view = (each[:, 4::8] for each in (spots, pixels, in_view))
    colors = cv2.blur(keyframe.bgr, _BLUR)[pixels[..., 1], pixels[..., 0]] + np.float32(_DARK)
    own = _distance(keyframe.projection, spots)
    agrees, nearest = np.zeros(len(spots), bool), np.full(len(spots), np.inf)
    for view in keyframe.other_views:
        there, shown = _look(view.projection, view.valid, spots)
        shown &= in_view
        distance = _distance(view.projection, spots)
        moved = np.maximum(distance / own, own / distance) >= _PARALLAX
        better = shown[:, shown.shape[1] // 2] & moved & (distance < nearest)
        if better.any():
            alike = _alike(colors, view, there) & shown
            agrees[better] = (2 * alike.sum(axis=1) > shown.sum(axis=1))[better]
            nearest[better] = distance[better]
    return agrees


def _alike(colors: np.ndarray, view: OtherView, pixels: np.ndarray) -> np.ndarray:
    """Whether each colour lies among those around its pixel in the other view."""
    blurred = cv2.blur(view.bgr, _BLUR)
    low, high = (
        extreme(blurred, _POSE_ERROR)[pixels[..., 1], pixels[..., 0]] + np.float32(_DARK)
        for extreme in (cv2.erode, cv2.dilate)
    )
    return ((colors * (1 + _TOLERANCE) >= low) & (colors <= high * (1 + _TOLERANCE))).all(axis=2)
