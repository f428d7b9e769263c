"""Drawn vehicles on the stream's own road: obstacles whose labels are known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.classes import Classes
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import COLUMNS, HEIGHT, ROWS, WIDTH, Picture, at_cells
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.refine.upsample import decide
from roadseg_ros.training.occluders import paste_occluder

_COUNT = 12


def paste_vehicles(
    batch: Sequence[Observation], classes: Classes, rng: np.random.Generator
) -> Iterator[tuple[Picture, np.ndarray]]:
    """Pictures of the batch with a vehicle pasted in, and the cells that it covers."""
    for i in rng.integers(len(batch), size=_COUNT):
        cells, _ = decide(batch[i].frozen)
        labels = cv2.resize(cells, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
        image, covered = batch[i].picture.bgr.copy(), np.zeros(labels.shape, bool)
        paste_occluder(Example(image, labels, covered), classes, [], rng)
        yield Picture(image), at_cells(covered) & batch[i].valid


def vehicle_samples(
    batch: Sequence[Observation], predictor: Predictor, rng: np.random.Generator
) -> Samples:
    """Without obstacle samples, a long empty road makes the forest forget them."""
    classes, patch = predictor.classes, predictor.classifier.label_patch
    if not classes.drivable or classes.obstacle_label is None:
        return Samples.none(predictor.features.n_features, patch)
    labels = np.full((ROWS, COLUMNS), classes.obstacle_label)
    return Samples.join(
        [
            Samples.at(predictor.features.compute(picture), labels, np.flatnonzero(covered), patch)
            for picture, covered in paste_vehicles(batch, classes, rng)
        ]
    )
