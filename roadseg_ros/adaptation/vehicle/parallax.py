"""Tells the ground from a vehicle ahead, by how each changes from one keyframe to another.

The constants were set on real drives, with and without real vehicles pasted on the path.
"""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe
from roadseg_ros.adaptation.vehicle.track import Track, look
from roadseg_ros.frame.picture import CELL
from roadseg_ros.support.jit import kernel

_PARALLAX = 1.2  # Another view counts if it is nearer or further by this factor.
# Colours are means over a patch of ground, because its texture looks different from further off.
_PATCH_WIDTH, _PATCH_SPOTS = 0.7, 11  # In camera heights.
_PATCH_LENGTH, _POSE_ERROR = 0.12, 0.03  # To either side, as shares of the distance.
_DARK, _TOLERANCE = 16, 1.2  # Colours agree within this factor, once `_DARK` is added.
_CONTEXT, _SWAY = (16, 24), (20, 10)  # Pixels across and up.
_SAME_EDGES = 0.75  # Roads correlate by up to 0.7, and vehicles by over 0.9.
_FILTER_REACH = 4  # Pixels around a region on which its level edges depend.


def stays_put(keyframe: LocatedKeyframe, track: Track) -> np.ndarray:
    """Which rungs have the same colour from the nearest other place that shows them.

    Where a vehicle hid the ground and has moved on, they do not.
    """
    order = np.argsort(track.distances(keyframe.projection))
    track = track[order]  # So that the rungs of a patch lie side by side.
    spots = track.spots(_PATCH_WIDTH * keyframe.camera_height, _PATCH_SPOTS)
    own = track.distances(keyframe.projection)
    patches, errors = _stretches(own, _PATCH_LENGTH), _stretches(own, _POSE_ERROR)
    colors = _colors(keyframe.bgr, *look(keyframe.projection, keyframe.valid, spots, _PATCH_SPOTS))
    agrees, nearest = np.zeros(len(own), bool), np.full(len(own), np.inf)
    away = [(track.distances(view.projection), view) for view in keyframe.other_views]
    for distance, view in sorted(away, key=lambda pair: pair[0][-1]):
        better = (np.maximum(distance / own, own / distance) >= _PARALLAX) & (distance < nearest)
        if not better.any():
            continue
        rows, columns, visible = look(view.projection, view.valid, spots, _PATCH_SPOTS)
        shown = visible.sum(axis=1) > _PATCH_SPOTS / 2
        if (better := better & shown).any():
            theirs = _colors(view.bgr, rows, columns, visible)
            agrees[order[better]] = _same_colors(colors, theirs, shown, patches, errors)[better]
            nearest[better] = distance[better]
    return agrees


def warm_up() -> None:
    """Compile or load the kernels of `stays_put`."""
    spot, rung = np.zeros((1, 1), np.intp), _stretches(np.ones(1), _POSE_ERROR)
    colors = _colors(np.zeros((1, 1, 3), np.uint8), spot, spot, spot == 0)
    _same_colors(colors, colors, np.ones(1, bool), rung, rung)


def _stretches(distances: np.ndarray, share: float) -> np.ndarray:
    """For each of the rising distances, the start and the end of those within a share of it."""
    return np.searchsorted(distances, distances[:, None] * np.exp([-share, share]))


@kernel
def _colors(
    bgr: np.ndarray, rows: np.ndarray, columns: np.ndarray, visible: np.ndarray
) -> np.ndarray:
    """The mean colour of each rung, over the 3x3 pixels around each of its visible spots."""
    height, width, _ = bgr.shape
    colors = np.empty((len(rows), 3))
    for rung in range(len(rows)):
        blue = green = red = count = 0
        for spot in range(rows.shape[1]):
            if visible[rung, spot]:
                row, column = rows[rung, spot], columns[rung, spot]
                for y in range(max(row - 1, 0), min(row + 2, height)):
                    for x in range(max(column - 1, 0), min(column + 2, width)):
                        blue += bgr[y, x, 0]
                        green += bgr[y, x, 1]
                        red += bgr[y, x, 2]
                        count += 1
        for channel, total in enumerate((blue, green, red)):
            colors[rung, channel] = total / max(count, 1) + _DARK
    return colors


@kernel
def _same_colors(
    ours: np.ndarray, theirs: np.ndarray, shown: np.ndarray, patches: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """Whether each rung's patch looks like their patches within the error of the pose."""
    same = shown.copy()
    sums, there = np.zeros((len(shown) + 1, 3)), np.empty(len(shown))
    for channel in range(3):
        for i in range(len(shown)):
            sums[i + 1, 0] = sums[i, 0] + shown[i]
            sums[i + 1, 1] = sums[i, 1] + shown[i] * ours[i, channel]
            sums[i + 1, 2] = sums[i, 2] + shown[i] * theirs[i, channel]
        for i in range(len(shown)):
            start, end = sums[patches[i, 0]], sums[patches[i, 1]]
            there[i] = (end[2] - start[2]) / max(end[0] - start[0], 1)
        for i in range(len(shown)):
            if same[i]:
                start, end = sums[patches[i, 0]], sums[patches[i, 1]]
                here, low, high = (end[1] - start[1]) / (end[0] - start[0]), there[i], there[i]
                for j in range(errors[i, 0], errors[i, 1]):
                    if shown[j]:
                        low, high = min(low, there[j]), max(high, there[j])
                same[i] = low <= here * _TOLERANCE and here <= high * _TOLERANCE
    return same


def rides_along(keyframe: LocatedKeyframe, cells: np.ndarray) -> bool:
    """Whether the level edges around these cells keep their place while the camera moves.

    This finds a vehicle of one colour that is so close that no ground shows beneath it.
    """
    x, y, width, height = (CELL * n for n in cv2.boundingRect(cells.view(np.uint8)))
    left, right = max(x - _CONTEXT[0], 0), x + width + _CONTEXT[0]
    # The lowest rows are left out, so that the pattern has room to move down.
    top, bottom = max(y - _CONTEXT[1], 0), max(y + height - _SWAY[1], CELL)
    pattern = _level_edges(keyframe.bgr, top, bottom, left, right)
    if pattern.std() < 0.1:
        return False
    around = top - _SWAY[1], bottom + _SWAY[1], left - _SWAY[0], right + _SWAY[0]
    camera = keyframe.projection.mount[:3, 3]
    away = [(np.linalg.norm(v.projection.mount[:3, 3] - camera), v) for v in keyframe.other_views]
    views = [v for d, v in sorted(away, key=lambda pair: pair[0]) if d > keyframe.camera_height / 2]
    return any(
        cv2.matchTemplate(_level_edges(view.bgr, *around), pattern, cv2.TM_CCOEFF_NORMED).max()
        > _SAME_EDGES
        for view in views[:2]
    )


def _level_edges(bgr: np.ndarray, top: int, bottom: int, left: int, right: int) -> np.ndarray:
    """Lane lines and ruts keep their place too, but they run up the picture."""
    y, x = max(top - _FILTER_REACH, 0), max(left - _FILTER_REACH, 0)
    bgr = bgr[y : bottom + _FILTER_REACH, x : right + _FILTER_REACH]
    grey = cv2.blur(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), (3, 3)).astype(np.float32)
    down, across = cv2.Sobel(grey, -1, 0, 1), cv2.Sobel(grey, -1, 1, 0)
    strength = np.sqrt(np.maximum(np.abs(down) - 2 * np.abs(across), 0))
    edges = cv2.blur(np.sign(down) * strength, (5, 3))
    return edges[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
