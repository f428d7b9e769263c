"""The adapter node: learns from keyframes at low priority and publishes each new model."""

from __future__ import annotations

import time
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

import cv2
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from roadseg_ros import topic_names
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.store import Store
from roadseg_ros.errors import InputError
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes import settings
from roadseg_ros.nodes.adapter.learner import Learner
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode, Report
from roadseg_ros.nodes.support.parameters import read
from roadseg_ros.nodes.support.worker import Worker
from roadseg_ros.settings import AdaptSettings

SERVICES = ("pause", "resume", "reset", "roll_back", "save_snapshot")
_LAST_SAVE_SECONDS = 8.0  # ros2 launch kills a node 10 s after asking it to stop.
_STALE_SECONDS = 15.0


class AdapterNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("adapter_node", settings.ADAPTER)
        for name in SERVICES:
            self.create_service(Trigger, f"~/{name}", partial(self._serve, name))
        self._received = self._refused = 0

    def configure(self) -> None:
        cv2.setNumThreads(1)
        adapt = read(AdaptSettings, self.values)
        if adapt.adapt == "none":
            raise InputError("with adapt set to none there is nothing to do: leave this node out")
        adapter = Adapter(Model.load(self.values["model"]), adapt)
        adapter.warm_up()
        store = Store(adapter, self.values["state_dir"], self.get_namespace())
        persist = self.values["persist"] and not self.get_parameter("use_sim_time").value
        self._learner = Learner(adapter, store, persist, self._publish)
        self.get_logger().info(self._learner.restore())
        # Keyframes may wait out one update. The teacher is slower than they are, so none wait.
        depth = 1 if adapt.teacher else adapt.batch
        self._worker = Worker(self.warn, depth, self.values["niceness"])
        self._saving: Future[Any] | None = None

    def activate(self) -> None:
        # Advertised only while active, which is how the segmenter knows that we are.
        self._models = self.create_publisher(UInt8MultiArray, topic_names.MODEL, topics.LATCHED)
        self._worker.order(self._learner.announce)
        self._heard_at = time.monotonic()
        self._keyframes = self.create_subscription(
            CompressedImage, topic_names.KEYFRAMES, self._on_keyframe, topics.RELIABLE
        )

    def deactivate(self) -> None:
        self.destroy_subscription(self._keyframes)
        self._worker.forget_offers()
        if self._learner.unsaved:
            wait([self._worker.order(self._learner.save)], _LAST_SAVE_SECONDS)
        self.destroy_publisher(self._models)

    def cleanup(self) -> None:
        self._worker.close()
        del self._learner

    def _publish(self, predictor: Predictor) -> None:
        """Called by the worker."""
        self.call_soon(self._send, self._models, topics.model_message(predictor.to_bytes()))

    def _send(self, publisher: Publisher, message: UInt8MultiArray) -> None:
        if publisher in self.publishers:  # An update may end after the node was deactivated.
            publisher.publish(message)

    def _on_keyframe(self, message: CompressedImage) -> None:
        self._received += 1
        self._heard_at = time.monotonic()
        if not self._learner.paused:
            self._worker.offer(partial(self._learn, self._learner, message))

    def _learn(self, learner: Learner, message: CompressedImage) -> None:
        try:
            learner.learn(topics.read_keyframe(message))
        except InputError as error:
            self._refused += 1
            self.warn(f"refused a keyframe: {error}")

    def _serve(self, name: str, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """Answers once the update under way is over, so that the answer holds."""
        try:
            if self.state != "active":
                raise InputError(f"the adapter is {self.state}")
            if name in ("pause", "reset", "roll_back"):
                self._worker.forget_offers()
            response.message = self._worker.order(getattr(self._learner, name)).result()
            response.success = True
        except (InputError, OSError) as error:
            response.message = str(error)
        return response

    def report(self) -> Report:
        now, learner, status = time.monotonic(), self._learner, self._learner.status
        due = learner.unsaved and now - learner.saved_at >= self.values["save_period"]
        if due and (self._saving is None or self._saving.done()):
            self._saving = self._worker.order(learner.save)
        report = Report()
        if learner.disk_trouble:
            report.warnings.append(learner.disk_trouble)
            self.warn(learner.disk_trouble)
        if status.guard != "ok":
            report.warnings.append(f"the guard withholds the model: {status.guard_reason}")
        if now - self._heard_at > _STALE_SECONDS:
            report.warnings.append(f"no keyframes on {self._keyframes.topic_name}")
        report.values = {
            "learning": "paused" if learner.paused else "on",
            "busy": self._worker.busy,
            "generation": status.generation,
            "model_age_s": now - learner.published_at,
            "effective_particles": float(status.effective_particles),
            "guard": status.guard,
            "keyframes_received": self._received,
            "keyframes_dropped": self._worker.dropped,
            "keyframes_refused": self._refused,
            "keyframes_learned": status.frames_learned,
            "keyframes_skipped": status.frames_skipped,
        }
        return report
