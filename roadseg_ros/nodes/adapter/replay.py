"""Whether the keyframes come from a recording, whose lessons must not replace the vehicle's."""

from __future__ import annotations

from contextlib import suppress

from rclpy.node import Node, NodeNameNonExistentError

from roadseg_ros.nodes.support.topics import IMAGE_TYPES
from roadseg_ros.topic_names import PLAYER_NODE

_PLAYERS = {"rosbag2_player", PLAYER_NODE}  # `ros2 bag play`, and `roadseg play`.
_UNDISCOVERED = "_NODE_NAME_UNKNOWN_"  # The graph may know a publisher before it knows its node.


def is_replay(node: Node, keyframes: str) -> bool | None:
    """Whether a player feeds the topic `keyframes`, or a segmenter that does. None if nobody does.

    Stamps cannot tell, since many cameras keep a clock of their own.
    """
    senders, cameras = node.get_publishers_info_by_topic(keyframes), set()
    for sender in senders:
        with suppress(NodeNameNonExistentError):
            name = sender.node_name, sender.node_namespace
            for topic, types in node.get_subscriber_names_and_types_by_node(*name):
                if IMAGE_TYPES.keys() & types:
                    cameras.add(topic)
    names = {info.node_name for each in cameras for info in node.get_publishers_info_by_topic(each)}
    if _PLAYERS & (names | {sender.node_name for sender in senders}):
        return True
    return False if names - {_UNDISCOVERED} else None
