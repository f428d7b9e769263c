"""Feeds a `Poses` from /tf, /tf_static and odom. Without tf2_msgs, from odom alone."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from roadseg_ros import topic_names
from roadseg_ros.errors import InputError
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.polled import Polled

try:
    from tf2_msgs.msg import TFMessage
except ImportError:
    TFMessage = None

# Best effort connects to every publisher, and a lost pose is interpolated.
_STREAM = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class PoseListener:
    """It costs nothing while closed. `open` and `close` may be called again and again."""

    has_tf = TFMessage is not None

    def __init__(self, node: Node, group: Polled | None = None) -> None:
        self.poses = Poses()
        self._node, self._group = node, group
        self._subscriptions: list[Subscription] = []

    def open(self) -> None:
        if self._subscriptions:
            return
        subscribe = partial(self._node.create_subscription, callback_group=self._group)
        self._subscriptions = [
            subscribe(Odometry, topic_names.ODOM, self.poses.add_odometry, _STREAM)
        ]
        if self.has_tf:
            self._subscriptions += [
                subscribe(TFMessage, topic_names.TF, self._take_tf, _STREAM, raw=True),
                subscribe(
                    TFMessage,
                    topic_names.TF_STATIC,
                    partial(self.poses.add_tf, static=True),
                    topics.STATIC_TF,
                ),
            ]

    def _take_tf(self, data: bytes) -> None:
        with suppress(InputError):  # The middleware too drops what it cannot deserialise.
            self.poses.add_serialized_tf(data)

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
