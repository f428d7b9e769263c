"""The scene prior p(l | S), from the pictures alone: road and sky each look alike within a drive.

Small forests that are blind to position learn the colour and texture of this road and this sky.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource
from roadseg_ros.features.appearance import N_APPEARANCE, SURFACE, describe_appearance
from roadseg_ros.features.planes import Y, interleave
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.arrays import Arrays
from roadseg_ros.support.sampling import draw_systematically

_FOREST = LearnerSettings(trees=8, depth=8, samples=6000)
_SHALLOW = replace(_FOREST, depth=3)  # Deeper trees tell a narrow path from the rest of its ground.
_REMEMBERED_SAMPLES = 3 * _FOREST.samples  # Of the road, from this batch and the two before it.
# The mean vote for a cell's label. The bundled models give 0.85 to 0.96. Models near 0.75 only
# learned their own mistakes from this prior.
_LEAST_SURE = 0.82
_HORIZON_MARGIN = 4  # Rows by which the surroundings of road and of sky reach past the horizon.

# The weights of each piece's log-odds. They are below 1 because the model has seen the same cells.
# More weight on the road's likeness calls fewer obstacles road, but loses road in poor light.
_ROAD_LIKENESS, _SKY_LIKENESS, _SKY_BRIGHTNESS = 0.15, 0.4, 0.6
_NEUTRAL_BRIGHTNESS = 1.5  # The log-odds of a cell at 0.83 of the sky's brightness.

# Ground like the driven path is taken for road only if the model misses much of that path.
_LEAST_MISSED_SHARE, _LEAST_MISSED_CELLS = 0.25, 40
_ALIKE = -0.5  # Below 0, because much of what the path is told apart from is the same ground.
_LIKE_THE_PATH, _UNLIKE_THE_PATH = 6.0, -1.0  # Log-odds. The first overrules a model that is sure.


class ScenePrior(LabelSource):
    """Remembers the surface on and beside the road."""

    name = "scene_prior"

    def __init__(self, base: Predictor) -> None:
        self._classes, self._features = base.classes, base.features

    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        drivable, log_odds = self._classes.drivable, np.zeros_like(votes)
        if not drivable:
            return Evidence(np.ones_like(votes))
        valid = np.array([seen.valid for seen in batch])
        surfaces = np.array([_describe_surface(seen.picture) for seen in batch])
        road = votes[:, drivable].sum(axis=1) * valid
        if votes.max(axis=1).mean() < _LEAST_SURE and not any(s.measured.any() for s in batch):
            return Evidence(np.ones_like(votes))
        horizon = _find_horizon(road)

        beside = (1 - road) * valid * (horizon - _HORIZON_MARGIN < Y)
        samples = Samples.join([_recall(memory), _contrast(surfaces, beside, road**2, rng)])
        samples = samples.take(np.arange(len(samples))[-_REMEMBERED_SAMPLES:])
        alike = _ROAD_LIKENESS * _likeness(surfaces, samples, rng)
        # A grey car looks like the road, so likeness may only speak against what may be one.
        obstacles = [self._features.find_obstacles(seen.features) for seen in batch]
        doubt = True if obstacles[0] is None else np.array(obstacles)
        if (like_the_path := _like_the_missed_path(batch, surfaces, road, rng)).any():
            # What the model takes for road is then no guide to this road.
            alike = np.where(
                like_the_path, np.float32(_LIKE_THE_PATH), np.float32(_UNLIKE_THE_PATH)
            )
        log_odds[:, drivable] = np.where(doubt, np.minimum(alike, 0), alike)[:, None]

        if self._classes.sky:
            sky = votes[:, self._classes.sky].sum(axis=1) * valid
            skyline = (1 - sky) ** 2 * valid * (horizon + _HORIZON_MARGIN > Y)
            alike = _likeness(surfaces, _contrast(surfaces, skyline, sky**2, rng), rng)
            evidence = _SKY_LIKENESS * alike + _SKY_BRIGHTNESS * _as_bright_as_sky(batch, sky)
            log_odds[:, self._classes.sky] = evidence[:, None]
        return Evidence(np.exp(log_odds), memory=samples.to_arrays())

    def check_memory(self, memory: Arrays) -> None:
        _recall(memory)


def _recall(memory: Arrays) -> Samples:
    width = len(SURFACE)
    return Samples.from_arrays(memory, width, 2, 1) if memory else Samples.none(width, 1)


def _describe_surface(picture: Picture) -> np.ndarray:
    planes = np.empty((N_APPEARANCE, ROWS, COLUMNS), np.uint8)
    describe_appearance(picture, planes)
    return interleave(planes[SURFACE])


def _find_horizon(road: np.ndarray) -> np.ndarray:
    """The row (frames, 1, 1) above which there is next to no road."""
    by_row = (road.astype(np.float64) ** 2 + 1e-9).sum(axis=2).cumsum(axis=1)
    rows = (by_row < 0.02 * by_row[:, -1:]).sum(axis=1) - 2.5
    # The mounting holds the horizon steadier than one frame's labels do.
    return (rows + np.median(rows))[:, None, None] / 2


def _contrast(
    surfaces: np.ndarray, outside: np.ndarray, inside: np.ndarray, rng: np.random.Generator
) -> Samples:
    """Samples labelled 0 outside a region and 1 inside, as many of each, drawn by weight."""
    each = _FOREST.samples // 2
    cells = [draw_systematically(w.ravel() + 1e-9, each, rng) for w in (outside, inside)]
    sides = np.repeat(np.array([[0], [1]], np.uint8), each, axis=0)
    return Samples(surfaces.reshape(-1, len(SURFACE))[np.concatenate(cells)], sides)


def _likeness(
    surfaces: np.ndarray,
    samples: Samples,
    rng: np.random.Generator,
    size: LearnerSettings = _FOREST,
) -> np.ndarray:
    """The log-odds that each cell looks like the inside of the samples' region."""
    forest = Forest.fit(partial(samples.draw, rng=rng), 2, size, rng)
    unlike, like = forest.predict(surfaces.reshape(-1, COLUMNS, len(SURFACE))) + 0.03
    return np.log(like / unlike).reshape(surfaces.shape[:-1])


def _like_the_missed_path(
    batch: Sequence[Observation], surfaces: np.ndarray, road: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The ground that adjoins the driven path and looks like it, as in Stanley.

    The path is a narrow strip. Without this, the same ground beside it would teach the opposite.
    """
    measured, found = np.array([seen.measured for seen in batch]), np.zeros(road.shape, bool)
    path = measured > 0
    missed = path & (road < 0.5)
    if missed.sum() < max(_LEAST_MISSED_SHARE * path.sum(), _LEAST_MISSED_CELLS):
        return found
    others = np.array([seen.valid for seen in batch]) & ~path
    alike = _likeness(surfaces, _contrast(surfaces, others, missed, rng), rng, _SHALLOW)
    anywhere = path.any(axis=0)  # A frame whose own path is hidden shows the same ground.
    for i in range(len(batch)):
        ground = (cv2.blur(alike[i], (3, 3)) > _ALIKE) & (measured[i] >= 0)
        _, regions = cv2.connectedComponents(ground.view(np.uint8), connectivity=4)
        found[i] = np.isin(regions, regions[ground & anywhere])
    return found


def _as_bright_as_sky(batch: Sequence[Observation], sky: np.ndarray) -> np.ndarray:
    """Log-odds that fall as a cell gets darker than its frame's surest sky."""
    grey = np.array([seen.picture.grey_cells for seen in batch])
    level = np.average(grey, (1, 2), sky.astype(np.float64) ** 6 + 1e-27)[:, None, None]
    brightness = (grey / (level + 5)).clip(0, 1)
    return np.log((brightness + 0.03) / (1.03 - brightness)) - _NEUTRAL_BRIGHTNESS
