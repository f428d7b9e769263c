"""Hand-made features: appearance, and context from a small forest's first look at the frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from roadseg_ros.classes import BACKGROUND, ROAD, SKY, UNKNOWN, Classes
from roadseg_ros.features.appearance import N_APPEARANCE, describe_appearance
from roadseg_ros.features.base import FeatureSet
from roadseg_ros.features.context import N_CONTEXT, describe_context
from roadseg_ros.features.planes import interleave
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture, at_cells
from roadseg_ros.learners.base import Draw
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.samples import Samples
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.arrays import Arrays, checked, require
from roadseg_ros.support.sampling import draw_systematically, spread_over

_FIRST_GUESS = LearnerSettings(trees=8, depth=12, samples=150_000)
_FIRST_GUESS_FRAMES, _FIRST_GUESS_CELLS = 2500, 300


def _coarse_classes(classes: Classes) -> np.ndarray:
    """A table from each class to the three that the first guess tells apart."""
    table = np.full(256, BACKGROUND, np.uint8)
    table[classes.drivable], table[classes.sky] = ROAD, SKY
    return table


class RoadFeatures(FeatureSet):
    """64 features, so that a cell's row is one cache line."""

    n_features = N_APPEARANCE + N_CONTEXT

    def __init__(self, guesser: Forest, roles: np.ndarray) -> None:
        self._guesser, self._roles = guesser, roles

    @classmethod
    def fit(
        cls, examples: Sequence[Example], classes: Classes, rng: np.random.Generator
    ) -> RoadFeatures:
        parts, planes = [], np.empty((N_APPEARANCE, ROWS, COLUMNS), np.uint8)
        for i in spread_over(len(examples), _FIRST_GUESS_FRAMES):
            example = examples[i]
            labels = at_cells(example.labels)
            cells = rng.permutation(np.flatnonzero(labels != UNKNOWN))[:_FIRST_GUESS_CELLS]
            describe_appearance(Picture(example.image), planes)
            parts.append(Samples.at(interleave(planes), labels, cells, 1))
        samples = Samples.join(parts)
        roles = _coarse_classes(classes)
        samples = Samples(samples.features, roles[samples.labels])
        evenly = 1 / np.bincount(samples.classes)[samples.classes]
        samples = samples.take(draw_systematically(evenly, len(samples), rng))
        return cls(Forest.fit(partial(samples.draw, rng=rng), 3, _FIRST_GUESS, rng), roles)

    def refit(self, draw: Draw, rng: np.random.Generator) -> RoadFeatures:
        """A forest that knows this stream makes a better first guess."""

        def draw_appearance(count: int) -> Samples:
            samples = draw(count)
            roles = self._roles[samples.classes, None]
            return Samples(samples.features[:, :N_APPEARANCE].copy(), roles)

        guesser = Forest.fit(draw_appearance, 3, replace(_FIRST_GUESS, samples=40_000), rng)
        return RoadFeatures(guesser, self._roles)

    def compute(self, picture: Picture) -> np.ndarray:
        planes = np.empty((self.n_features, ROWS, COLUMNS), np.uint8)
        appearance = planes[:N_APPEARANCE]
        describe_appearance(picture, appearance)
        guess = self._guesser.predict_coarsely(interleave(appearance))
        describe_context(picture, appearance, guess, planes[N_APPEARANCE:])
        return interleave(planes)

    def to_arrays(self) -> Arrays:
        return self._guesser.to_arrays() | {"roles": self._roles}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> RoadFeatures:
        roles = checked(arrays, "roles", np.uint8, 256)
        require((roles <= SKY).all(), "a class has no role")
        return cls(Forest.from_arrays(arrays, N_APPEARANCE, 3), roles)
