"""All that the segmenter publishes about a frame. Outputs cost nothing until subscribed."""

from __future__ import annotations

import copy
import math
from functools import lru_cache

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from roadseg_ros import topic_names
from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.paint import colorize, overlay
from roadseg_ros.geometry.ground import GroundGrid, GroundSettings
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.nodes.segmenter.camera import Camera
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode
from roadseg_ros.segmenter import Segmentation

try:
    from vision_msgs.msg import LabelInfo, VisionClass
except ImportError:
    LabelInfo = None

_ground_grid = lru_cache(maxsize=1)(GroundGrid)


class Outputs:
    def __init__(self, node: ManagedNode) -> None:
        self._mask = node.advertise(Image, topic_names.MASK)
        self._confidence = node.advertise(Image, topic_names.CONFIDENCE)
        self._color = node.advertise(Image, topic_names.COLOR)
        self._overlay = node.advertise(Image, topic_names.OVERLAY)
        self._info = node.advertise(CameraInfo, topic_names.MASK_INFO)
        self._grid = node.advertise(OccupancyGrid, topic_names.GRID)
        self._label_info = LabelInfo and node.advertise(
            LabelInfo, topic_names.LABEL_INFO, topics.LATCHED
        )

    @property
    def mask_subscribers(self) -> int:
        return self._mask.get_subscription_count()

    @property
    def wants_info(self) -> bool:
        return bool(self._info.get_subscription_count()) or self.wants_grid

    @property
    def wants_grid(self) -> bool:
        return bool(self._grid.get_subscription_count())

    def publish_classes(self, classes: Classes) -> None:
        if self._label_info:
            names = [*enumerate(classes.names), (UNKNOWN, "unknown")]
            class_map = [VisionClass(class_id=i, class_name=name) for i, name in names]
            self._label_info.publish(LabelInfo(class_map=class_map))

    def publish_images(
        self, header: Header, frame: np.ndarray, result: Segmentation, classes: Classes
    ) -> None:
        for publisher, encoding, draw in (
            (self._mask, "mono8", lambda: result.labels),
            (self._confidence, "mono8", lambda: result.confidence),
            (self._color, "rgb8", lambda: colorize(result.labels, classes)),
            (self._overlay, "rgb8", lambda: overlay(frame, result.labels, classes)),
        ):
            if publisher.get_subscription_count():
                publisher.publish(topics.image_message(draw(), encoding, header))

    def publish_info(self, header: Header, camera: Camera) -> None:
        if camera.info is not None and self._info.get_subscription_count():
            info = copy.copy(camera.info)
            info.header = header
            self._info.publish(info)

    def publish_grid(
        self,
        header: Header,
        labels: np.ndarray,
        classes: Classes,
        camera: Camera,
        ground: GroundSettings,
        rotation: int,
    ) -> None:
        """Raises InputError, which says what is missing."""
        if not classes.drivable:
            raise InputError("the model has no drivable class: train it with --drivable")
        if camera.info is None:
            raise InputError(f"waiting for {camera.info_topic}")
        lens = Lens.from_info(camera.info, camera.base)
        cells = _ground_grid(lens, ground, labels.shape, rotation).occupancy(labels, classes)
        message = OccupancyGrid(header=Header(stamp=header.stamp, frame_id=ground.grid_frame))
        message.info.map_load_time = header.stamp
        message.info.resolution = float(ground.grid_resolution)
        message.info.height, message.info.width = cells.shape
        pose, (x, y, yaw) = message.info.origin, ground.origin
        pose.position.x, pose.position.y = float(x), float(y)
        pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
        message.data.frombytes(cells.tobytes())
        self._grid.publish(message)
