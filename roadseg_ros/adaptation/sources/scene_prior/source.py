"""Gathers the evidence of road and sky in a batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.scene_prior.corridor import Path
from roadseg_ros.adaptation.sources.scene_prior.likeness import contrast, describe_looks
from roadseg_ros.adaptation.sources.scene_prior.road import (
    OVER_THE_DRIVE,
    on_changing_ground,
    on_steady_ground,
)
from roadseg_ros.adaptation.sources.scene_prior.sky import sky_evidence
from roadseg_ros.classes import Classes
from roadseg_ros.features.planes import Y
from roadseg_ros.learners.samples import Samples

_REMEMBERED_BATCHES = 8


@dataclass(frozen=True, eq=False)
class Scene:
    """What a batch shows. Without a path to judge by, the ground counts as partly steady."""

    log_odds: np.ndarray  # (frames, classes, ROWS, COLUMNS)
    steadiness: float = 0.4
    memory: tuple[Samples, ...] = ()  # The path's looks, to pass as `earlier` with the next batch.


def read_scene(
    batch: Sequence[Observation],
    votes: np.ndarray,
    classes: Classes,
    earlier: Sequence[Samples],
    rng: np.random.Generator,
) -> Scene:
    """`votes` are the ensemble's: (frames, classes, ROWS, COLUMNS)."""
    log_odds = np.zeros_like(votes)
    if classes.road is None:
        return Scene(log_odds)
    pictures, valid = [seen.picture for seen in batch], np.array([seen.valid for seen in batch])
    looks = np.array([describe_looks(picture) for picture in pictures])
    path = Path(votes[:, classes.road] * valid)
    beside = (1 - path.road) * valid * (path.horizon - 4 < Y)

    steadiness, road = path.steadiness(looks), log_odds[:, classes.road]
    memory: tuple[Samples, ...] = ()
    if steadiness > 0:
        fresh = contrast(looks, beside, path.weight, OVER_THE_DRIVE.samples, rng)
        memory = (*earlier, fresh)[-_REMEMBERED_BATCHES:]
        road += steadiness * on_steady_ground(pictures, looks, path, Samples.join(memory), rng)
    if steadiness < 1:
        road += (1 - steadiness) * on_changing_ground(looks, path, beside, rng)

    if classes.sky is not None:
        sky = votes[:, classes.sky] * valid
        skyline = (1 - sky) ** 2 * valid * (path.horizon + 4 > Y)
        log_odds[:, classes.sky] = sky_evidence(pictures, looks, sky, skyline, rng)
    return Scene(log_odds, steadiness, memory)
