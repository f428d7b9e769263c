"""Between points around the vehicle and the pixels of a frame, or of its small upright picture."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from roadseg_ros.frame.picture import HEIGHT, WIDTH
from roadseg_ros.frame.view import Window
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.lens import Lens


@dataclass(frozen=True)
class Framing:
    """How an image of `size` is cut from the calibrated picture, turned and stretched."""

    lens: Lens
    box: tuple[float, float, float, float]  # Left, top, width and height, in the lens's pixels.
    size: tuple[int, int]  # Width and height.
    rotation: int = 0  # Clockwise degrees.

    @classmethod
    def of_frame(cls, lens: Lens, shape: tuple[int, ...]) -> Framing:
        """For whole frames, and so for masks. Raises InputError if the lens does not fit them."""
        lens.scale_to(shape)
        return cls(lens, (0, 0, lens.width, lens.height), (shape[1], shape[0]))

    @classmethod
    def of_picture(cls, lens: Lens, window: Window, rotation: int) -> Framing:
        """For what `View.picture` makes of such frames."""
        (rows, columns), (sx, sy) = window.area, lens.scale_to(window.frame_shape).tolist()
        width, height = columns.stop - columns.start, rows.stop - rows.start
        box = columns.start / sx, rows.start / sy, width / sx, height / sy
        return cls(lens, box, (WIDTH, HEIGHT), rotation)

    def from_lens(self, pixels: np.ndarray) -> np.ndarray:
        x, y = ((pixels + 0.5 - self.box[:2]) / self.box[2:]).T
        for _ in range(self.rotation // 90):
            x, y = 1 - y, x
        return np.array([x, y]).T * self.size - 0.5

    def to_lens(self, pixels: np.ndarray) -> np.ndarray:
        x, y = ((pixels + 0.5) / self.size).T
        for _ in range(self.rotation // 90):
            x, y = y, 1 - x
        return np.c_[x, y] * self.box[2:] + self.box[:2] - 0.5


@dataclass(frozen=True, eq=False)
class Projection:
    """Points are (n, 3) metres in the vehicle's frame. Pixels are (n, 2) x and y, whole at centres.

    `mount` is from `find_mount`. With `pose @ mount`, points are in the odometry frame instead.
    """

    framing: Framing
    mount: np.ndarray

    def to_pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's pixel, NaN if the lens cannot see it, and whether that is in the image."""
        lens, inverse = self.framing.lens, rigid.invert(self.mount)
        # Each coordinate is kept together in memory, on which NumPy is several times faster.
        x, y, depth = inverse[:3, :3] @ points.T + inverse[:3, 3:]
        in_front = (depth > 1e-3) & (x * x + y * y <= (lens.reach * depth) ** 2)
        rays = np.array([x[in_front], y[in_front]]) / depth[in_front]
        u, v = pixels = np.full((2, len(points)), np.nan)
        u[in_front], v[in_front] = self.framing.from_lens(lens.project(rays.T)).T
        width, height = self.framing.size
        return pixels.T, (u >= -0.5) & (v >= -0.5) & (u + 0.5 < width) & (v + 0.5 < height)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The direction (n, 3) in which each pixel looks, one metre deep."""
        rays = self.framing.lens.rays(self.framing.to_lens(pixels))
        return np.c_[rays, np.ones(len(rays))] @ self.mount[:3, :3].T

    def to_ground(self, pixels: np.ndarray) -> np.ndarray:
        """The point of the plane z = 0 that each pixel sees, or NaN above the horizon."""
        rays = self.rays(pixels)
        fall = np.where(rays[:, 2] < -1e-6, -rays[:, 2], np.nan)
        return self.mount[:3, 3] + rays * (self.mount[2, 3] / fall)[:, None]
