"""The driven path as spots on the ground, and where a picture shows them."""

from __future__ import annotations

import numpy as np

from roadseg_ros.geometry.projection import Projection

_RUNGS_A_STEP = 4  # Enough to touch every cell of the picture.


def ladder(path: np.ndarray, width: float, across: int) -> np.ndarray:
    """Spots (rungs, across, 3) that cover a track along the path, like the rungs of a ladder."""
    steps = np.arange(len(path))
    along = np.linspace(0, steps[-1], _RUNGS_A_STEP * len(path))
    middle = np.array([np.interp(along, steps, axis) for axis in path.T]).T
    left = np.cross((0.0, 0.0, 1.0), np.gradient(middle, axis=0))
    left = left / (np.linalg.norm(left, axis=1, keepdims=True) + 1e-12)
    return middle[:, None] + left[:, None] * np.linspace(-width / 2, width / 2, across)[:, None]


def look(
    projection: Projection, valid: np.ndarray, spots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each spot's whole pixel, and whether the picture shows it."""
    pixels, in_view = projection.to_pixels(spots.reshape(-1, 3))
    pixels = np.where(in_view[:, None], pixels + 0.5, 0).astype(np.intp)
    in_view &= valid[pixels[:, 1], pixels[:, 0]]
    return pixels.reshape(*spots.shape[:2], 2), in_view.reshape(spots.shape[:2])


def distances(projection: Projection, spots: np.ndarray) -> np.ndarray:
    """From the camera to the middle of each rung, along the ground. Never zero."""
    return np.hypot(*(spots[:, spots.shape[1] // 2, :2] - projection.mount[:2, 3]).T) + 1e-6
