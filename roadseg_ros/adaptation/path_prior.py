"""A scene prior that follows this camera: the road looks like the path that the vehicle takes.

The strip from the vehicle to the vanishing point is road more surely than anything else. Small
forests, blind to position, learn how that strip differs from what lines it. They know what the
model does not, such as the colour of this trail or of this town's pavements.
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

_OVER_THE_DRIVE = LearnerSettings(trees=8, depth=9, samples=8000)
_IN_ONE_FRAME = LearnerSettings(trees=8, depth=6, samples=1000)
_REMEMBERED_BATCHES = 8
_PATH_WIDTH = 0.33  # In the units of `_off_path`.
# What each kind of evidence adds to the log-odds of road.
_DRIVE_WEIGHT, _FRAME_WEIGHT, _PATH_WEIGHT, _BARRIER_WEIGHT = 0.9, 0.4, 0.55, 1.5
_EDGE_ALLOWANCE = 0.5  # The road's edges look less like the path than its middle does.


def _vanishing_points(road: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row and column, each (frames, 1, 1), where the road of (frames, ROWS, COLUMNS) ends."""
    mass = road.astype(np.float64) ** 2 + 1e-9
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
    """How deep a break lies between each cell and the vehicle: road seldom resumes beyond one."""
    upwards = cv2.blur(road, (5, 1))[::-1]
    breaks = np.maximum.accumulate(np.maximum.accumulate(upwards) - upwards)
    return (breaks[::-1] - 0.3).clip(0)


def _looks(picture: Picture) -> np.ndarray:
    planes = np.empty((N_APPEARANCE, ROWS, COLUMNS), np.uint8)
    describe_appearance(picture, planes)
    return interleave(planes[LOOKS])


def _steadiness(looks: np.ndarray, on_path: np.ndarray) -> float:
    """1 if the path has one colour throughout the batch, falling to 0 as the frames differ."""
    colors = np.einsum("fyxc,fyx->fc", looks[..., :3], on_path) / on_path.sum(axis=(1, 2))[:, None]
    return float(np.clip(2 - colors.std(axis=0).mean() / 4, 0, 1))


def _contrast(
    looks: np.ndarray, beside: np.ndarray, on_path: np.ndarray, count: int, rng: np.random.Generator
) -> Samples:
    """Samples labelled 0 beside the path and 1 on it, as many of each."""
    cells = [draw_systematically(weights.ravel(), count // 2, rng) for weights in (beside, on_path)]
    sides = np.repeat(np.array([[0], [1]], np.uint8), count // 2, axis=0)
    return Samples(looks.reshape(-1, looks.shape[-1])[np.concatenate(cells)], sides)


def _likeness(
    looks: np.ndarray, samples: Samples, settings: LearnerSettings, rng: np.random.Generator
) -> np.ndarray:
    """The log-odds that each cell looks like the path."""
    forest = Forest.fit(partial(samples.draw, rng=rng), 2, settings, rng)
    unlike, like = forest.predict(looks.reshape(-1, *looks.shape[-2:])) + 0.03
    return np.log(like / unlike).reshape(looks.shape[:-1])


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
    horizon, column = _vanishing_points(is_road)
    off_path = _off_path(horizon, column)
    beside = (1 - is_road) * valid * (horizon - 4 < Y) + 1e-9
    on_path = is_road**2 * np.exp(-((off_path / _PATH_WIDTH) ** 2)) + 1e-9
    looks = np.array([_looks(seen.picture) for seen in batch])

    # One road teaches its looks over the whole drive. Where it keeps changing, each frame's own
    # colours are all that can be trusted, and what was remembered is dropped.
    steady = _steadiness(looks, on_path)
    fresh = _contrast(looks, beside, on_path, _OVER_THE_DRIVE.samples, rng)
    memory = (*earlier, fresh)[-_REMEMBERED_BATCHES:]
    over_the_drive = _DRIVE_WEIGHT * _likeness(looks, Samples.join(memory), _OVER_THE_DRIVE, rng)
    over_the_drive += (_PATH_WEIGHT * (1 - off_path)).clip(-1.5)

    priors = []
    for i, colors in enumerate(np.ascontiguousarray(looks[..., :3])):
        samples = _contrast(colors, beside[i], on_path[i], _IN_ONE_FRAME.samples, rng)
        in_this_frame = _FRAME_WEIGHT * _likeness(colors, samples, _IN_ONE_FRAME, rng)
        log_odds = steady * over_the_drive[i] + (1 - steady) * in_this_frame
        odds = np.ones_like(votes[i])
        odds[road] = np.exp(log_odds + _EDGE_ALLOWANCE - _BARRIER_WEIGHT * _barrier(is_road[i]))
        priors.append(normalised(odds))
    return priors, memory if steady else ()
