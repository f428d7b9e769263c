"""The road mask as an occupancy grid, on the assumption that the ground is flat."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError
from roadseg_ros.settings import Group, setting

FREE, OCCUPIED, UNSEEN = 0, 100, -1
MAX_CELLS = 100_000
_SAMPLES = 3  # A side, so that a pole thinner than a cell still blocks it.


@dataclass(frozen=True)
class GroundSettings(Group):
    """Where the camera sits above flat ground, and the grid that is laid out ahead of it."""

    camera_height: float = setting(
        0.0, "Metres from the ground to the lens; 0 turns the grid off", 0.0, 50.0, live=True
    )
    camera_pitch: float = setting(
        0.0, "Degrees by which the camera looks below the horizon", -45.0, 90.0, live=True
    )
    camera_yaw: float = setting(
        0.0, "Degrees by which it looks left of grid_frame's x axis", -180.0, 180.0, live=True
    )
    camera_x: float = setting(0.0, "Metres ahead of grid_frame's origin", -50.0, 50.0, live=True)
    camera_y: float = setting(0.0, "Metres left of grid_frame's origin", -50.0, 50.0, live=True)
    grid_frame: str = setting("base_footprint", "A frame whose xy plane is the ground", live=True)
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


@dataclass(frozen=True)
class Lens:
    """A calibration for pictures of `width` x `height` pixels, in the terms of CameraInfo."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not np.isfinite(numbers).all() or min(self.width, self.height, self.fx, self.fy) <= 0:
            raise InputError("the camera is not calibrated")
        lengths = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
        if any(self.distortion) and len(self.distortion) not in lengths.get(self.model, ()):
            raise InputError(
                f"cannot use the distortion model {self.model!r} "
                f"with {len(self.distortion)} coefficients"
            )

    def project(self, rays: np.ndarray) -> np.ndarray:
        """The pixels (n, 2) that see the rays (n, 2), given as x/z and y/z."""
        if self.model == "equidistant":
            coefficients = np.array(self.distortion if any(self.distortion) else (0.0,) * 4)
            rays = cv2.fisheye.distortPoints(rays[None], np.eye(3), coefficients)[0]
        elif any(self.distortion):
            still, coefficients = np.zeros(3), np.array(self.distortion)
            # In pieces, because OpenCV also returns a large Jacobian.
            pieces = np.array_split(np.c_[rays, np.ones(len(rays))], len(rays) // 8192 + 1)
            rays = np.concatenate(
                [cv2.projectPoints(p, still, still, np.eye(3), coefficients)[0] for p in pieces]
            )[:, 0]
        return rays * (self.fx, self.fy) + (self.cx, self.cy)

    def reach(self) -> float:
        """The length of ray past which the polynomial folds the world back into the picture."""
        lengths = np.tan(np.linspace(0, np.radians(89), 1000))
        columns = self.project(np.c_[lengths, np.zeros_like(lengths)])[:, 0]
        return float(lengths[np.argmin(np.append(np.diff(columns) > 0, False))])


class GroundGrid:
    """Looks up each cell in masks of one size. `rotation` is that of `ViewSettings`."""

    def __init__(
        self, lens: Lens, settings: GroundSettings, shape: tuple[int, ...], rotation: int = 0
    ) -> None:
        height, width = shape
        scale = np.array([width / lens.width, height / lens.height])
        if abs(scale[0] / scale[1] - 1) > 0.02:
            raise InputError(
                f"the calibration is for {lens.width}x{lens.height} frames, not {width}x{height}"
            )
        rays, in_front = _rays(settings, rotation)
        seen = in_front & (np.hypot(*rays.T) <= lens.reach())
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
