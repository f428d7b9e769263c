"""The adapter node: learns from keyframes at low priority and publishes each new model."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import cv2
from rclpy.publisher import Publisher
from rclpy.service import Service
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from roadseg_ros import topic_names
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.store import Store
from roadseg_ros.errors import InputError
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes import settings
from roadseg_ros.nodes.adapter.learner import Learner
from roadseg_ros.nodes.adapter.replay import is_replay
from roadseg_ros.nodes.adapter.seniority import Seniority
from roadseg_ros.nodes.adapter.vehicle import Vehicle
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
        self._triggers: list[Service] = []
        self._open_services()
        self._models: Publisher | None = None  # None while inactive or standing by.
        self._paused = False  # Outlives a reconfiguration, which the operator may not know of.
        self._received = self._refused = self._generation_sent = 0

    def configure(self) -> None:
        cv2.setNumThreads(1)
        adapt = read(AdaptSettings, self.values)
        if adapt.adapt == "none":
            raise InputError("with adapt set to none there is nothing to do: leave this node out")
        adapter = Adapter(Model.load(self.values["model"]), adapt)
        adapter.warm_up()
        store = Store(adapter, self.values["state_dir"], self.get_namespace())
        persist = self.values["persist"] and not self.get_parameter("use_sim_time").value
        # Its own, because the worker of an earlier configuration may still finish an update.
        self._unsent: deque[tuple[int, UInt8MultiArray]] = deque(maxlen=1)
        self._learner = Learner(adapter, store, persist, partial(self._publish, self._unsent))
        self.get_logger().info(self._learner.restore())
        # Keyframes may wait out one update. The teacher is slower than they are, so none wait.
        depth = 1 if adapt.taught else adapt.batch
        self._worker = Worker(self.complain, depth, self.values["niceness"])
        self._saving: Future[Any] | None = None
        self._stood_by = self._replaying = False

    def activate(self) -> None:
        self._seniority = Seniority(self)
        self._rivalry: tuple[list[str], int] = ([], 0)
        self._take_turns()

    def deactivate(self) -> None:
        self._stop_work()
        self._seniority.close()
        self._open_services()

    def cleanup(self) -> None:
        self._worker.close()
        del self._learner

    def _take_turns(self) -> list[str]:
        """Work unless an elder adapter does, and return the other adapters."""
        others = self._seniority.others()
        if not self._seniority.is_ahead_of(others):
            self._stand_by()
        elif self._models is None:
            self._start_work()
        else:
            rivalry = (others, self.count_publishers(self._models.topic_name) if others else 0)
            if rivalry != self._rivalry:  # A newcomer may have sent its model before it saw us.
                self._worker.order(self._learner.announce)
            self._rivalry = rivalry
        return others

    def _start_work(self) -> None:
        self._open_services()
        if self._stood_by:  # The other adapter may have saved a newer state, or discarded ours.
            self._stood_by, learner = False, self._learner
            self._worker.order(lambda: self.get_logger().info(f"taking over: {learner.restore()}"))
        # Advertised only while we work, which is how the segmenter knows that we do.
        self._models = self.create_publisher(UInt8MultiArray, topic_names.MODEL, topics.LATCHED)
        self._worker.order(self._learner.announce)
        self._heard_at = time.monotonic()
        self._vehicle = Vehicle(self, self._learner.adapter)
        self._keyframes = self.create_subscription(
            CompressedImage, topic_names.KEYFRAMES, self._on_keyframe, topics.RELIABLE
        )

    def _stop_work(self) -> None:
        if self._models is None:
            return
        self.destroy_subscription(self._keyframes)
        self._vehicle.close()
        self._worker.forget_offers()
        unsaved, leaving = self._learner.unsaved, self._worker.order(self._learner.leave_disk)
        if unsaved:
            wait([leaving], _LAST_SAVE_SECONDS)
        self.destroy_publisher(self._models)
        self._models = None

    def _stand_by(self) -> None:
        self._stop_work()
        self._stood_by = True
        while self._triggers:  # They have the same names as those of the adapter that works.
            self.destroy_service(self._triggers.pop())

    def _open_services(self) -> None:
        self._triggers = self._triggers or [
            self.create_service(Trigger, f"~/{name}", partial(self._serve, name))
            for name in SERVICES
        ]

    def _publish(self, unsent: deque[tuple[int, UInt8MultiArray]], predictor: Predictor) -> None:
        """Called by the worker. A model that is still unsent is out of date, and never goes out."""
        unsent.append((predictor.generation, topics.model_message(predictor.to_bytes())))
        self.call_soon(self._send)

    def _send(self) -> None:
        if self._unsent:
            generation, message = self._unsent.pop()
            if self._models is not None:  # An update may end after the node was deactivated.
                self._models.publish(message)
                self._generation_sent = generation

    def _on_keyframe(self, message: CompressedImage) -> None:
        self._received += 1
        self._heard_at = time.monotonic()
        if self._paused:
            return
        if self._learner.persists:
            self._watch_for_replay()
        with self._refusing():
            for keyframe in self._vehicle.locate(topics.read_keyframe(message)):
                self._worker.offer(partial(self._learn, self._learner, keyframe))

    def _watch_for_replay(self) -> None:
        replay, learner = is_replay(self, self._keyframes.topic_name), self._learner
        if replay is not None and replay != self._replaying:
            self._replaying = replay
            self._forget_keyframes()
            change = learner.start_replay if replay else learner.end_replay
            self._worker.order(lambda: self.get_logger().info(change()))

    def _forget_keyframes(self) -> None:
        self._vehicle.forget_keyframes()
        self._worker.forget_offers()

    def _learn(self, learner: Learner, keyframe: Keyframe) -> None:
        with self._refusing():
            learner.learn(keyframe)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._refused += 1
            self.warn(f"refused a keyframe: {error}")

    def _serve(self, name: str, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """Answers once the update under way is over, so that the answer holds."""

        def serve() -> None:
            try:
                response.message, response.success = self._obey(name), True
            except (InputError, OSError) as error:
                response.message = str(error)

        if self.state != "active":
            response.message = f"the adapter is {self.state}"
            return response
        if name in ("pause", "reset", "roll_back"):
            self._forget_keyframes()
        if fault := self._worker.order(serve).exception():
            response.message = f"{name} failed: {fault!r}"
        self._send()
        return response

    def _obey(self, name: str) -> str:
        """Runs on the worker, while the executor waits."""
        if name in ("pause", "resume"):
            self._paused = name == "pause"
            return "learning is paused" if self._paused else "learning goes on"
        if name == "roll_back":
            return self._learner.roll_back(self._generation_sent)
        return getattr(self._learner, name)()

    def report(self) -> Report:
        others = self._take_turns()
        if self._models is None:
            trouble = f"standing by: another adapter already works in {self.get_namespace()}"
            self.warn(trouble)
            return Report({"learning": "standby"}, errors=[trouble])
        now, learner, status = time.monotonic(), self._learner, self._learner.status
        busy = self._worker.busy  # Before the save below, which would always count.
        due = learner.unsaved and now - learner.saved_at >= self.values["save_period"]
        if due and (self._saving is None or self._saving.done()):
            self._saving = self._worker.order(learner.save)
        self._vehicle.connect()
        report = Report()
        if others:
            report.warnings.append("another adapter was started in this namespace, and stands by")
        if learner.disk_trouble:
            report.warnings.append(learner.disk_trouble)
            self.warn(learner.disk_trouble)
        if status.faults:
            faults = ", ".join(status.faults)
            report.warnings.append(f"not learning ({faults}): see the segmenter's warning")
        if status.guard != "ok":
            report.warnings.append(f"the guard withholds the model: {status.guard_reason}")
        if now - self._heard_at > _STALE_SECONDS:
            report.warnings.append(f"no keyframes on {self._keyframes.topic_name}")
        report.values = {
            "learning": "paused" if self._paused else "on",
            "busy": busy,
            "saving": learner.persists and not self._replaying,
            "generation": status.generation,
            "model_age_s": now - learner.published_at,
            "effective_particles": float(status.effective_particles),
            "guard": status.guard,
            "keyframes_received": self._received,
            "keyframes_dropped": self._worker.dropped,
            "keyframes_refused": self._refused,
            "keyframes_learned": status.frames_learned,
            "keyframes_skipped": status.frames_skipped,
            **self._vehicle.values(),
        }
        return report
