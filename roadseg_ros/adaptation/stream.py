"""The segmenter and the adapter in one process, for recorded frames."""

from __future__ import annotations

import numpy as np

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.keyframes import KeyframeClock
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmentation, Segmenter
from roadseg_ros.settings import AdaptSettings, SegmentSettings, ViewSettings


class AdaptiveSegmenter:
    """Labels each frame, and only then learns from it."""

    def __init__(
        self,
        model: Model,
        adapt: AdaptSettings | None = None,
        settings: SegmentSettings | None = None,
        view: ViewSettings | None = None,
    ) -> None:
        adapt = adapt or AdaptSettings()
        self.segmenter = Segmenter(model.predictor, settings, view)
        self.adapter = None if adapt.adapt == "none" else Adapter(model, adapt)
        self._clock = KeyframeClock(adapt.keyframe_rate)

    def process(self, frame: np.ndarray, seconds: float | None = None) -> Segmentation:
        """Label a frame. Without its time in `seconds`, every frame is a keyframe."""
        result = self.segmenter.segment(frame)
        if self.adapter and (seconds is None or self._clock.due(seconds)):
            stamp_ns = None if seconds is None else round(seconds * 1e9)
            predictor = self.adapter.learn(self.segmenter.keyframe(frame, stamp_ns))
            if predictor is not None:
                self.segmenter.swap(predictor)
        return result
