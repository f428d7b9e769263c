"""The segmenter node: labels the newest frame, and never waits for the adapter."""

from __future__ import annotations

import time
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, UInt8MultiArray

from roadseg_ros import topic_names
from roadseg_ros.adaptation.keyframes import KeyframeClock
from roadseg_ros.errors import InputError
from roadseg_ros.geometry.ground import GroundSettings
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.messages import decode_compressed, decode_image
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes import settings
from roadseg_ros.nodes.segmenter.calibration import CalibrationSender
from roadseg_ros.nodes.segmenter.camera import Camera
from roadseg_ros.nodes.segmenter.meter import Meter
from roadseg_ros.nodes.segmenter.outputs import Outputs
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode, Report
from roadseg_ros.nodes.support.parameters import read
from roadseg_ros.nodes.support.worker import Worker
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import USEFUL_THREADS, SegmentSettings, ViewSettings


class SegmenterNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("segmenter_node", settings.SEGMENTER)
        self._camera = Camera(self, self._on_frame)
        self._outputs = Outputs(self)
        self._keyframes = self.advertise(CompressedImage, topic_names.KEYFRAMES)
        self._calibration = CalibrationSender(self, self._camera)
        self._encoder, self._validator = Worker(self.complain, depth=4), Worker(self.complain)
        self._troubles: dict[str, str] = {}  # What is wrong now with the frame, model or grid.
        self._adapter_seen = False
        self._swaps = self._models_refused = self._keyframes_sent = 0

    def configure(self) -> None:
        cv2.setNumThreads(min(self.values["threads"], USEFUL_THREADS))
        self._segmenter = Segmenter.load(self.values["model"])
        self.retune(self.values)
        self._swapped_at = time.monotonic()

    def retune(self, values: dict[str, Any]) -> None:
        ground = read(GroundSettings, values)
        segmenter = Segmenter(
            self._segmenter.predictor, read(SegmentSettings, values), read(ViewSettings, values)
        )
        segmenter.warm_up()
        self._segmenter, self._ground = segmenter, ground
        self._keyframe_clock = KeyframeClock(values["keyframe_rate"])

    def activate(self) -> None:
        self._meter, self._scaler = Meter(), BitScaler()
        self._camera.frames.lost = 0
        self._outputs.publish_classes(self._segmenter.classes)
        self._models = self.create_subscription(
            UInt8MultiArray, topic_names.MODEL, self._on_model, topics.LATCHED
        )
        self._connect()
        self.get_logger().info(f"labelling {self._camera.topic} with {self.values['model']}")

    def deactivate(self) -> None:
        self._camera.close()
        self.destroy_subscription(self._models)
        self._troubles.clear()

    def cleanup(self) -> None:
        del self._segmenter

    def _connect(self) -> None:
        wants_info = self._outputs.wants_info or self._calibration.wanted
        self._camera.connect(self.values["image_transport"], wants_info)

    def _on_frame(self, message: Image | CompressedImage, info: dict[str, Any]) -> None:
        header, classes = message.header, self._segmenter.classes
        numbered = self._camera.frames.publishers == 1
        sequence = info.get("publication_sequence_number") if numbered else None
        self._meter.arrived(header.stamp.sec + header.stamp.nanosec * 1e-9, sequence)
        decode = decode_image if isinstance(message, Image) else decode_compressed
        try:
            frame = decode(message, self._scaler)
            result = self._segmenter.segment_next(frame)
        except InputError as error:
            self._meter.refused += 1
            self._trouble("frame", f"skipping frames on {self._camera.topic}: {error}")
            return
        self._outputs.publish_images(header, frame, result, classes)
        self._meter.answered()
        self._trouble("frame", result.problem and f"the frame is unusable: {result.problem}")
        self._outputs.publish_info(header, self._camera)
        self._send_grid(header, result.labels)
        self._send_keyframe(header, frame)

    def _send_grid(self, header: Header, labels: np.ndarray) -> None:
        trouble = None
        if self._ground.camera_height and self._outputs.wants_grid:
            classes, rotation = self._segmenter.classes, self.values["rotation"]
            try:
                self._outputs.publish_grid(
                    header, labels, classes, self._camera, self._ground, rotation
                )
            except InputError as error:
                trouble = f"no grid: {error}"
        self._trouble("grid", trouble)

    def _send_keyframe(self, header: Header, frame: np.ndarray) -> None:
        wanted = self._keyframes.get_subscription_count()
        if wanted and self._keyframe_clock.due(self._meter.drive_time):
            self._calibration.send(self._segmenter.window(frame))
            keyframe = self._segmenter.keyframe(frame)
            self._keyframes_sent += 1
            self._encoder.offer(
                lambda: self._keyframes.publish(topics.keyframe_message(keyframe, header))
            )

    def _on_model(self, message: UInt8MultiArray) -> None:
        def validate() -> None:
            try:
                predictor = Predictor.from_bytes(message.data.tobytes(), self._segmenter.predictor)
            except InputError as error:
                self.call_soon(self._refuse, error)
            else:
                self.call_soon(self._swap, predictor)

        self._validator.offer(validate)

    def _swap(self, predictor: Predictor) -> None:
        """Runs on the executor's thread, and so between two frames."""
        if self.state != "active":
            return
        try:
            self._segmenter.swap(predictor)
        except InputError as error:
            self._refuse(error)
        else:
            self._swaps += 1
            self._swapped_at = time.monotonic()
            self._trouble("model", None)

    def _refuse(self, error: InputError) -> None:
        self._models_refused += 1
        self._trouble("model", f"refused a model and kept the old one: {error}")

    def _trouble(self, subject: str, message: str | None) -> None:
        if message:
            self._troubles[subject] = message
            self.warn(message)
        else:
            self._troubles.pop(subject, None)

    def report(self) -> Report:
        self._connect()
        now, report = time.monotonic(), Report(warnings=list(self._troubles.values()))
        camera = "ok" if self._meter.frames or self._meter.refused else "waiting"
        if now - self._meter.last_arrival > self.values["stale_after"]:
            camera = "stale" if camera == "ok" else camera
            report.errors.append(self._camera.explain_silence())
            self.warn(report.errors[-1])
        lost = self._camera.frames.lost
        if loss := self._meter.recent_loss(lost):
            report.warnings.append(self._camera.explain_loss(loss))
            self.warn(report.warnings[-1])
        adapter, models = "stale" if self._adapter_seen else "absent", self._models.topic_name
        if self._keyframes.get_subscription_count() and self.count_publishers(models):
            adapter, self._adapter_seen = "ok", True
        if adapter == "stale":
            report.warnings.append("the adapter is gone, so the model stays as it is")
        report.values = {
            "camera": camera,
            "image_topic": self._camera.topic,
            **self._meter.values(),
            "frames_lost": lost,
            "mask_subscribers": self._outputs.mask_subscribers,
            "adapter": adapter,
            "keyframes_sent": self._keyframes_sent - self._encoder.dropped,
            "model_generation": self._segmenter.predictor.generation,
            "model_age_s": now - self._swapped_at,
            "model_swaps": self._swaps,
            "models_refused": self._models_refused,
        }
        return report
