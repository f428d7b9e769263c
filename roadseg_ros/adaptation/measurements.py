"""What the vehicle's sensors have measured of a frame, and how well a model foresaw it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.classes import Classes

_LEAST_CELLS = 30  # A verdict on fewer cells than this counts for less.


def gather_measured(odds: Iterable[np.ndarray], classes: Classes) -> np.ndarray | None:
    """For each frame and cell, 1 if it was measured to be drivable, -1 if not, and else 0."""
    verdicts = np.array([np.sign(np.log(each[:, classes.drivable[0]])) for each in odds], np.int8)
    if not verdicts.any():
        return None
    # Where two sensors disagree, the one that sees an obstacle is believed.
    return np.where((verdicts < 0).any(axis=0), np.int8(-1), verdicts.max(axis=0))


def mean_by_verdict(values: np.ndarray, batch: Sequence[Observation]) -> np.ndarray:
    """The mean of `values` (frames, ROWS, COLUMNS) over what is drivable, and over what is not."""
    measured = np.array([seen.measured for seen in batch])
    kinds = measured > 0, measured < 0
    return np.array([values[kind].sum() / max(kind.sum(), _LEAST_CELLS) for kind in kinds])


def chance_of_measured(
    votes: np.ndarray, batch: Sequence[Observation], classes: Classes
) -> np.ndarray:
    """The probability that the votes (frames, classes, ROWS, COLUMNS) gave each verdict."""
    drivable = votes[:, classes.drivable].sum(axis=1)
    return np.where([seen.measured > 0 for seen in batch], drivable, 1 - drivable)


def miss_rates(votes: np.ndarray, batch: Sequence[Observation], classes: Classes) -> np.ndarray:
    """The share of the drivable cells that the votes deny, and of the others that they allow."""
    return mean_by_verdict(chance_of_measured(votes, batch, classes) < 0.5, batch)
