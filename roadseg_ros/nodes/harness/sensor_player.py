"""A bag's calibration, TF, odometry and point clouds, published beside its frames."""

from __future__ import annotations

from collections.abc import Iterable
from posixpath import dirname, join
from typing import Any

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, PointCloud2, PointField

from roadseg_ros.geometry.lens import is_rectified
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.pose_listener import TFMessage
from roadseg_ros.topic_names import CAMERA_INFO, ODOM, POINTS, TF, TF_STATIC

_STREAM = QoSProfile(depth=100)
_LISTS = {"transforms": TransformStamped, "fields": PointField}


class SensorPlayer:
    """CameraInfo goes beside `image`. The rest goes under `prefix`, away from a real robot's."""

    def __init__(self, node: Node, image: str, prefix: str, recorded_image: str) -> None:
        self._rectified = is_rectified(recorded_image)
        streams = {
            TF: (TFMessage, _STREAM),
            TF_STATIC: (TFMessage, topics.STATIC_TF),
            ODOM: (Odometry, _STREAM),
            POINTS: (PointCloud2, topics.RELIABLE),
        }
        self._publishers: dict[str, Any] = {
            name: node.create_publisher(kind, join(prefix, name.strip("/")), qos)
            for name, (kind, qos) in streams.items()
            if kind
        }
        beside = join(dirname(image), CAMERA_INFO)
        self._publishers[CAMERA_INFO] = node.create_publisher(CameraInfo, beside, topics.LATCHED)

    def publish(self, sensed: Iterable[tuple[str, Any]]) -> None:
        """Takes `Frame.sensed`."""
        for name, fields in sensed:
            if publisher := self._publishers.get(name):
                message = _fill(publisher.msg_type(), fields)
                if name == CAMERA_INFO and self._rectified:  # The new topic's name does not say so.
                    message.k, message.d = message.p.reshape(3, 4)[:, :3].ravel(), []
                    message.distortion_model = "plumb_bob"
                publisher.publish(message)


def _fill(message: Any, source: Any) -> Any:
    """Copy a message of rosbags into one of rclpy. ROS 1 wrote some names in capitals."""
    for name in message.get_fields_and_field_types():
        own, value = (
            getattr(message, name),
            getattr(source, name if hasattr(source, name) else name.upper()),
        )
        if hasattr(own, "get_fields_and_field_types"):
            _fill(own, value)
        elif name in _LISTS:
            setattr(message, name, [_fill(_LISTS[name](), each) for each in value])
        elif name == "data":
            own.frombytes(value.tobytes())
        else:
            setattr(message, name, value.tolist() if hasattr(value, "tolist") else type(own)(value))
    return message
