"""Small forests, blind to position, that learn how one region's surface differs from another's.

They know what the model does not, such as the colour of this trail or of this evening's sky.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from roadseg_ros.features.appearance import N_APPEARANCE, SURFACE, describe_appearance
from roadseg_ros.features.planes import interleave
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.samples import Samples
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.sampling import draw_systematically


def describe_surfaces(picture: Picture) -> np.ndarray:
    """Each cell's colour, in the first three of its features, and its texture."""
    planes = np.empty((N_APPEARANCE, ROWS, COLUMNS), np.uint8)
    describe_appearance(picture, planes)
    return interleave(planes[SURFACE])


def contrast(
    surfaces: np.ndarray,
    outside: np.ndarray,
    inside: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Samples:
    """Samples labelled 0 outside the region and 1 inside, as many of each, drawn by weight."""
    cells = [draw_systematically(w.ravel() + 1e-9, count // 2, rng) for w in (outside, inside)]
    sides = np.repeat(np.array([[0], [1]], np.uint8), count // 2, axis=0)
    return Samples(surfaces.reshape(-1, surfaces.shape[-1])[np.concatenate(cells)], sides)


def likeness(
    surfaces: np.ndarray, samples: Samples, settings: LearnerSettings, rng: np.random.Generator
) -> np.ndarray:
    """The log-odds that each cell looks like the inside of the samples' region."""
    forest = Forest.fit(partial(samples.draw, rng=rng), 2, settings, rng)
    unlike, like = forest.predict(surfaces.reshape(-1, *surfaces.shape[-2:])) + 0.03
    return np.log(like / unlike).reshape(surfaces.shape[:-1])
