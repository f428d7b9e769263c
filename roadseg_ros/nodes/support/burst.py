"""Takes several messages of a fast topic for each time that the executor is woken."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from rclpy.context import Context
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription


def next_messages(
    subscription: Subscription, context: Context, deadline: float
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each message and its info as they come, until `deadline` on the monotonic clock.

    For each message, rclpy's executor twice builds a wait set of all the node's services, timers
    and topics, which costs a quarter as much as labelling. This waits as `wait_for_message` does.
    """
    with subscription.handle:
        wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, context.handle)
        while (seconds := deadline - time.monotonic()) > 0:
            wait_set.clear_entities()
            wait_set.add_subscription(subscription.handle)
            wait_set.wait(round(seconds * 1e9))
            if taken := subscription.handle.take_message(subscription.msg_type, False):
                yield taken
