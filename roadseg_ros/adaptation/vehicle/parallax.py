"""Tells the ground from a vehicle ahead, by how each changes from one keyframe to another.

The constants were set on real drives, with and without real vehicles pasted on the path.
"""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe, OtherView
from roadseg_ros.adaptation.vehicle.track import distances, ladder, look
from roadseg_ros.frame.picture import CELL

_PARALLAX = 1.2  # Another view counts if it is nearer or further by this factor.
# Colours are means over a patch of ground, because its texture looks different from further off.
_PATCH_WIDTH, _PATCH_SPOTS = 0.7, 11  # In camera heights.
_PATCH_LENGTH, _POSE_ERROR = 0.12, 0.03  # To either side, as shares of the distance.
_DARK, _TOLERANCE = 16, 1.2  # Colours agree within this factor, once `_DARK` is added.
_CONTEXT, _SWAY = (16, 24), (20, 10)  # Pixels across and up.
_SAME_EDGES = 0.75  # Roads correlate by up to 0.7, and vehicles by over 0.9.


def stays_put(keyframe: LocatedKeyframe, path: np.ndarray, rungs: np.ndarray) -> np.ndarray:
    """Which of the chosen rungs have the same colour from the nearest other place that shows them.

    Where a vehicle hid the ground and has moved on, they do not.
    """
    spots = ladder(path, _PATCH_WIDTH * keyframe.camera_height, _PATCH_SPOTS)[rungs]
    own = distances(keyframe.projection, spots)
    apart = np.abs(np.log(own[:, None] / own))
    colors, _ = _colors(keyframe, spots)
    agrees, nearest = np.zeros(len(spots), bool), np.full(len(spots), np.inf)
    away = [(distances(view.projection, spots), view) for view in keyframe.other_views]
    for distance, view in sorted(away, key=lambda pair: pair[0][-1]):
        better = (np.maximum(distance / own, own / distance) >= _PARALLAX) & (distance < nearest)
        if not better.any():
            continue
        theirs, shown = _colors(view, spots)
        patches = ((apart < _PATCH_LENGTH) & shown).astype(np.float32)
        patches /= np.maximum(patches.sum(axis=1, keepdims=True), 1)
        here, there = patches @ colors, patches @ theirs
        near = ((apart < _POSE_ERROR) & shown)[..., None]
        low, high = np.where(near, there, np.inf).min(axis=1), np.where(near, there, 0).max(axis=1)
        better &= shown
        agrees[better] = ((here * _TOLERANCE >= low) & (here <= high * _TOLERANCE)).all(1)[better]
        nearest[better] = distance[better]
    return agrees


def _colors(view: LocatedKeyframe | OtherView, spots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean colour of each rung, and whether most of it is in view."""
    pixels, shown = look(view.projection, view.valid, spots)
    colors = cv2.blur(view.bgr, (3, 3))[pixels[..., 1], pixels[..., 0]] * shown[..., None]
    means = colors.sum(axis=1) / np.maximum(shown.sum(axis=1, keepdims=True), 1)
    return (means + _DARK).astype(np.float32), shown.mean(axis=1) > 0.5


def rides_along(keyframe: LocatedKeyframe, cells: np.ndarray) -> bool:
    """Whether the level edges around these cells keep their place while the camera moves.

    This finds a vehicle of one colour that is so close that no ground shows beneath it.
    """
    x, y, width, height = (CELL * n for n in cv2.boundingRect(cells.view(np.uint8)))
    left, right = max(x - _CONTEXT[0], 0), x + width + _CONTEXT[0]
    # The lowest rows are left out, so that the pattern has room to move down.
    top, bottom = max(y - _CONTEXT[1], 0), max(y + height - _SWAY[1], CELL)
    pattern = _level_edges(keyframe.bgr)[top:bottom, left:right]
    if pattern.std() < 0.1:
        return False
    around = np.s_[
        max(top - _SWAY[1], 0) : bottom + _SWAY[1], max(left - _SWAY[0], 0) : right + _SWAY[0]
    ]
    camera = keyframe.projection.mount[:3, 3]
    away = [(np.linalg.norm(v.projection.mount[:3, 3] - camera), v) for v in keyframe.other_views]
    views = [v for d, v in sorted(away, key=lambda pair: pair[0]) if d > keyframe.camera_height / 2]
    return any(
        cv2.matchTemplate(_level_edges(view.bgr)[around], pattern, cv2.TM_CCOEFF_NORMED).max()
        > _SAME_EDGES
        for view in views[:2]
    )


def _level_edges(bgr: np.ndarray) -> np.ndarray:
    """Lane lines and ruts keep their place too, but they run up the picture."""
    grey = cv2.blur(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), (3, 3)).astype(np.float32)
    down, across = cv2.Sobel(grey, -1, 0, 1), cv2.Sobel(grey, -1, 1, 0)
    strength = np.sqrt(np.maximum(np.abs(down) - 2 * np.abs(across), 0))
    return cv2.blur(np.sign(down) * strength, (5, 3))
