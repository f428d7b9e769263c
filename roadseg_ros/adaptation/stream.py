"""The segmenter and the adapter in one process, for recorded frames."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.keyframes import KeyframeClock
from roadseg_ros.adaptation.vehicle.located import Calibration
from roadseg_ros.adaptation.vehicle.report import describe_sources
from roadseg_ros.adaptation.vehicle.sensors import Sensors
from roadseg_ros.errors import InputError
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.projection import Framing
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmentation, Segmenter
from roadseg_ros.settings import AdaptSettings, MountSettings, SegmentSettings, ViewSettings


class AdaptiveSegmenter:
    """Labels each frame, and only then learns from it.

    To let it learn from the vehicle too, `calibrate` it and feed its `sensors`.
    """

    def __init__(
        self,
        model: Model,
        adapt: AdaptSettings | None = None,
        settings: SegmentSettings | None = None,
        view: ViewSettings | None = None,
        mount: MountSettings | None = None,
    ) -> None:
        adapt = adapt or AdaptSettings()
        self.segmenter = Segmenter(model.predictor, settings, view)
        self.adapter = None if adapt.adapt == "none" else Adapter(model, adapt)
        self.sensors = Sensors()
        self._clock = KeyframeClock(adapt.keyframe_rate)
        self._rotation, self._mount = (view or ViewSettings()).rotation, mount or MountSettings()
        self._camera: tuple[Lens, str] | str = "there is no CameraInfo"

    def calibrate(self, lens: Lens, camera_frame: str = "camera") -> None:
        """Give the camera's calibration, and the name of its optical frame in `sensors.poses`."""
        self._camera = lens, camera_frame

    def add_camera_info(self, info: Any, image_topic: str = "") -> None:
        """The same from a `sensor_msgs/CameraInfo`. `sources` tells of one that is of no use."""
        try:
            self.calibrate(Lens.from_info(info, image_topic), info.header.frame_id)
        except InputError as error:
            self._camera = str(error)

    def process(
        self, frame: np.ndarray, seconds: float | None = None, stamp_ns: int | None = None
    ) -> Segmentation:
        """Label a frame. Without its time in `seconds`, every frame is a keyframe.

        `stamp_ns` is its time on the clock of the sensors, where that is another one.
        """
        result = self.segmenter.segment_next(frame)
        if self.adapter and (seconds is None or self._clock.due(seconds)):
            if stamp_ns is None and seconds is not None:
                stamp_ns = round(seconds * 1e9)
            if self.adapter.uses_sensors:
                self._learn(self.locate(frame, stamp_ns))
            else:
                self._learn([self.segmenter.keyframe(frame, stamp_ns)])
        return result

    def locate(self, frame: np.ndarray, stamp_ns: int | None) -> list[Keyframe]:
        """Pass a frame through `sensors` as a keyframe. Returns those that are now ready."""
        keyframe = self.segmenter.keyframe(frame, stamp_ns)
        return self.sensors.locate(keyframe, self._calibration(frame))

    def finish(self) -> None:
        """After the last frame, learn from the keyframes that still wait for their path."""
        self._learn(self.sensors.flush())

    @property
    def sources(self) -> dict[str, str]:
        """For each source of labels, whether it is in use, or why not."""
        return describe_sources(self.adapter.sources, self.sensors) if self.adapter else {}

    def _calibration(self, frame: np.ndarray) -> Calibration | str:
        if isinstance(self._camera, str):
            return self._camera
        lens, name = self._camera
        try:
            framing = Framing.of_picture(lens, self.segmenter.window(frame), self._rotation)
        except InputError as error:
            return str(error)
        return Calibration(framing, name, self._mount)

    def _learn(self, keyframes: Iterable[Keyframe]) -> None:
        for keyframe in keyframes:
            if self.adapter and (predictor := self.adapter.learn(keyframe)) is not None:
                self.segmenter.swap(predictor)
