"""The frame of the scan. Its rays must start below the lens, where TF has no frame yet."""

from __future__ import annotations

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from rclpy.publisher import Publisher

from roadseg_ros import topic_names
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode
from roadseg_ros.nodes.support.pose_listener import TFMessage


class ScanFrame:
    def __init__(self, node: ManagedNode) -> None:
        self._node = node
        self._name = f"{node.get_namespace()}/{topic_names.SCAN}".strip("/").replace("/", "_")
        self._publisher: Publisher | None = None
        self._placed: tuple[str, float, float] | None = None

    def place(self, stamp: Time, parent: str, foot: np.ndarray) -> str:
        """Put the frame on /tf_static unless it is there already, and return its name."""
        x, y = foot.tolist()
        if TFMessage and self._placed != (parent, x, y):
            self._publisher = self._publisher or self._node.create_publisher(
                TFMessage, topic_names.TF_STATIC, topics.LATCHED
            )
            link = TransformStamped(child_frame_id=self._name)
            link.header.stamp, link.header.frame_id = stamp, parent
            link.transform.translation.x, link.transform.translation.y = x, y
            self._publisher.publish(TFMessage(transforms=[link]))
            self._placed = parent, x, y
        return self._name
