"""Checks that a new predictor must pass before the segmenter gets it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.pasted_vehicles import paste_vehicles
from roadseg_ros.frame.picture import Picture
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.refine.upsample import decide

_SURE = 0.85
_MOST_CONTRADICTED = 0.35
_MOST_EXTRA_OBSTACLE_ERROR = 0.15


def _labels(predictor: Predictor, picture: Picture) -> np.ndarray:
    return decide(predictor.classifier.predict_dithered(predictor.features.compute(picture)))[0]


def _contradicted(labels: np.ndarray, reference: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """For each class, the share of the cells that the reference is sure of and the labels deny."""
    sure = (reference > _SURE) & valid[:, None]
    denied = sure & (labels[:, None] != np.arange(reference.shape[1])[:, None, None])
    # A class of a few cells says nothing about drift.
    return denied.sum(axis=(0, 2, 3)) / np.maximum(sure.sum(axis=(0, 2, 3)), 0.03 * valid.sum())


def _extra_obstacle_error(
    candidate: Predictor, frozen: Predictor, batch: Sequence[Observation], rng: np.random.Generator
) -> float:
    """Stand drawn vehicles on the batch's road: how much more of them the candidate calls road."""
    classes, extra, cells = frozen.classes, 0, 1
    for picture, inside in paste_vehicles(batch, classes, rng):
        new, old = (
            np.isin(_labels(p, picture)[inside], classes.drivable).sum()
            for p in (candidate, frozen)
        )
        extra, cells = extra + new - old, cells + inside.sum()
    return extra / cells


def find_drift(
    candidate: Predictor,
    frozen: Predictor,
    batch: Sequence[Observation],
    reference: np.ndarray,
    rng: np.random.Generator,
) -> str | None:
    """Why the candidate is withheld, if it is. `reference` holds votes that never adapt."""
    labels = np.array([_labels(candidate, seen.picture) for seen in batch])
    shares = _contradicted(labels, reference, np.array([seen.valid for seen in batch]))
    if shares.max() > _MOST_CONTRADICTED:
        name = frozen.classes.names[shares.argmax()]
        return f"the update relabels {shares.max():.0%} of what is surely {name}"
    if frozen.classes.drivable:
        extra = _extra_obstacle_error(candidate, frozen, batch, rng)
        if extra > _MOST_EXTRA_OBSTACLE_ERROR:
            return f"the update calls {extra:.0%} more of the test obstacles road"
    return None
