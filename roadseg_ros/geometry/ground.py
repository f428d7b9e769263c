"""The road mask as an occupancy grid, on the assumption that the ground is flat."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.settings import MountSettings, setting

FREE, OCCUPIED, UNSEEN = 0, 100, -1
MAX_CELLS = 100_000
_SAMPLES = 3  # A side, so that a pole thinner than a cell still blocks it.


@dataclass(frozen=True)
class GroundSettings(MountSettings):
    """Where the camera sits above flat ground, and the grid that is laid out ahead of it."""

    grid_length: float = setting(15.0, "Metres covered ahead of the camera", 1.0, 200.0, live=True)
    grid_width: float = setting(10.0, "Metres covered across", 1.0, 200.0, live=True)
    grid_resolution: float = setting(0.1, "Side of a cell in metres", 0.01, 1.0, live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        cells = self.shape[0] * self.shape[1]
        if cells > MAX_CELLS:
            raise InputError(f"the grid would have {cells} cells; the limit is {MAX_CELLS}")

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, which run from right to left, and columns, which run ahead."""
        step = self.grid_resolution
        return round(self.grid_width / step), round(self.grid_length / step)

    @property
    def origin(self) -> tuple[float, float, float]:
        """The x, y and yaw in radians of the grid's near right corner, in `grid_frame`."""
        yaw = np.radians(self.camera_yaw)
        half = self.shape[0] * self.grid_resolution / 2
        return self.camera_x + half * np.sin(yaw), self.camera_y - half * np.cos(yaw), yaw


class GroundGrid:
    """Looks up each cell in masks of one size. `rotation` is that of `ViewSettings`."""

    def __init__(
        self, lens: Lens, settings: GroundSettings, shape: tuple[int, ...], rotation: int = 0
    ) -> None:
        height, width = shape
        scale = lens.scale_to(shape)
        rays, in_front = _rays(settings, rotation)
        seen = in_front & (np.hypot(*rays.T) <= lens.reach)
        x, y = np.floor((lens.project(np.where(seen[:, None], rays, 0)) + 0.5) * scale).T
        seen &= (x >= 0) & (x < width) & (y >= 0) & (y < height)
        self._pixels = np.where(seen, y * width + x, 0).astype(np.intp).reshape(-1, *settings.shape)
        self._unseen = ~seen.reshape(self._pixels.shape)

    def occupancy(self, labels: np.ndarray, classes: Classes) -> np.ndarray:
        """An int8 grid. A cell is free only if all of it is seen to be drivable."""
        samples = labels.take(self._pixels)
        samples[self._unseen] = UNKNOWN
        is_road = classes.where(Role.DRIVABLE, samples)
        grid = np.full(samples.shape[1:], UNSEEN, np.int8)
        grid[is_road.all(axis=0)] = FREE
        grid[(~is_road & (samples != UNKNOWN)).any(axis=0)] = OCCUPIED
        return grid


def _rays(settings: GroundSettings, rotation: int) -> tuple[np.ndarray, np.ndarray]:
    """The camera's rays to the sample points of all cells, and which of them point ahead."""
    rows, columns = settings.shape
    within = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    dy, dx, row, column = np.meshgrid(within, within, range(rows), range(columns), indexing="ij")
    ahead = (column + dx).ravel() * settings.grid_resolution
    right = (rows / 2 - row - dy).ravel() * settings.grid_resolution
    pitch = np.radians(settings.camera_pitch)
    depth = ahead * np.cos(pitch) + settings.camera_height * np.sin(pitch)
    down = settings.camera_height * np.cos(pitch) - ahead * np.sin(pitch)
    for _ in range(rotation // 90):
        right, down = down, -right
    in_front = depth > 1e-3
    return np.c_[right, down] / np.where(in_front, depth, 1)[:, None], in_front
