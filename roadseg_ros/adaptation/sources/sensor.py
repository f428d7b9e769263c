"""What the sources that rest on the vehicle's sensors have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource, Origin
from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe
from roadseg_ros.classes import Classes
from roadseg_ros.support.arrays import Arrays


class SensorSource(LabelSource):
    """Marks cells, and gives the drivable classes the same `odds` in all of them."""

    origin = Origin.SENSOR
    odds: ClassVar[float]
    silence: ClassVar[str]  # Why it may mark nothing although it has its inputs.

    def __init__(self, classes: Classes) -> None:
        self._drivable = classes.drivable
        # For the diagnostics only.
        self.frames_marked, self.fell_silent = 0, False

    @abstractmethod
    def mark(self, keyframe: LocatedKeyframe, seen: Observation) -> np.ndarray | None:
        """The cells that the source speaks of, or None if the keyframe lacks its input."""

    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        odds, marked = np.ones(votes.shape, np.float32), []
        for planes, seen in zip(odds, batch):
            keyframe = seen.keyframe
            cells = self.mark(keyframe, seen) if isinstance(keyframe, LocatedKeyframe) else None
            if cells is not None:
                planes[self._drivable] = np.where(cells & seen.valid, self.odds, 1)
                marked.append(bool(cells.any()))
        self.frames_marked += sum(marked)
        self.fell_silent = bool(marked) and not any(marked)
        return Evidence(odds)
