"""The images that the segmenter publishes for a frame. They cost nothing until subscribed."""

from __future__ import annotations

import copy

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from roadseg_ros import topic_names
from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.frame.paint import colorize, overlay
from roadseg_ros.nodes.segmenter.camera import Camera
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode
from roadseg_ros.segmenter import Segmentation

try:
    from vision_msgs.msg import LabelInfo, VisionClass
except ImportError:
    LabelInfo = None


class Outputs:
    def __init__(self, node: ManagedNode) -> None:
        self._mask = node.advertise(Image, topic_names.MASK)
        self._confidence = node.advertise(Image, topic_names.CONFIDENCE)
        self._color = node.advertise(Image, topic_names.COLOR)
        self._overlay = node.advertise(Image, topic_names.OVERLAY)
        self._info = node.advertise(CameraInfo, topic_names.MASK_INFO)
        self._label_info = LabelInfo and node.advertise(
            LabelInfo, topic_names.LABEL_INFO, topics.LATCHED
        )

    @property
    def mask_subscribers(self) -> int:
        return self._mask.get_subscription_count()

    @property
    def wants_info(self) -> bool:
        return bool(self._info.get_subscription_count())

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
