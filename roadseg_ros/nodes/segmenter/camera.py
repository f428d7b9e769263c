"""The camera's topics, subscribed to in whatever way they are published."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from roadseg_ros import topic_names
from roadseg_ros.errors import InputError
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.nodes.support.follower import Follower
from roadseg_ros.nodes.support.polled import Polled
from roadseg_ros.nodes.support.topics import IMAGE_TYPES
from roadseg_ros.nodes.tuning import PROFILE

_INFO_PERIOD = 0.25  # Seconds.


class Camera:
    """Hands each frame to `on_frame`, and keeps the newest calibration in `info`."""

    def __init__(self, node: Node, on_frame: Callable[[Any, dict[str, Any]], None]) -> None:
        self._node = node
        self._named = node.resolve_topic_name(topic_names.IMAGE)
        self.base = self._named.removesuffix(topic_names.COMPRESSED_SUFFIX) or self._named
        self.topic = self._named
        self.info: CameraInfo | None = None
        self.info_topic = node.resolve_topic_name(topic_names.CAMERA_INFO)
        if self.info_topic == node.resolve_topic_name(topic_names.CAMERA_INFO, only_expand=True):
            self.info_topic = f"{self.base.rpartition('/')[0]}/{topic_names.CAMERA_INFO}"
        self.frames = Follower(node, on_frame)
        self._polled, self._polled_at = Polled(node), 0.0
        self._infos = Follower(node, self._on_info, self._polled)
        self._lens: Lens | None = None
        self._kind: type = Image

    def connect(self, transport: str, wants_info: bool) -> None:
        """Bring the subscriptions in line with the ROS graph."""
        compressed = (self.base + topic_names.COMPRESSED_SUFFIX, CompressedImage)
        if transport == "auto":
            published = self._published(self._named) or self._published(compressed[0])
            self.topic, self._kind = published or (self.topic, self._kind)
        else:
            self.topic, self._kind = (self.base, Image) if transport == "raw" else compressed
        self.frames.follow(self.topic, self._kind)
        if wants_info:
            self._infos.follow(self.info_topic, CameraInfo, take_latched=True)
        else:
            self._infos.close()
            self.info = None

    def close(self) -> None:
        self.frames.close()
        self._infos.close()

    def read_info(self, at_once: bool) -> None:
        """Bring `info` up to date. It seldom changes and is slow to read, so not every time."""
        if at_once or self.info is None or time.monotonic() - self._polled_at > _INFO_PERIOD:
            self._polled_at = time.monotonic()
            self._polled.poll()

    def calibration(self, header: Header) -> tuple[Lens, str]:
        """The lens, and the name of its frame in TF. Raises InputError."""
        if self.info is None:
            raise InputError(f"waiting for {self.info_topic}")
        self._lens = self._lens or Lens.from_info(self.info, self.base)
        return self._lens, self.info.header.frame_id or header.frame_id

    def explain_silence(self) -> str:
        if self.frames.publishers:
            return f"no frames on {self.topic}, although it has a publisher"
        others = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if IMAGE_TYPES.keys() & types
            and f"/{topic_names.OUTPUTS}/" not in topic
            and self._node.count_publishers(topic)
        ]
        return f"waiting for frames on {self.topic}; image topics: {', '.join(others) or 'none'}"

    def explain_loss(self, share: float) -> str:
        return (
            f"{share:.0%} of the frames on {self.topic} are lost on the way: start the camera "
            f"with FASTRTPS_DEFAULT_PROFILES_FILE={PROFILE} if it uses Fast DDS on this computer, "
            "or else use its compressed topic"
        )

    def _published(self, topic: str) -> tuple[str, type] | None:
        for info in self._node.get_publishers_info_by_topic(topic):
            if info.topic_type in IMAGE_TYPES:
                return topic, IMAGE_TYPES[info.topic_type]
        return None

    def _on_info(self, message: CameraInfo, _: dict[str, Any]) -> None:
        self.info, self._lens = message, None
