"""Checks that a new predictor must pass, on frames that it has not learned from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from roadseg_ros.adaptation.measurements import miss_rates
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.classes import Role
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import HEIGHT, WIDTH, Picture, at_cells
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.refine.edge_aware import smooth_votes
from roadseg_ros.refine.upsample import decide, stretch
from roadseg_ros.training.occluders import paste_occluder

_SURE = 0.85
_MOST_CONTRADICTED = 0.35
# By how much of each kind of cell the candidate may be more wrong than the frozen model.
_MOST_EXTRA_PATH, _MOST_EXTRA_STANDING, _MOST_EXTRA_PASTED = 0.05, 0.02, 0.05
_PASTED_VEHICLES = 8


def find_drift(
    candidate: Predictor, frozen: Predictor, batch: Sequence[Observation], rng: np.random.Generator
) -> str | None:
    """Why the candidate is withheld, if it is."""
    classes = frozen.classes
    votes = [_both_votes(candidate, frozen, seen.picture, seen.features) for seen in batch]
    new, old = map(np.array, zip(*votes))
    path, standing = miss_rates(new, batch, classes) - miss_rates(old, batch, classes)
    if standing > _MOST_EXTRA_STANDING:
        return f"the update calls {standing:.0%} more of the measured obstacles drivable"
    if path > _MOST_EXTRA_PATH:
        return f"the update misses {path:.0%} more of the driven path"

    labels = new.argmax(axis=1).astype(np.uint8)
    shares = _contradicted(labels, batch)
    # As far as the sensors prove the frozen model wrong, it may be contradicted.
    if shares.max() > _MOST_CONTRADICTED + max(-path, -standing, 0):
        name = classes.names[shares.argmax()]
        return f"the update relabels {shares.max():.0%} of what is surely {name}"
    if (extra := _extra_pasted_error(candidate, frozen, batch, labels, rng)) > _MOST_EXTRA_PASTED:
        return f"the update calls {extra:.0%} more of the test obstacles road"
    return None


def _both_votes(
    candidate: Predictor, frozen: Predictor, picture: Picture, features: np.ndarray | None = None
) -> list[np.ndarray]:
    """The picture's `features`, if known, serve both models unless the candidate tuned its own."""
    tuned = candidate.features is not frozen.features
    if tuned or features is None:
        features = frozen.features.compute(picture)
    own = candidate.features.compute(picture) if tuned else features
    votes = candidate.classifier.predict_dithered(own), frozen.classifier.predict_dithered(features)
    return [smooth_votes(each, picture) for each in votes]


def _contradicted(labels: np.ndarray, batch: Sequence[Observation]) -> np.ndarray:
    """For each class, the share of the cells that the reference is sure of and the labels deny."""
    reference = np.array([seen.frozen if seen.taught is None else seen.taught for seen in batch])
    valid = np.array([seen.valid for seen in batch])
    sure = (reference > _SURE) & valid[:, None]
    denied = sure & (labels[:, None] != np.arange(reference.shape[1])[:, None, None])
    # A class of a few cells says nothing about drift.
    return denied.sum(axis=(0, 2, 3)) / np.maximum(sure.sum(axis=(0, 2, 3)), 0.03 * valid.sum())


def _extra_pasted_error(
    candidate: Predictor, frozen: Predictor, batch: Sequence[Observation], labels: np.ndarray,
    rng: np.random.Generator,
) -> float:  # fmt: skip
    """Stand drawn vehicles on the candidate's road. No update is trained on such vehicles."""
    classes, extra, cells = frozen.classes, 0, 1
    for i in rng.integers(len(batch), size=_PASTED_VEHICLES):
        image, pasted = batch[i].picture.bgr.copy(), np.zeros((HEIGHT, WIDTH), bool)
        paste_occluder(Example(image, stretch(labels[i], HEIGHT, WIDTH), pasted), classes, [], rng)
        if not (inside := at_cells(pasted) & batch[i].valid).any():
            continue
        new, old = (decide(v)[0][inside] for v in _both_votes(candidate, frozen, Picture(image)))
        extra += int(
            classes.where(Role.DRIVABLE, new).sum() - classes.where(Role.DRIVABLE, old).sum()
        )
        cells += int(inside.sum())
    return extra / cells
