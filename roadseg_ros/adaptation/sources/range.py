"""What stands clear of the ground is not drivable. Of flat ground, this says nothing."""

from __future__ import annotations

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.sensor import SensorSource
from roadseg_ros.adaptation.vehicle.located import LocatedKeyframe
from roadseg_ros.adaptation.vehicle.sensors import RANGE


class Range(SensorSource):
    name, odds = RANGE, 0.01
    silence = "nothing in view stands clear of the ground"

    def mark(self, keyframe: LocatedKeyframe, seen: Observation) -> np.ndarray | None:
        return keyframe.standing
