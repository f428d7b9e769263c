"""A keyframe, ready to be labelled and learned from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import Picture
from roadseg_ros.refine.edge_aware import smooth


@dataclass(frozen=True, eq=False)
class Observation:
    """Probabilities are float32 (classes, ROWS, COLUMNS)."""

    keyframe: Keyframe
    picture: Picture
    valid: np.ndarray  # The cells that are not masked.
    features: np.ndarray  # As the particles see them.
    frozen: np.ndarray  # What the frozen model says.
    prior: np.ndarray  # p(l | S). It is even until the sources of labels have been asked.

    def posterior(self, votes: np.ndarray, trust: float) -> np.ndarray:
        """The votes, smoothed within regions of even colour, under the scene prior."""
        smoothed = smooth(votes, self.picture.colors, 0.9, 15.0)
        return normalised((smoothed + np.float32(0.02)) * self.prior ** np.float32(trust))


def normalised(planes: np.ndarray) -> np.ndarray:
    """Scaled so that each cell's classes add up to one."""
    return (planes / (planes.sum(axis=0) + 1e-30)).astype(np.float32, copy=False)
