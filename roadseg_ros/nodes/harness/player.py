"""Recorded frames, published as a camera would."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from roadseg_ros.io.frames.base import Frame
from roadseg_ros.nodes.harness.sensor_player import SensorPlayer
from roadseg_ros.nodes.support import topics

_LONGEST_GAP = 5.0  # Seconds. A longer hole in a recording is not sat through.


def frame_message(image: np.ndarray, stamp_ns: int, frame_id: str = "camera") -> Image:
    header = Header(frame_id=frame_id)
    header.stamp.sec, header.stamp.nanosec = divmod(stamp_ns, 10**9)
    return topics.image_message(image, "mono8" if image.ndim == 2 else "bgr8", header)


def timed(frames: Iterable[Frame], rate: float) -> Iterator[tuple[Frame, float]]:
    """Each frame with the seconds since the one before: as recorded, or else 1 / `rate`."""
    last = None
    for frame in frames:
        gap = 0.0 if last is None or frame.time_ns is None else (frame.time_ns - last) / 1e9
        yield frame, min(gap, _LONGEST_GAP) if gap > 0 else 1 / rate
        last = frame.time_ns


class Player:
    """Frames of a bag keep their headers. Others are stamped as if recorded from now on."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node = node
        self._publisher = node.create_publisher(Image, topic, topics.RELIABLE)
        self._stamp: Time = node.get_clock().now()

    def wait_for_subscriber(self) -> None:
        if not self._publisher.get_subscription_count():
            self._node.get_logger().info(
                f"waiting for a subscriber to {self._publisher.topic_name}"
            )
        while not self._publisher.get_subscription_count():
            time.sleep(0.05)

    def play(
        self,
        frames: Iterable[tuple[Frame, float]],
        speed: float,
        sensors: SensorPlayer | None = None,
    ) -> None:
        due = time.monotonic()
        for frame, gap in frames:
            self._stamp += Duration(seconds=gap)
            stamp_ns = self._stamp.nanoseconds if frame.stamp_ns is None else frame.stamp_ns
            message = frame_message(frame.image, stamp_ns, frame.frame_id)
            # After a hold-up, go on from here: a burst to catch up would only be dropped.
            due = max(due + gap / speed, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
            if sensors:
                sensors.publish(frame.sensed)
            self._publisher.publish(message)
        self._publisher.wait_for_all_acked(Duration(seconds=3))
