"""Rigid motions as 4x4 matrices. A frame's pose takes points from that frame to its parent."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np


def from_quaternion(position: Sequence[float], xyzw: Sequence[float]) -> np.ndarray:
    """The quaternion need not have unit length."""
    x, y, z, w = xyzw
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array([
        [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position[0]],
        [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position[1]],
        [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position[2]],
        [0.0, 0.0, 0.0, 1.0],
    ])  # fmt: skip


def quaternion(roll: float, pitch: float, yaw: float) -> tuple[float, float, float, float]:
    """The x, y, z and w for radians about the fixed x, y and z axes, as in a URDF."""
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(a / 2), math.sin(a / 2)) for a in (roll, pitch, yaw))
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def from_angles(position: Sequence[float], roll: float, pitch: float, yaw: float) -> np.ndarray:
    return from_quaternion(position, quaternion(roll, pitch, yaw))


def angles(pose: np.ndarray) -> tuple[float, float, float]:
    """The roll, pitch and yaw that `from_angles` takes."""
    level = math.hypot(pose[0, 0], pose[1, 0])
    pitch = math.atan2(-pose[2, 0], level)
    if level < 1e-6:  # Straight up or down, roll and yaw are the same turn.
        return 0.0, pitch, math.atan2(-pose[0, 1], pose[1, 1])
    return math.atan2(pose[2, 1], pose[2, 2]), pitch, math.atan2(pose[1, 0], pose[0, 0])


def invert(pose: np.ndarray) -> np.ndarray:
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return inverse


def apply(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (..., 3) of the pose's frame, in its parent."""
    return points @ pose[:3, :3].T + pose[:3, 3]
