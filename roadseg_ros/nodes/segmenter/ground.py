"""Decides for each frame what may be said of the ground, and knows why when nothing may."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from roadseg_ros.classes import Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.view import Window
from roadseg_ros.geometry.fan import Sweep
from roadseg_ros.geometry.link import LatePoseError, NoPoseError
from roadseg_ros.geometry.mapper import GroundMapper
from roadseg_ros.geometry.poses import Poses, stamp_ns
from roadseg_ros.geometry.settings import GroundSettings
from roadseg_ros.nodes.segmenter import sight
from roadseg_ros.nodes.segmenter.camera import Camera
from roadseg_ros.nodes.segmenter.ground_outputs import GroundOutputs
from roadseg_ros.nodes.support.managed import ManagedNode, Report
from roadseg_ros.segmenter import Segmentation


@dataclass(frozen=True)
class Labelled:
    """A frame and its labels. `seconds` never goes back, whatever the stamps do."""

    header: Header
    seconds: float
    frame: np.ndarray
    window: Window
    result: Segmentation


class Ground:
    def __init__(self, node: ManagedNode, camera: Camera, poses: Poses) -> None:
        self.outputs, self._camera, self._poses = GroundOutputs(node), camera, poses
        self._key: tuple[object, ...] = ()
        self._stamp, self._fused_at = Time(), 0.0
        self._trouble = self._costmap_trouble = self._no_pose = ""
        self._pose_is_stale = self._had_pose = False
        self._blind_range = self._free_range = 0.0

    def tune(self, settings: GroundSettings, classes: Classes, rotation: int) -> None:
        """Raises InputError and changes nothing. The costmap is kept unless something changes."""
        if (key := (settings, classes, rotation)) != self._key:
            self._mapper = GroundMapper(settings, classes, self._poses, rotation)
            self._key, self._had_pose = key, False

    def forget(self) -> None:
        self._mapper.forget()

    def locate(self, header: Header, patience: float) -> np.ndarray | None:
        """The vehicle's pose for a frame, unless it is unknown or over `patience` seconds old."""
        self._stamp = header.stamp
        try:
            pose = self._mapper.pose(stamp_ns(header), patience)
        except NoPoseError as error:
            # A vehicle that never had odometry does without it.
            self._pose_is_stale = self._had_pose and isinstance(error, LatePoseError)
            self._no_pose = str(error)
            return None
        self._had_pose, self._pose_is_stale, self._no_pose = True, False, ""
        return pose

    def publish(self, seen: Labelled, blind: bool, repeated: bool, patience: float) -> None:
        """Call `locate` first. A frame that is `repeated` from another place is not fused."""
        self._trouble = ""
        try:
            self._publish(seen, blind or self._pose_is_stale, repeated, patience)
        except InputError as error:
            self._trouble = str(error)
            self.retract()

    def retract(self, unwanted_only: bool = False) -> None:
        """Say, under the last frame's stamp, that the ground is unknown."""
        self.outputs.retract(self._stamp, unwanted_only)

    def rest(self) -> None:
        """Nobody listens, and so nothing is amiss."""
        self._trouble = self._costmap_trouble = ""
        self._pose_is_stale = self._had_pose = False

    def add_to(self, report: Report, camera: str) -> None:
        """`camera` is the state of the node's `Sight`."""
        errors, warnings = [], []
        if self._pose_is_stale:
            errors.append(f"the pose is stale: {self._no_pose}")
        elif self._costmap_trouble and not self._trouble:
            warnings.append(f"no costmap: {self._costmap_trouble}")
        if self._trouble:
            warnings.append(f"no grid, scan or costmap: {self._trouble}")
        if self.outputs.wanted_for_driving:
            report.errors += errors
            report.warnings += warnings
        state = "ok" if self.outputs.wanted else "not subscribed"
        if camera != sight.OK:
            state = f"unknown, as the camera is {camera}"
        elif self._pose_is_stale or self._trouble:
            state = f"unknown: {self._trouble or 'the pose is stale'}"
        report.values |= {
            "ground": state,
            "blind_range_m": self._blind_range,
            "free_range_m": self._free_range,
        }

    def _publish(self, seen: Labelled, blind: bool, repeated: bool, patience: float) -> None:
        outputs, mapper, header, result = self.outputs, self._mapper, seen.header, seen.result
        lens, camera_frame = self._camera.calibration(header)
        layout = mapper.layout(lens, camera_frame, stamp_ns(header), seen.window)
        if blind:
            outputs.publish_grid(header.stamp, mapper, layout, None)
            self.retract()
            return
        if outputs.wants_sweep:
            sweep = layout.fan.sweep(
                result.labels, result.confidence, mapper.costs, result.obstacles
            )
            self._blind_range, self._free_range = layout.fan.blind_range, layout.fan.range_max
            outputs.publish_free_space(header.stamp, mapper, sweep)
            if not outputs.costmap.wanted:
                self._costmap_trouble = ""
            elif not repeated:
                self._fuse(seen, sweep, patience)
        outputs.publish_grid(header.stamp, mapper, layout, result)
        outputs.publish_ground(header.stamp, mapper, layout, seen.frame, result)

    def _fuse(self, seen: Labelled, sweep: Sweep, patience: float) -> None:
        mapper, before = self._mapper, self._mapper.fused_ns
        mapper.fuse(sweep, stamp_ns(seen.header))
        if mapper.fused_ns not in (None, before):
            self._fused_at, self._costmap_trouble = seen.seconds, ""
            self.outputs.publish_costmap(mapper, mapper.fused_ns)
        elif seen.seconds - self._fused_at >= patience:
            self._costmap_trouble = self._no_pose or "the stamps of the frames stand still"
            self.outputs.costmap.retract(seen.header.stamp)
