"""Evidence of road, as log-odds: it looks like the corridor ahead, and is joined to it."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from roadseg_ros.adaptation.sources.scene_prior.corridor import Corridor
from roadseg_ros.adaptation.sources.scene_prior.geodesic import geodesic_distances
from roadseg_ros.adaptation.sources.scene_prior.likeness import contrast, likeness
from roadseg_ros.features.planes import below
from roadseg_ros.frame.picture import Picture
from roadseg_ros.learners.samples import Samples
from roadseg_ros.settings import LearnerSettings

OVER_THE_DRIVE = LearnerSettings(trees=8, depth=9, samples=8000)
_IN_ONE_FRAME = LearnerSettings(trees=8, depth=6, samples=1000)


def _barrier(road: np.ndarray) -> np.ndarray:
    """How deep a break lies between each cell and the vehicle: road seldom resumes beyond one."""
    upwards = cv2.blur(road, (5, 1))[::-1]
    breaks = np.maximum.accumulate(np.maximum.accumulate(upwards) - upwards)
    return (breaks[::-1] - 0.3).clip(0)


def on_steady_ground(
    pictures: Sequence[Picture],
    surfaces: np.ndarray,
    corridor: Corridor,
    samples: Samples,
    rng: np.random.Generator,
) -> np.ndarray:
    """One road teaches its surface over the whole drive, through `samples` on and beside it."""
    alike = likeness(surfaces, samples, OVER_THE_DRIVE, rng)
    log_odds = 1.2 + 0.3 * alike + 0.25 * (1 - corridor.aside).clip(-2.7)
    # Near cells are mostly road. Far ones are small and blurred, and need the benefit of the doubt.
    log_odds += 2.5 * corridor.nearness + 1.2 * np.exp(-6 * corridor.nearness)
    just_ahead = (corridor.weight > 0.3) & (corridor.nearness > 0.4)
    for i, picture in enumerate(pictures):
        # An obstacle may look like road, but the shadow that it stands on does not.
        log_odds[i] += 0.4 * below(cv2.blur(alike[i], (5, 3)), 2)
        # Kerbs, verges and the outlines of obstacles all lengthen the way from the corridor.
        log_odds[i] -= 0.9 * np.log1p(geodesic_distances(picture.colors, just_ahead[i]) / 5)
        log_odds[i] -= 1.5 * _barrier(corridor.road[i])
    return log_odds


def on_changing_ground(
    surfaces: np.ndarray, corridor: Corridor, beside: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each frame's own colours are all that can be trusted, and only a little."""
    log_odds = []
    for i, colors in enumerate(np.ascontiguousarray(surfaces[..., :3])):
        samples = contrast(colors, beside[i], corridor.weight[i], _IN_ONE_FRAME.samples, rng)
        alike = likeness(colors, samples, _IN_ONE_FRAME, rng)
        log_odds.append(0.5 + 0.4 * alike - _barrier(corridor.road[i]))
    return np.array(log_odds)
