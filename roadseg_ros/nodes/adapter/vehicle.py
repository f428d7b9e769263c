"""The adapter node's subscriptions to the vehicle's sensors."""

from __future__ import annotations

from collections import deque

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from roadseg_ros import topic_names
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.vehicle.future import MAX_WAITING
from roadseg_ros.adaptation.vehicle.located import Calibration
from roadseg_ros.adaptation.vehicle.report import describe_sources
from roadseg_ros.adaptation.vehicle.sensors import Sensors
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.follower import Follower
from roadseg_ros.nodes.support.pose_listener import PoseListener

_AT_ONCE = 2  # A stop releases many keyframes together, which would overflow the worker's queue.


class Vehicle:
    """Subscribes only if the adapter's rule can use the sensors. For the executor's thread."""

    def __init__(self, node: Node, adapter: Adapter) -> None:
        self._node, self._sources, self._wanted = node, adapter.sources, adapter.uses_sensors
        self._listener = PoseListener(node)
        self._sensors = Sensors(self._listener.poses)
        self._clouds = Follower(node, lambda cloud, _: self._sensors.add_cloud(cloud))
        self._calibration: Calibration | str = "the segmenter has sent no calibration"
        self._ready: deque[Keyframe] = deque(maxlen=2 * MAX_WAITING)
        if self._wanted:
            self._listener.open()
            self._calibrations = node.create_subscription(
                String, topic_names.KEYFRAME_CALIBRATION, self._on_calibration, topics.LATCHED
            )
        self.connect()

    def connect(self) -> None:
        """Bring the subscriptions in line with the ROS graph."""
        if self._wanted:
            self._clouds.follow(self._node.resolve_topic_name(topic_names.POINTS), PointCloud2)

    def close(self) -> None:
        self._listener.close()
        self._clouds.close()
        if self._wanted:
            self._node.destroy_subscription(self._calibrations)

    def locate(self, keyframe: Keyframe) -> list[Keyframe]:
        """Take a keyframe, and return those to learn from now."""
        self._ready += self._sensors.locate(keyframe, self._calibration)
        return [self._ready.popleft() for _ in range(min(len(self._ready), _AT_ONCE))]

    def forget_keyframes(self) -> None:
        self._sensors.flush()
        self._ready.clear()

    def values(self) -> dict[str, str | int]:
        """For the diagnostics."""
        sources = describe_sources(self._sources, self._sensors)
        return {
            "keyframes_waiting": self._sensors.waiting + len(self._ready),
            **{f"source_{name}": state for name, state in sources.items()},
            "tf": "available" if self._listener.has_tf else "tf2_msgs is not installed",
        }

    def _on_calibration(self, message: String) -> None:
        self._calibration = topics.read_calibration(message)
