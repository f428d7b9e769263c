"""The outputs on the ground. None of them is left saying "free" once nothing is seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from nav_msgs.msg import OccupancyGrid
from rclpy.publisher import Publisher
from sensor_msgs.msg import LaserScan, PointCloud2
from std_msgs.msg import Header

from roadseg_ros import topic_names
from roadseg_ros.frame.paint import overlay
from roadseg_ros.geometry.fan import Sweep
from roadseg_ros.geometry.link import SECOND
from roadseg_ros.geometry.mapper import GroundMapper, Layout
from roadseg_ros.nodes.segmenter.ground_messages import cloud_message, grid_message, scan_message
from roadseg_ros.nodes.segmenter.scan_frame import ScanFrame
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode
from roadseg_ros.segmenter import Segmentation

_NOWHERE = np.empty((0, 2))


@dataclass
class Output:
    """A publisher that can take back what it said last.

    It does so once and then falls silent, so that its consumers' own timeouts stop the vehicle.
    """

    publisher: Publisher
    _unknown: Callable[[Time], Any] | None = None

    @property
    def wanted(self) -> bool:
        return bool(self.publisher.get_subscription_count())

    def say(self, message: Any, unknown: Callable[[Header], Any]) -> None:
        self.publisher.publish(message)
        frame = message.header.frame_id
        self._unknown = lambda stamp: unknown(Header(stamp=stamp, frame_id=frame))

    def retract(self, stamp: Time) -> None:
        if self._unknown is not None:
            self.publisher.publish(self._unknown(stamp))
            self._unknown = None


class GroundOutputs:
    def __init__(self, node: ManagedNode) -> None:
        self._all = self.grid, self.costmap, self.scan, self.obstacles, self.ground = [
            Output(node.advertise(kind, topic, qos))
            for kind, topic, qos in (
                (OccupancyGrid, topic_names.GRID, topics.LATCHED),
                (OccupancyGrid, topic_names.COSTMAP, topics.LATCHED),
                (LaserScan, topic_names.SCAN, topics.RELIABLE),
                (PointCloud2, topic_names.OBSTACLES, topics.RELIABLE),
                (PointCloud2, topic_names.GROUND, topics.RELIABLE),
            )
        ]
        self._scan_frame = ScanFrame(node)

    @property
    def wanted(self) -> bool:
        return any(output.wanted for output in self._all)

    @property
    def wanted_for_driving(self) -> bool:
        """`ground` is only for looking at, so RViz alone is no cause for a warning."""
        return any(output.wanted for output in self._all if output is not self.ground)

    @property
    def wants_sweep(self) -> bool:
        return self.scan.wanted or self.obstacles.wanted or self.costmap.wanted

    def retract(self, stamp: Time, unwanted_only: bool = False) -> None:
        """An unwanted output is not kept current, and a latched one would greet a latecomer."""
        for output in self._all:
            if not (unwanted_only and output.wanted):
                output.retract(stamp)

    def publish_grid(
        self, stamp: Time, mapper: GroundMapper, layout: Layout, result: Segmentation | None
    ) -> None:
        """Without a `result`, all is unknown."""
        if not self.grid.wanted:
            return
        header, occupancy = _header(stamp, mapper), (unknown := layout.grid.unknown)
        if result is not None:
            occupancy = layout.grid.occupancy(result.labels, mapper.classes, result.obstacles)
        self.grid.say(grid_message(header, occupancy), lambda later: grid_message(later, unknown))

    def publish_ground(
        self, stamp: Time, mapper: GroundMapper, layout: Layout, frame: np.ndarray,
        result: Segmentation,
    ) -> None:  # fmt: skip
        if not self.ground.wanted:
            return
        places, pixels = layout.grid.centres
        colors = frame.reshape(result.labels.size, -1).take(pixels, axis=0)[None]
        colors = colors[..., 0] if colors.shape[2] == 1 else colors
        labels = result.labels.take(pixels)[None]
        rgb = overlay(colors, labels, mapper.classes)[0] if len(pixels) else np.empty((0, 3))
        message = cloud_message(_header(stamp, mapper), places, rgb)
        self.ground.say(message, lambda later: cloud_message(later, _NOWHERE, rgb[:0]))

    def publish_free_space(self, stamp: Time, mapper: GroundMapper, sweep: Sweep) -> None:
        if not (self.scan.wanted or self.obstacles.wanted):
            return
        fan, (ranges, edge) = sweep.fan, sweep.free_space()
        if not len(edge) and np.isnan(ranges).all():
            self.scan.retract(stamp)
            self.obstacles.retract(stamp)
            return
        frame = self._scan_frame.place(stamp, mapper.settings.grid_frame, fan.foot)
        if self.scan.wanted:
            message = scan_message(Header(stamp=stamp, frame_id=frame), fan, ranges)
            self.scan.say(message, lambda later: scan_message(later, fan, ranges * np.nan))
        if self.obstacles.wanted:
            message = cloud_message(_header(stamp, mapper), edge)
            self.obstacles.say(message, lambda later: cloud_message(later, _NOWHERE))

    def publish_costmap(self, mapper: GroundMapper, fused_ns: int) -> None:
        seconds, rest = divmod(fused_ns, SECOND)
        header = Header(stamp=Time(sec=seconds, nanosec=rest), frame_id=mapper.settings.odom_frame)
        occupancy = mapper.costmap.occupancy()
        message = grid_message(header, occupancy)
        self.costmap.say(message, lambda later: grid_message(later, occupancy.lethal_only()))


def _header(stamp: Time, mapper: GroundMapper) -> Header:
    return Header(stamp=stamp, frame_id=mapper.settings.grid_frame)
