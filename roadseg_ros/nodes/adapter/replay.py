"""Whether the keyframes come from a recording, whose lessons must not replace the vehicle's."""

from __future__ import annotations

from contextlib import suppress

from rclpy.node import Node, NodeNameNonExistentError

from roadseg_ros.nodes.support.topics import IMAGE_TYPES
from roadseg_ros.topic_names import PLAYER_NODE

_PLAYERS = {"rosbag2_player", PLAYER_NODE}  # `ros2 bag play`, and `roadseg play`.


def _publishers(node: Node, topic: str) -> set[tuple[str, str]]:
    """Their nodes' names and namespaces. The graph may know a publisher before its node."""
    found = node.get_publishers_info_by_topic(topic)
    return {(i.node_name, i.node_namespace) for i in found if i.node_namespace.startswith("/")}


def is_replay(node: Node, keyframes: str) -> bool | None:
    """Whether a player feeds the topic `keyframes`, or a segmenter that does. None if nobody does.

    Stamps cannot tell, since many cameras keep a clock of their own.
    """
    senders, cameras = _publishers(node, keyframes), set()
    for sender in senders:
        with suppress(NodeNameNonExistentError):
            for topic, types in node.get_subscriber_names_and_types_by_node(*sender):
                if IMAGE_TYPES.keys() & types:
                    cameras |= _publishers(node, topic)
    if any(name in _PLAYERS for name, _ in senders | cameras):
        return True
    return False if cameras else None
