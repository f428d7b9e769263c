"""A keyframe, ready to be labelled and learned from."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.refine.edge_aware import smooth_votes


@dataclass(frozen=True, eq=False)
class Observation:
    """Probabilities are float32 (classes, ROWS, COLUMNS)."""

    keyframe: Keyframe
    picture: Picture
    valid: np.ndarray  # The cells that are not masked.
    features: np.ndarray  # As the particles see them.
    frozen: np.ndarray  # What the frozen model says.
    prior: np.ndarray  # p(l | S). It is even until the sources of labels have been asked.
    taught: np.ndarray | None = None  # What the teacher says, if there is one.
    # 1 where a sensor found the ground drivable, -1 where it found an obstacle.
    measured: np.ndarray = field(default_factory=lambda: np.zeros((ROWS, COLUMNS), np.int8))

    def posterior(self, votes: np.ndarray, trust: float) -> np.ndarray:
        """The votes, smoothed within regions of even colour, under the scene prior."""
        smoothed = self._smoothed_frozen if votes is self.frozen else self._smoothed(votes)
        return normalised(smoothed * np.exp(self._log_prior * np.float32(trust)))

    def _smoothed(self, votes: np.ndarray) -> np.ndarray:
        return smooth_votes(votes, self.picture) + np.float32(0.02)

    # Every particle asks for these.
    @cached_property
    def _smoothed_frozen(self) -> np.ndarray:
        return self._smoothed(self.frozen)

    @cached_property
    def _log_prior(self) -> np.ndarray:
        return np.log(self.prior + np.float32(1e-30))


def normalised(planes: np.ndarray) -> np.ndarray:
    """Scaled so that each cell's classes add up to one."""
    return (planes / (planes.sum(axis=0) + 1e-30)).astype(np.float32, copy=False)
