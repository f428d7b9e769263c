"""Takes the adapter's models into the segmenter, between two frames."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from std_msgs.msg import UInt8MultiArray

from roadseg_ros import topic_names
from roadseg_ros.errors import InputError
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode
from roadseg_ros.nodes.support.worker import Worker
from roadseg_ros.segmenter import Segmenter


class Swapper:
    """`segmenter` returns the one in use. `trouble` says why the last model was refused."""

    def __init__(self, node: ManagedNode, segmenter: Callable[[], Segmenter]) -> None:
        self._node, self._segmenter = node, segmenter
        self._validator = Worker(node.complain)
        self._swaps = self._refused = 0
        self.swapped_at, self.trouble = time.monotonic(), ""

    def open(self) -> None:
        self._models = self._node.create_subscription(
            UInt8MultiArray, topic_names.MODEL, self._on_model, topics.LATCHED
        )

    def close(self) -> None:
        self._node.destroy_subscription(self._models)
        self.trouble = ""

    @property
    def has_publisher(self) -> bool:
        return bool(self._node.count_publishers(self._models.topic_name))

    def values(self) -> dict[str, Any]:
        return {
            "model_generation": self._segmenter().predictor.generation,
            "model_age_s": time.monotonic() - self.swapped_at,
            "model_swaps": self._swaps,
            "models_refused": self._refused,
        }

    def _on_model(self, message: UInt8MultiArray) -> None:
        base = self._segmenter().predictor

        def validate() -> None:
            try:
                predictor = Predictor.from_bytes(message.data.tobytes(), base)
            except InputError as error:
                self._node.call_soon(self._refuse, error)
            else:
                self._node.call_soon(self._swap, predictor)

        self._validator.offer(validate)

    def _swap(self, predictor: Predictor) -> None:
        """Runs on the executor's thread, and so between two frames."""
        if self._node.state != "active":
            return
        try:
            self._segmenter().swap(predictor)
        except InputError as error:
            self._refuse(error)
        else:
            self._swaps += 1
            self.swapped_at, self.trouble = time.monotonic(), ""

    def _refuse(self, error: InputError) -> None:
        self._refused += 1
        self.trouble = f"refused a model and kept the old one: {error}"
        self._node.warn(self.trouble)
