"""Keyframes, with what the vehicle's other sensors add to them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadseg_ros.adaptation.vehicle.standing import standing_cells
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.geometry.projection import Framing, Projection
from roadseg_ros.settings import MountSettings


@dataclass(frozen=True)
class Calibration:
    """All that places a keyframe's picture on the vehicle, given TF."""

    framing: Framing
    camera_frame: str
    mount: MountSettings


@dataclass(frozen=True, eq=False)
class OtherView:
    """The picture of an earlier or later keyframe, projected from the frame of the one at hand."""

    bgr: np.ndarray
    valid: np.ndarray
    projection: Projection


@dataclass(frozen=True, eq=False, kw_only=True)
class LocatedKeyframe(Keyframe):
    """Places are (n, 3) metres in the vehicle's frame, as it stood when the picture was taken."""

    projection: Projection
    points: np.ndarray | None = None  # Of the range sensor.
    path: np.ndarray | None = None  # Where the vehicle's origin went next, in order.
    other_views: tuple[OtherView, ...] = ()

    @property
    def camera_height(self) -> float:
        """The measure of all distances, so that the same rules suit a lorry and a toy."""
        return float(self.projection.mount[2, 3])

    @cached_property
    def standing(self) -> np.ndarray | None:
        """The cells in which the range sensor, if there is one, finds an obstacle."""
        return None if self.points is None else standing_cells(self.projection, self.points)
