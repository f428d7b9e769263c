"""A subscription that suits whoever publishes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks

from roadseg_ros.nodes.support.burst import next_messages
from roadseg_ros.nodes.support.polled import Polled


class Follower:
    """A subscription to the newest message, which matches its publishers' quality of service.

    Best effort would connect to all of them, but it loses large frames that reliable does not.
    Fast messages may keep the executor from its other work for `burst` seconds at a time.
    """

    def __init__(
        self,
        node: Node,
        callback: Callable[[Any, dict[str, Any]], None],
        group: Polled | None = None,
    ) -> None:
        self._node, self._callback, self._group = node, callback, group
        self._subscription: Subscription | None = None
        self.burst, self._arrived_at = 0.0, -math.inf
        self._key: tuple[Any, ...] = ()
        self.publishers = 0
        self.lost = 0  # Messages that never arrived; not those that a newer one pushed out.

    def follow(self, topic: str, kind: type, take_latched: bool = False) -> None:
        """Subscribe, or subscribe anew if the publishers have changed. Call this now and then."""
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(topic)]
        self.publishers = len(offers)
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        latched = take_latched and {q.durability for q in offers} == {
            DurabilityPolicy.TRANSIENT_LOCAL
        }
        key = (topic, kind, reliable, latched)
        if key == self._key or (not offers and key[:2] == self._key[:2]):
            return
        self.close()
        qos = QoSProfile(
            depth=1,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        # Humble's rclpy passes no message info.
        with_info = hasattr(Subscription, "CallbackType") and not self._group
        callback: Any = self._deliver if with_info else lambda message: self._deliver(message, {})
        subscribe = partial(
            self._node.create_subscription, kind, topic, callback, qos, callback_group=self._group
        )
        events = SubscriptionEventCallbacks(message_lost=self._on_lost, use_default_callbacks=False)
        try:
            self._subscription = subscribe(event_callbacks=events)
        except RuntimeError:  # Not every middleware reports losses.
            self._subscription = subscribe()
        self._key = key

    def _deliver(self, message: Any, info: dict[str, Any]) -> None:
        start = time.monotonic()
        is_fast, self._arrived_at = start - self._arrived_at < self.burst, start
        self._callback(message, info)
        if is_fast and self._subscription:
            for taken in next_messages(self._subscription, self._node.context, start + self.burst):
                self._arrived_at = time.monotonic()
                self._callback(*taken)

    def _on_lost(self, event: Any) -> None:
        self.lost += event.total_count_change

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription, self._key = None, ()
