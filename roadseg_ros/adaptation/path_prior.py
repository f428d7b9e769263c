"""A scene prior that follows this camera: the road looks like the path that the vehicle takes.

Over a batch, the strip from the vehicle to the vanishing point is road more surely than anything
else. A small forest, blind to position, learns how that strip differs from what lines it. It knows
what the model does not, such as the colour of this trail or of this town's pavements.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.features.appearance import LOOKS, N_APPEARANCE, describe_appearance
from roadseg_ros.features.planes import X, Y, interleave
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.samples import Samples
from roadseg_ros.picture import COLUMNS, ROWS, Picture
from roadseg_ros.sampling import draw_systematically
from roadseg_ros.settings import LearnerSettings

_LEARNER = LearnerSettings(trees=8, depth=9, samples=8000)
_REMEMBERED_BATCHES = 8
K = dict(width=0.33, b=0.8, bias=0.45, sl=0.5, fit=2, col=2.5)


def vanishing_points(road: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row and column, each (frames, 1, 1), where the road of (frames, ROWS, COLUMNS) ends."""
    mass = road**2 + 1e-9
    by_row = mass.sum(axis=2).cumsum(axis=1)
    rows = (by_row < 0.02 * by_row[:, -1:]).sum(axis=1) - 2.5
    far = mass * np.exp(-np.maximum(Y - rows[:, None, None], 0) / 5)
    columns = (far * X).sum(axis=(1, 2)) / far.sum(axis=(1, 2))
    # The mounting holds the horizon steadier than one frame's labels do.
    return (rows + np.median(rows))[:, None, None] / 2, columns[:, None, None]


def _off_path(horizon: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Each cell's sideways distance from the path, in perspective: 1 at the bottom corners."""
    near = np.maximum(Y - horizon, 0.5) / (ROWS - horizon)
    path = column + ((COLUMNS - 1) / 2 - column) * near
    return np.abs(X - path) / (near * COLUMNS / 2 + 2)


def _barrier(road: np.ndarray) -> np.ndarray:
    """How deep a break in the road lies between each cell and the vehicle, from 0 to 0.7."""
    upwards = cv2.blur(road, (5, 1))[::-1]
    breaks = np.maximum.accumulate(np.maximum.accumulate(upwards) - upwards)
    return (breaks[::-1] - 0.3).clip(0)


def _looks(picture: Picture) -> np.ndarray:
    planes = np.empty((N_APPEARANCE, ROWS, COLUMNS), np.uint8)
    describe_appearance(picture, planes)
    return interleave(planes[LOOKS])


def path_priors(
    batch: Sequence[Observation],
    votes: np.ndarray,
    road: int,
    earlier: Sequence[Samples],
    rng: np.random.Generator,
) -> tuple[list[np.ndarray], tuple[Samples, ...]]:
    """p(l | S) for each frame, and the path's samples to pass as `earlier` with the next batch.

    `votes` are the ensemble's: (frames, classes, ROWS, COLUMNS).
    """
    valid = np.array([seen.valid for seen in batch])
    is_road = votes[:, road] * valid
    horizon, column = vanishing_points(is_road)
    off_path = _off_path(horizon, column)
    beside = (1 - is_road) * valid * (horizon - 4 < Y)
    on_path = is_road**2 * np.exp(-((off_path / K["width"]) ** 2))

    looks = np.array([_looks(seen.picture) for seen in batch])
    half = _LEARNER.samples // 2
    cells = np.concatenate([draw_systematically(w.ravel(), half, rng) for w in (beside, on_path)])
    sides = np.repeat(np.uint8([0, 1]), half)[:, None]
    memory = (*earlier, Samples(looks.reshape(-1, len(LOOKS))[cells], sides))[-_REMEMBERED_BATCHES:]
    forest = Forest.fit(partial(Samples.join(memory).draw, rng=rng), 2, _LEARNER, rng)

    priors = []
    for features, distance, path, road_votes in zip(looks, off_path, on_path, is_road, strict=True):
        unlike, like = forest.predict(features) + 0.03
        likeness = np.log(like / unlike)
        # Where this frame's own path is unlike the others, their looks say little about it.
        fit = np.clip((likeness * path).sum() / (path.sum() + 1e-6) / K["fit"], 0, 1) ** 2
        odds = np.ones_like(votes[0])
        place = K["bias"] + (K["sl"] * (1 - distance)).clip(-1.5, 1)
        odds[road] = np.exp(K["b"] * fit * likeness + place)
        odds[road] *= np.exp(-K['col'] * _barrier(road_votes))
        priors.append(normalised(odds))
    return priors, memory
