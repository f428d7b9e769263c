"""Feeds a pose buffer from /tf, /tf_static and `odom`."""

from __future__ import annotations

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from roadseg_ros import topic_names
from roadseg_ros.geometry.poses import Poses

try:
    from tf2_msgs.msg import TFMessage
except ImportError:  # ROS from pip has none, which leaves odometry and the camera_* settings.
    TFMessage = None

_MOVING = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)  # Fits any publisher.
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class PoseListener:
    """Each message wakes the executor, so listen only while the poses are needed."""

    def __init__(self, node: Node, poses: Poses) -> None:
        self._node, self.poses = node, poses
        self._subscriptions: list[Subscription] = []

    def listen(self, wanted: bool) -> None:
        """Subscribe or unsubscribe, unless that is so already."""
        poses, subscribe = self.poses, self._node.create_subscription
        if not wanted:
            while self._subscriptions:
                self._node.destroy_subscription(self._subscriptions.pop())
        elif not self._subscriptions:
            self._subscriptions = [
                subscribe(Odometry, topic_names.ODOM, lambda m: poses.add_odometry(m), _MOVING)
            ]
            if TFMessage:
                self._subscriptions += [
                    subscribe(TFMessage, topic_names.TF, lambda m: poses.add_tf(m), _MOVING),
                    subscribe(
                        TFMessage, topic_names.TF_STATIC, lambda m: poses.add_tf(m, True), _STATIC
                    ),
                ]
