"""Which of several adapters in one namespace works: the one that was activated first."""

from __future__ import annotations

import time
import uuid

from rclpy.node import Node
from std_msgs.msg import Empty

from roadseg_ros import topic_names


class Seniority:
    """An active adapter advertises a hidden topic, named after the time of its activation.

    Nothing is sent on it. The ROS graph reaches other computers and forgets a crashed node, and
    it gives all adapters the same order even where their clocks differ.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._prefix = node.resolve_topic_name(topic_names.MODEL) + topic_names.ADAPTER_SUFFIX
        self._own = f"{self._prefix}{time.time_ns():020}_{uuid.uuid4().hex[:8]}"
        self._publisher = node.create_publisher(Empty, self._own, 1)

    def others(self) -> list[str]:
        """The topics of the other active adapters, the eldest first."""
        return sorted(
            topic
            for topic, _ in self._node.get_topic_names_and_types()
            if topic.startswith(self._prefix)
            and topic != self._own
            and self._node.count_publishers(topic)  # A recorder may keep a topic alive.
        )

    def is_ahead_of(self, others: list[str]) -> bool:
        return all(self._own < other for other in others)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
