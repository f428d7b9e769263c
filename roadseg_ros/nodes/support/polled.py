"""Subscriptions that are read when their messages are needed, and never wake the executor."""

from __future__ import annotations

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node


class Polled(ReentrantCallbackGroup):
    """A callback group. Waking rclpy's executor costs several times as much as a small message."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node = node

    def can_execute(self, entity: Any) -> bool:
        return False

    def poll(self) -> None:
        """Pass each waiting message to its callback, which takes only the message."""
        for each in [each for each in self._node.subscriptions if each.callback_group is self]:
            for _ in range(each.qos_profile.depth):
                with each.handle:
                    taken = each.handle.take_message(each.msg_type, each.raw)
                if taken is None:
                    break
                each.callback(taken[0])
