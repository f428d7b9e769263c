"""Evidence of sky, as log-odds: it looks like the rest of the sky, and is no darker."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from roadseg_ros.adaptation.sources.scene_prior.likeness import contrast, likeness
from roadseg_ros.frame.picture import Picture
from roadseg_ros.settings import LearnerSettings

_IN_ONE_BATCH = LearnerSettings(trees=8, depth=8, samples=4000)


def sky_evidence(
    pictures: Sequence[Picture],
    surfaces: np.ndarray,
    sky: np.ndarray,
    skyline: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """`sky` holds each cell's vote for sky, and `skyline` the weight of each non-sky cell above
    the horizon.
    """
    samples = contrast(surfaces, skyline, sky**2, _IN_ONE_BATCH.samples, rng)
    grey, surest = np.array([p.grey_cells for p in pictures]), sky.astype(np.float64) ** 6 + 1e-27
    level = np.average(grey, (1, 2), surest)[:, None, None]
    brightness = (grey / (level + 5)).clip(0, 1)
    as_bright = np.log((brightness + 0.03) / (1.03 - brightness))
    return 0.4 * likeness(surfaces, samples, _IN_ONE_BATCH, rng) + 0.6 * as_bright - 0.9
