"""The health of a whole recording's labels, for the end of `roadseg segment`."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from roadseg_ros.adaptation.keyframes import KeyframeClock
from roadseg_ros.health.monitor import RATE, HealthMonitor
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import ViewSettings

# A look costs more than labelling, so a long folder, whose pictures have no time, is sampled.
_FIRST_PICTURES, _THEN_EVERY = 40, 15


class HealthSummary:
    def __init__(self, model: Model, view: ViewSettings) -> None:
        self._monitor, self._clock = HealthMonitor(model, view), KeyframeClock(RATE)
        self._frames, self._looks, self._sums = 0, 0, Counter[str]()
        self._warnings: dict[str, Counter[str]] = defaultdict(Counter)  # By kind of fault.

    def see(self, segmenter: Segmenter, frame: np.ndarray, seconds: float | None) -> None:
        self._frames += 1
        untimed_is_due = self._frames <= _FIRST_PICTURES or self._frames % _THEN_EVERY == 0
        if untimed_is_due if seconds is None else self._clock.due(seconds):
            self._monitor.look(segmenter.keyframe(frame), segmenter.predictor)
            self._looks += 1
            self._sums.update(self._monitor.shares)
            for kind, warning in self._monitor.faults.items():
                self._warnings[kind][warning] += 1

    def show(self) -> None:
        if self._sums:
            shares = (
                f"{total / self._looks:.0%} {name.removesuffix('_share')}"
                for name, total in self._sums.items()
            )
            print(f"The pictures were {', '.join(shares)}")
        for warnings in self._warnings.values():
            share, [(commonest, _)] = warnings.total() / self._looks, warnings.most_common(1)
            print(f"Warning, for {share:.0%} of the recording: {commonest}")
