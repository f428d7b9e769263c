"""Tells the adapter how the keyframes' pictures lie on the vehicle."""

from __future__ import annotations

from std_msgs.msg import String

from roadseg_ros import topic_names
from roadseg_ros.adaptation.vehicle.located import Calibration
from roadseg_ros.errors import InputError
from roadseg_ros.frame.view import Window
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.projection import Framing
from roadseg_ros.nodes.segmenter.camera import Camera
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode
from roadseg_ros.nodes.support.parameters import read
from roadseg_ros.settings import MountSettings


class CalibrationSender:
    def __init__(self, node: ManagedNode, camera: Camera) -> None:
        self._node, self._camera = node, camera
        self._publisher = node.advertise(String, topic_names.KEYFRAME_CALIBRATION, topics.LATCHED)
        self._sent: Calibration | str = ""

    @property
    def wanted(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def send(self, window: Window) -> None:
        """Call this before each keyframe goes out. Only a change is published."""
        calibration = self._find(window)
        if calibration != self._sent:
            self._publisher.publish(topics.calibration_message(calibration))
            self._sent = calibration

    def _find(self, window: Window) -> Calibration | str:
        info, values = self._camera.info, self._node.values
        if info is None:
            return f"there is no CameraInfo on {self._camera.info_topic}"
        try:
            lens = Lens.from_info(info, self._camera.base)
            framing = Framing.of_picture(lens, window, values["rotation"])
        except InputError as error:
            return str(error)
        return Calibration(framing, info.header.frame_id, read(MountSettings, values))
