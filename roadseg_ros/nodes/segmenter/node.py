"""The segmenter node: labels the newest frame, and never waits for the adapter."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

import cv2
import numpy as np
from rclpy.clock import Clock, ClockType
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from roadseg_ros import topic_names
from roadseg_ros.adaptation.keyframes import KeyframeClock
from roadseg_ros.errors import InputError
from roadseg_ros.frame.picture import HEIGHT, WIDTH
from roadseg_ros.geometry import mapper
from roadseg_ros.geometry.poses import stamp_ns
from roadseg_ros.geometry.settings import GroundSettings
from roadseg_ros.health import faults, monitor
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.messages import decode_compressed, decode_image
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes import settings
from roadseg_ros.nodes.segmenter import sight
from roadseg_ros.nodes.segmenter.calibration import CalibrationSender
from roadseg_ros.nodes.segmenter.camera import Camera
from roadseg_ros.nodes.segmenter.dashboard import Dashboard
from roadseg_ros.nodes.segmenter.ground import Ground, Labelled
from roadseg_ros.nodes.segmenter.meter import Meter
from roadseg_ros.nodes.segmenter.outputs import Outputs
from roadseg_ros.nodes.segmenter.swapper import Swapper
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode, Report
from roadseg_ros.nodes.support.parameters import read
from roadseg_ros.nodes.support.polled import Polled
from roadseg_ros.nodes.support.pose_listener import PoseListener
from roadseg_ros.nodes.support.worker import Worker
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import USEFUL_THREADS, SegmentSettings, ViewSettings

# Shares of `stale_after`. What is left over lets the word get out in time.
_PATIENCE, _WATCH_PERIOD = 0.85, 0.1


class SegmenterNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("segmenter_node", settings.SEGMENTER)
        self._odometry = Polled(self)
        self._camera = Camera(self, self._on_frame)
        self._poses = PoseListener(self, self._odometry)
        self._calibration = CalibrationSender(self, self._camera)
        self._outputs, self._dashboard = Outputs(self), Dashboard(self)
        self._ground = Ground(self, self._camera, self._poses.poses)
        self._swapper = Swapper(self, lambda: self._segmenter)
        self._keyframes = self.advertise(CompressedImage, topic_names.KEYFRAMES)
        self._encoder, self._checker = Worker(self.complain, depth=4), Worker(self.complain)
        self._watchdog = self.create_timer(
            1.0, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        self.create_service(Trigger, "~/clear_costmap", self._clear_costmap)
        self._frame_trouble, self._adapter_seen, self._keyframes_sent = "", False, 0

    def configure(self) -> None:
        cv2.setNumThreads(min(self.values["threads"], USEFUL_THREADS))
        self._model = Model.load(self.values["model"])
        self._tune(self.values, self._model.predictor, None)
        mapper.warm_up()
        noise = np.random.default_rng(0).integers(0, 255, (HEIGHT, WIDTH, 3), np.uint8)
        keyframe = Segmenter(self._model.predictor).keyframe(noise)
        monitor.HealthMonitor(self._model).look(keyframe, self._model.predictor)
        self._swapper.swapped_at = time.monotonic()

    def retune(self, values: dict[str, Any]) -> None:
        self._tune(values, self._segmenter.predictor, read(ViewSettings, self.values))

    def _tune(self, values: dict[str, Any], predictor: Predictor, old: ViewSettings | None) -> None:
        view = read(ViewSettings, values)
        segmenter = Segmenter(predictor, read(SegmentSettings, values), view)
        segmenter.warm_up()
        self._ground.tune(read(GroundSettings, values), segmenter.classes, view.rotation)
        self._segmenter, self._patience = segmenter, _PATIENCE * values["stale_after"]
        if view != old:
            self._health = monitor.HealthMonitor(self._model, view)
        self._keyframe_clock = KeyframeClock(values["keyframe_rate"])
        self._health_clock = KeyframeClock(monitor.RATE)
        period = min(_WATCH_PERIOD * values["stale_after"], 0.2)
        self._watchdog.timer_period_ns, self._camera.frames.burst = int(period * 1e9), period / 2

    def activate(self) -> None:
        self._meter, self._scaler, self._sight = Meter(), BitScaler(), sight.Sight()
        self._camera.frames.lost = 0
        self._outputs.publish_classes(self._segmenter.classes)
        self._swapper.open()
        self._connect()
        self.get_logger().info(f"labelling {self._camera.topic} with {self.values['model']}")

    def deactivate(self) -> None:
        self._camera.close()
        self._poses.close()
        self._swapper.close()
        self._frame_trouble = ""
        self._ground.rest()
        if self.context.ok():
            self._ground.retract()
            self._dashboard.show_report(Report(errors=["the segmenter has stopped"]), live=False)

    def cleanup(self) -> None:
        del self._segmenter, self._model, self._health

    def _connect(self) -> None:
        on_ground = self._ground.outputs.wanted
        wants_info = on_ground or self._outputs.wants_info or self._calibration.wanted
        self._camera.connect(self.values["image_transport"], wants_info)
        # Only the poses tell a frozen camera from a simulated one that stands still.
        if on_ground or self._sight.freeze.repeats:
            self._poses.open()
        else:
            self._poses.close()
        if not on_ground:
            self._ground.rest()

    def _on_frame(self, message: Image | CompressedImage, info: dict[str, Any]) -> None:
        header, classes = message.header, self._segmenter.classes
        numbered = self._camera.frames.publishers == 1
        sequence = info.get("publication_sequence_number") if numbered else None
        self._meter.arrived(stamp_ns(header) / 1e9, sequence)
        self._sight.arrived()
        decode = decode_image if isinstance(message, Image) else decode_compressed
        try:
            frame = decode(message, self._scaler)
            result = self._segmenter.segment_next(frame)
        except InputError as error:
            self._meter.refused += 1
            self._frame_trouble = f"skipping frames on {self._camera.topic}: {error}"
            self.warn(self._frame_trouble)
            return
        self._outputs.publish_images(header, frame, result, classes)
        self._meter.answered()
        self._frame_trouble = f"the frame is unusable: {result.problem}" if result.problem else ""
        if self._frame_trouble:
            self.warn(self._frame_trouble)
        self._camera.read_info(at_once=self._outputs.wants_info)
        self._outputs.publish_info(header, self._camera)
        window = self._segmenter.window(frame)
        self._lay_on_ground(Labelled(header, self._meter.drive_time, frame, window, result))
        if self._dashboard.wanted:
            rotation = self.values["rotation"]
            self._dashboard.show_frame(header, frame, result.labels, classes, rotation)
        self._send_keyframe(header, frame)
        self._check_health(frame)

    def _lay_on_ground(self, seen: Labelled) -> None:
        self._sight.decoded(seen.frame, stamp_ns(seen.header), seen.seconds)
        freeze, wanted = self._sight.freeze, self._ground.outputs.wanted
        pose = None
        if wanted or freeze.repeats:
            self._odometry.poll()
            pose = self._ground.locate(seen.header, self._patience)
        simulated = freeze.repeats and self.get_parameter("use_sim_time").value
        frozen = freeze.judge(pose, simulated, self._patience)
        self._sight.judge(bool(seen.result.problem), frozen, faults.TURNED in self._health.faults)
        if wanted:
            self._ground.publish(seen, self._sight.state != sight.OK, freeze.moved, self._patience)

    def _send_keyframe(self, header: Header, frame: np.ndarray) -> None:
        wanted = self._keyframes.get_subscription_count()
        if wanted and self._keyframe_clock.due(self._meter.drive_time):
            self._calibration.send(self._segmenter.window(frame))
            keyframe = self._segmenter.keyframe(frame)
            self._keyframes_sent += 1
            self._encoder.offer(
                lambda: self._keyframes.publish(topics.keyframe_message(keyframe, header))
            )

    def _check_health(self, frame: np.ndarray) -> None:
        if self._health_clock.due(self._meter.drive_time) and (
            self.diagnostics_wanted or self._dashboard.wanted or self._ground.outputs.wanted
        ):
            keyframe, predictor = self._segmenter.keyframe(frame), self._segmenter.predictor
            self._checker.offer(partial(self._health.look, keyframe, predictor))

    def _watch(self) -> None:
        if self.state == "active":
            self._odometry.poll()
            self._sight.watch(self._patience)
            self._ground.retract(unwanted_only=self._sight.state == sight.OK)

    def _clear_costmap(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self.state == "active"
        if response.success:
            self._ground.forget()
        response.message = "cleared" if response.success else f"the segmenter is {self.state}"
        return response

    def report(self) -> Report:
        self._connect()
        self._watch()
        report = Report()
        self._report_camera(report)
        report.warnings += self._health.faults.values()
        report.values |= self._health.shares
        self._ground.add_to(report, self._sight.state)
        for message in report.errors + report.warnings:
            self.warn(message)
        self._report_adaptation(report)
        live = self._sight.state not in (sight.WAITING, sight.STALE, sight.UNDECODABLE)
        self._dashboard.show_report(report, live)
        return report

    def _report_camera(self, report: Report) -> None:
        state, lost = self._sight.state, self._camera.frames.lost
        if self._sight.is_silent(self._patience):
            report.errors.append(self._camera.explain_silence())
        elif state == sight.FROZEN:
            report.errors.append(self._sight.why_frozen)
        if self._frame_trouble:
            report.warnings.append(self._frame_trouble)
        if loss := self._meter.recent_loss(lost):
            report.warnings.append(self._camera.explain_loss(loss))
        report.values |= {
            "camera": state,
            "image_topic": self._camera.topic,
            **self._meter.values(),
            "frames_lost": lost,
            "mask_subscribers": self._outputs.mask_subscribers,
        }

    def _report_adaptation(self, report: Report) -> None:
        adapter = "stale" if self._adapter_seen else "absent"
        if self._keyframes.get_subscription_count() and self._swapper.has_publisher:
            adapter, self._adapter_seen = "ok", True
        if adapter == "stale":
            report.warnings.append("the adapter is gone, so the model stays as it is")
        if self._swapper.trouble:
            report.warnings.append(self._swapper.trouble)
        report.values |= {
            "adapter": adapter,
            "keyframes_sent": self._keyframes_sent - self._encoder.dropped,
            **self._swapper.values(),
        }
