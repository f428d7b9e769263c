"""What the outputs on the ground share: which pixel shows which place.

All of them assume that the ground is flat.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from roadseg_ros.frame.view import Window
from roadseg_ros.geometry.projection import Projection


@dataclass(frozen=True, eq=False)
class GroundView:
    """The ground, in the vehicle's frame, as whole frames show it through a `window`."""

    projection: Projection
    window: Window

    @property
    def foot(self) -> np.ndarray:
        """The x and y of the ground below the lens."""
        return self.projection.mount[:2, 3]

    @property
    def heading(self) -> float:
        """The radians by which the camera looks left of the vehicle's x axis."""
        ahead, down = self.projection.mount[:2, 2], self.projection.mount[:2, 1]
        x, y = ahead if math.hypot(*ahead) > 1e-3 else -down
        return math.atan2(y, x)

    def pixels(self, x: np.ndarray, y: np.ndarray, z: float = 0.0) -> np.ndarray:
        """For each place, the flat index of its pixel, or -1 if it is out of view or masked."""
        points = np.c_[x.ravel(), y.ravel(), np.full(x.size, z)]
        pixels, seen = self.projection.to_pixels(points)
        columns, rows = np.floor(pixels[seen] + 0.5).astype(np.int32).T
        shown = np.zeros(self.window.frame_shape, bool)
        shown[self.window.area] = True if self.window.hidden is None else self.window.hidden == 0
        flat = np.full(x.size, -1, np.int32)
        flat[seen] = np.where(shown[rows, columns], rows * shown.shape[1] + columns, -1)
        return flat.reshape(x.shape)
