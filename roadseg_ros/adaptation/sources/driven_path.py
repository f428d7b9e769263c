"""Ground that the vehicle later rolled over is drivable, up to the first thing that hides it.

Behind another vehicle, the path lies on that vehicle in the picture. Any of three may find it:
the range sensor, the network's obstacle output, and the parallax between keyframes.
"""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.sensor import SensorSource
from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe
from roadseg_ros.adaptation.vehicle.parallax import rides_along, stays_put
from roadseg_ros.adaptation.vehicle.sensors import DRIVEN_PATH
from roadseg_ros.adaptation.vehicle.track import Track, cells_at, look
from roadseg_ros.frame.picture import COLUMNS, ROWS
from roadseg_ros.model.predictor import Predictor

_MOST_ACROSS = 81  # Spots across the track: enough to touch every cell of a whole row.
_MARGIN = 0.8  # A thing is found by its body, so its wheels are nearer than it seems.
_SHORTEST = 1.25  # From the nearest spot to the furthest. A shorter stretch may agree by chance.


class DrivenPath(SensorSource):
    name, odds = DRIVEN_PATH, 100.0
    silence = "the path is out of view, is hidden, or does not look the same from nearer by"

    def __init__(self, base: Predictor, track_width: float) -> None:
        super().__init__(base.classes)
        self._width = track_width
        self._features = base.features

    def mark(self, keyframe: LocatedKeyframe, seen: Observation) -> np.ndarray | None:
        if keyframe.path is None:
            return None
        marked = np.zeros((ROWS, COLUMNS), bool)
        track = Track.along(keyframe.path)
        rungs = look(keyframe.projection, keyframe.valid, track.spots(0, 1), 1)[2][:, 0]
        if not rungs.any():
            return marked
        track = track[rungs]
        across = self._spots_across(keyframe, track)
        spots, distance = track.spots(self._width, across), track.distances(keyframe.projection)
        rows, columns, in_view = look(keyframe.projection, keyframe.valid, spots, across)
        cells = cells_at(rows, columns)
        hidden = (self._obstacles(keyframe, seen).take(cells) & in_view).any(axis=1)
        hidden |= ~stays_put(keyframe, track)
        clear = distance < _MARGIN * distance[hidden].min(initial=np.inf)
        if clear.any() and distance[clear].max() > _SHORTEST * distance.min():
            marked.flat[cells[clear[:, None] & in_view]] = True
            marked &= not rides_along(keyframe, marked)
        return marked

    def _spots_across(self, keyframe: LocatedKeyframe, track: Track) -> int:
        """A spot for each pixel of the longest rung."""
        ends, _ = keyframe.projection.to_pixels(track.spots(self._width, 2))
        longest = np.hypot(*(ends[::2] - ends[1::2]).T).max()  # NaN if the lens misses an end.
        return int(np.fmin(longest + 2, _MOST_ACROSS))

    def _obstacles(self, keyframe: LocatedKeyframe, seen: Observation) -> np.ndarray:
        found = np.zeros((ROWS, COLUMNS), bool)
        if (likely := self._features.find_obstacles(seen.features)) is not None:
            found |= likely
        if keyframe.standing is not None:
            found |= keyframe.standing
        # The path may slip between a lidar's points, or between a pedestrian's legs.
        return cv2.dilate(found.view(np.uint8), np.ones((1, 5), np.uint8)) > 0
