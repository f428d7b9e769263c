"""Lays each frame's labels on the ground, at the mount and the pose of its time."""

from __future__ import annotations

from collections import deque
from functools import cached_property

import numpy as np

from roadseg_ros.classes import ROAD_SCENE, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.view import Window
from roadseg_ros.geometry.costmap import Costmap
from roadseg_ros.geometry.fan import Fan, Sweep
from roadseg_ros.geometry.grid import GroundGrid
from roadseg_ros.geometry.ground import GroundView
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.link import SECOND, LatePoseError, NoPoseError
from roadseg_ros.geometry.mount import find_mount
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.geometry.projection import Framing, Projection
from roadseg_ros.geometry.settings import GroundSettings

_AHEAD = 0.1  # Seconds for which the newest pose is carried on, so that no frame waits for TF.
_WAITING = 32  # Sweeps whose poses are later than that.
_FARTHEST = 1e8  # Metres. Far beyond, floating point could not tell one cell from the next.
_SAME_MOUNT = np.array([0.001, 0.001, 0.001, 0.005])  # Radians for the axes, and metres.


class Layout:
    """The tables for one lens, mount and window. Each is made when it is first needed."""

    def __init__(self, view: GroundView, settings: GroundSettings) -> None:
        self.view, self._settings = view, settings

    @cached_property
    def grid(self) -> GroundGrid:
        return GroundGrid(self.view, self._settings)

    @cached_property
    def fan(self) -> Fan:
        return Fan(self.view, self._settings)

    def fits(self, lens: Lens, mount: np.ndarray, window: Window) -> bool:
        own = self.view.projection
        same_mount = (np.abs(mount - own.mount) <= _SAME_MOUNT).all()
        return bool(same_mount) and window is self.view.window and lens == own.framing.lens


class GroundMapper:
    """`rotation` is that of `ViewSettings`. Raises InputError for bad `class_costs`."""

    def __init__(
        self, settings: GroundSettings, classes: Classes, poses: Poses, rotation: int = 0
    ) -> None:
        self.settings, self.classes, self.poses = settings, classes, poses
        self.costs, self._rotation = settings.costs(classes), rotation
        self._layout: Layout | None = None
        self._waiting: deque[tuple[int, Sweep]] = deque(maxlen=_WAITING)
        self.forget()

    def forget(self) -> None:
        """Start the costmap afresh."""
        settings = self.settings
        self.costmap = Costmap(
            settings.max_range, settings.costmap_resolution, settings.costmap_memory
        )
        self.fused_ns: int | None = None  # The stamp of the newest frame in the costmap.

    def layout(self, lens: Lens, camera_frame: str, stamp_ns: int, window: Window) -> Layout:
        """Raises InputError, which says what is missing."""
        if not self.classes.drivable:
            raise InputError("the model has no drivable class: train it with --drivable")
        mount = find_mount(
            self.settings, self._rotation, self.poses, camera_frame, stamp_ns, _AHEAD
        )
        if self._layout is None or not self._layout.fits(lens, mount, window):
            projection = Projection(Framing.of_frame(lens, window.frame_shape), mount)
            self._layout = Layout(GroundView(projection, window), self.settings)
        return self._layout

    def pose(self, stamp_ns: int, ahead_s: float = _AHEAD) -> np.ndarray:
        """The vehicle's in the odometry frame. Raises NoPoseError."""
        settings = self.settings
        return self.poses.lookup(settings.odom_frame, settings.grid_frame, stamp_ns, ahead_s)

    def fuse(self, sweep: Sweep, stamp_ns: int) -> None:
        """Add a sweep to the costmap, now or when its pose has come."""
        if self._waiting and stamp_ns <= self._waiting[-1][0]:
            self._waiting.clear()
        self._waiting.append((stamp_ns, sweep))
        while self._waiting:
            stamp_ns, sweep = self._waiting[0]
            try:
                self._add(sweep, stamp_ns, self.pose(stamp_ns))
            except LatePoseError:
                return
            except NoPoseError:
                pass
            self._waiting.popleft()

    def _add(self, sweep: Sweep, stamp_ns: int, pose: np.ndarray) -> None:
        if np.abs(pose).max() > _FARTHEST:
            raise NoPoseError("the pose is not on this planet")
        if self.fused_ns is not None:
            frames = self.settings.odom_frame, self.settings.grid_frame
            # From a little earlier: a jump may have come after the last pose was carried on.
            start = self.fused_ns - (round(_AHEAD * SECOND) if stamp_ns >= self.fused_ns else 0)
            try:
                self.poses.check_smooth(*frames, start, stamp_ns)
            except NoPoseError:  # What the map holds is no longer where it seems to be.
                self.forget()
        self.costmap.add(sweep, pose, stamp_ns / SECOND)
        self.fused_ns = stamp_ns


def warm_up() -> None:
    """Compile or load the kernels, so that the first frame on the ground is not late."""
    settings = GroundSettings(camera_height=0.1, max_range=1.0, grid_resolution=1.0)
    mapper = GroundMapper(settings, ROAD_SCENE, Poses())
    labels, window = np.zeros((8, 8), np.uint8), Window((8, 8), np.s_[0:8, 0:8])
    layout = mapper.layout(Lens(8, 8, 8.0, 8.0, 4.0, 4.0), "", 0, window)
    layout.grid.occupancy(labels, ROAD_SCENE)
    sweep = layout.fan.sweep(labels, labels, mapper.costs, labels == 0)
    sweep.free_space()
    mapper.costmap.add(sweep, np.eye(4), 0.0)
    mapper.costmap.occupancy()
