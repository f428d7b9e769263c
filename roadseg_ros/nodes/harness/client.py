"""A camera and a consumer in one, which drives the nodes of a namespace over DDS."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image

from roadseg_ros import topic_names
from roadseg_ros.nodes.harness.graph import NodeProcess
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.tuning import tune_this_process

T = TypeVar("T")


@contextmanager
def ros_node(name: str, namespace: str) -> Iterator[Node]:
    """A node with a context of its own, which leaves signals to Python."""
    tune_this_process()
    context = rclpy.Context()
    context.init(args=[])
    try:
        node = Node(name, namespace=namespace, context=context, start_parameter_services=False)
        try:
            yield node
        finally:
            node.destroy_node()
    finally:
        context.shutdown()


class Client:
    """Callbacks run only inside `wait_for`, which gives up if a process in `watched` ends."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.watched: list[NodeProcess] = []
        self.camera = node.create_publisher(Image, topic_names.IMAGE, topics.RELIABLE)
        self.masks: dict[int, Image] = {}  # By stamp in nanoseconds, until they are taken out.
        self.segmenter: dict[str, Any] = {}  # The newest diagnostics of each node.
        self.adapter: dict[str, Any] = {}
        self.executor = SingleThreadedExecutor(context=node.context)
        self.executor.add_node(node)
        node.create_subscription(Image, topic_names.MASK, self.on_mask, 30)
        node.create_subscription(DiagnosticArray, topic_names.DIAGNOSTICS, self._on_diagnostics, 10)

    def wait_for(self, condition: Callable[[], T], what: str, timeout: float = 120.0) -> T:
        """The first true value of `condition`."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            for process in self.watched:
                process.check()
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up waiting for {what}: {self.segmenter} {self.adapter}")
            self.executor.spin_once(timeout_sec=0.05)
        return value

    def wait_for_nodes(self, adapter: bool = True, timeout: float = 600.0) -> None:
        """Wait until the nodes are active and connected, which may mean compiling first."""
        self.segmenter, self.adapter = {}, {}
        self.wait_for(
            lambda: (
                self.segmenter.get("mask_subscribers", "0") != "0"
                and self.camera.get_subscription_count()
                and (not adapter or self.segmenter["adapter"] == "ok")
                and (not adapter or self.adapter.get("state") == "active")
            ),
            "the nodes to start",
            timeout,
        )

    def label(self, image: np.ndarray, stamp_ns: int) -> np.ndarray:
        """Publish a frame and wait for its mask."""
        self.camera.publish(frame_message(image, stamp_ns))
        self.wait_for(lambda: stamp_ns in self.masks, "a mask")
        return topics.mask_array(self.masks.pop(stamp_ns))

    def wait_for_adapter(self, timeout: float = 600.0) -> int:
        """Wait until the segmenter runs the model that the keyframes so far lead to."""
        self.segmenter, self.adapter = {}, {}
        self.wait_for(self.adapter_caught_up, "the adapter to catch up", timeout)
        return int(self.segmenter["model_generation"])

    def adapter_caught_up(self) -> bool:
        return (
            self.adapter.get("busy") == "False"
            and self.adapter["keyframes_received"] == self.segmenter.get("keyframes_sent")
            and self.adapter["generation"] == self.segmenter["model_generation"]
        )

    def on_mask(self, message: Image) -> None:
        self.masks[message.header.stamp.sec * 10**9 + message.header.stamp.nanosec] = message

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.hardware_id == self.node.get_namespace():
                values = {item.key: item.value for item in status.values}
                values.update(level=ord(status.level), message=status.message)
                if status.name.endswith("/segmenter_node"):
                    self.segmenter = values
                elif status.name.endswith("/adapter_node"):
                    self.adapter = values
