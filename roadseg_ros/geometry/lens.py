"""A camera's calibration: from rays to pixels and back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.topic_names import COMPRESSED_SUFFIX


def is_rectified(image_topic: str) -> bool:
    """Whether the topic is named like `image_rect`."""
    return "rect" in image_topic.removesuffix(COMPRESSED_SUFFIX).rpartition("/")[2].split("_")


def _distort(x: np.ndarray, y: np.ndarray, *coefficients: float) -> np.ndarray:
    """OpenCV's usual terms, without the Jacobian that takes most of its time."""
    k1, k2, p1, p2, k3, k4, k5, k6 = coefficients
    r2 = x * x + y * y
    scale = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    scale += 2 * (p1 * y + p2 * x)
    return np.array([x * scale + p2 * r2, y * scale + p1 * r2]).T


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

    @classmethod
    def from_info(cls, info: Any, image_topic: str = "") -> Lens:
        """From a CameraInfo of rclpy or rosbags.

        K and D describe the raw picture and P the rectified one, both before any region is cut.
        """
        k, d, p = (getattr(info, name) for name in ("kdp" if hasattr(info, "k") else "KDP"))
        rectified = is_rectified(image_topic)
        matrix = np.reshape(p if rectified else k, (3, -1)).tolist()
        return cls(
            width=info.roi.width or info.width,
            height=info.roi.height or info.height,
            fx=matrix[0][0],
            fy=matrix[1][1],
            cx=matrix[0][2] - info.roi.x_offset,
            cy=matrix[1][2] - info.roi.y_offset,
            model="plumb_bob" if rectified else info.distortion_model,
            distortion=() if rectified else tuple(map(float, d)),
        )

    def scale_to(self, shape: tuple[int, ...]) -> np.ndarray:
        """How much wider and higher frames of this shape are. Raises InputError for cut ones."""
        height, width = shape[:2]
        scale = np.array([width / self.width, height / self.height])
        if abs(scale[0] / scale[1] - 1) > 0.02:
            raise InputError(
                f"the calibration is for {self.width}x{self.height} frames, not {width}x{height}"
            )
        return scale

    def project(self, rays: np.ndarray) -> np.ndarray:
        """The pixels (n, 2) that see the rays (n, 2), given as x/z and y/z."""
        if not len(rays):
            return rays
        if self.model == "equidistant":
            rays = cv2.fisheye.distortPoints(rays[None], np.eye(3), self._coefficients)[0]
        elif any(self.distortion[8:]):
            still, coefficients = np.zeros(3), self._coefficients
            # In pieces, because OpenCV also returns a large Jacobian.
            pieces = np.array_split(np.c_[rays, np.ones(len(rays))], len(rays) // 8192 + 1)
            rays = np.concatenate(
                [cv2.projectPoints(p, still, still, np.eye(3), coefficients)[0] for p in pieces]
            )[:, 0]
        elif any(self.distortion):
            rays = _distort(*rays.T, *(*self.distortion, 0, 0, 0, 0)[:8])
        return rays * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `project`, with NaN for a pixel that no ray reaches."""
        rays = (pixels - np.array([self.cx, self.cy])) / (self.fx, self.fy)
        if not len(rays) or not (self.model == "equidistant" or any(self.distortion)):
            return rays
        library = cv2.fisheye if self.model == "equidistant" else cv2
        rays = library.undistortPoints(rays[:, None], np.eye(3), self._coefficients)[:, 0]
        # OpenCV iterates a few times and does not say whether that was enough.
        missed = np.hypot(*(self.project(rays) - pixels).T) > 0.005 * self.width
        rays[missed | (np.hypot(*rays.T) > self.reach)] = np.nan
        return rays

    @property
    def _coefficients(self) -> np.ndarray:
        return np.array(self.distortion if any(self.distortion) else (0.0,) * 4)

    @cached_property
    def reach(self) -> float:
        """The length of ray past which the polynomial folds the world back into the picture."""
        lengths = np.tan(np.linspace(0, np.radians(89), 1000))
        columns = self.project(np.c_[lengths, np.zeros_like(lengths)])[:, 0]
        return float(lengths[np.argmin(np.append(np.diff(columns) > 0, False))])
