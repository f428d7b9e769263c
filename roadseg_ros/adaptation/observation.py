"""A keyframe, ready to be labelled and learned from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from roadseg_ros.picture import Picture


@dataclass(frozen=True, eq=False)
class Observation:
    """`valid` marks the cells that are not masked; `prior` is p(l | S) for this frame."""

    picture: Picture
    features: np.ndarray
    valid: np.ndarray
    prior: np.ndarray
