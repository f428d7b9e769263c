"""Gathers the evidence of road and sky in a batch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource
from roadseg_ros.adaptation.sources.scene_prior.corridor import Corridor
from roadseg_ros.adaptation.sources.scene_prior.likeness import contrast, describe_surfaces
from roadseg_ros.adaptation.sources.scene_prior.road import (
    OVER_THE_DRIVE,
    on_changing_ground,
    on_steady_ground,
)
from roadseg_ros.adaptation.sources.scene_prior.sky import sky_evidence
from roadseg_ros.classes import Classes
from roadseg_ros.features.appearance import SURFACE
from roadseg_ros.features.planes import Y
from roadseg_ros.learners.samples import Samples
from roadseg_ros.support.arrays import Arrays

_REMEMBERED_SAMPLES = 8 * OVER_THE_DRIVE.samples  # Those of eight batches.
_STEADINESS_WITHOUT_ROAD = 0.4


class ScenePrior(LabelSource):
    """Remembers the surface on and beside the road. `weight` scales its log-odds."""

    name = "scene_prior"

    def __init__(self, classes: Classes, weight: float = 1.0) -> None:
        self._classes, self._weight = classes, weight

    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        classes, log_odds = self._classes, np.zeros_like(votes)
        if not classes.drivable:
            return Evidence(np.ones_like(votes), steadiness=_STEADINESS_WITHOUT_ROAD)
        pictures, valid = [seen.picture for seen in batch], np.array([s.valid for s in batch])
        surfaces = np.array([describe_surfaces(picture) for picture in pictures])
        corridor = Corridor(votes[:, classes.drivable].sum(axis=1) * valid)
        beside = (1 - corridor.road) * valid * (corridor.horizon - 4 < Y)

        steadiness, road = corridor.steadiness(surfaces), np.zeros_like(corridor.road)
        if steadiness > 0:
            fresh = contrast(surfaces, beside, corridor.weight, OVER_THE_DRIVE.samples, rng)
            samples = Samples.join([_recall(memory), fresh])
            samples = samples.take(np.arange(len(samples))[-_REMEMBERED_SAMPLES:])
            road += steadiness * on_steady_ground(pictures, surfaces, corridor, samples, rng)
        if steadiness < 1:
            road += (1 - steadiness) * on_changing_ground(surfaces, corridor, beside, rng)
        log_odds[:, classes.drivable] = road[:, None]

        if classes.sky:
            sky = votes[:, classes.sky].sum(axis=1) * valid
            skyline = (1 - sky) ** 2 * valid * (corridor.horizon + 4 > Y)
            log_odds[:, classes.sky] = sky_evidence(pictures, surfaces, sky, skyline, rng)[:, None]
        memory = samples.to_arrays() if steadiness > 0 else {}
        return Evidence(np.exp(self._weight * log_odds), steadiness=steadiness, memory=memory)

    def check_memory(self, memory: Arrays) -> None:
        _recall(memory)


def _recall(memory: Arrays) -> Samples:
    width = len(SURFACE)
    return Samples.from_arrays(memory, width, 2, 1) if memory else Samples.none(width, 1)
