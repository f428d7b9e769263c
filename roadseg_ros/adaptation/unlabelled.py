"""Labels for the frames that nobody labelled: from the vehicle's sensors, and from DINOv2."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from roadseg_ros.adaptation.measurements import gather_measured
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.pseudo_labels import believe_posterior
from roadseg_ros.adaptation.sources.dinov2 import Embed, Teacher, fit_head
from roadseg_ros.adaptation.sources.driven_path import DrivenPath
from roadseg_ros.adaptation.sources.range import Range
from roadseg_ros.adaptation.sources.sensor import SensorSource
from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import CELL, Picture, at_cells
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import TrainSettings
from roadseg_ros.support.progress import Progress, quietly
from roadseg_ros.support.sampling import spread_over
from roadseg_ros.training.fitting import draft_settings, train
from roadseg_ros.training.variations import shrunk

_SURE = 0.6  # A label that is less probable is left out.
_HEAD_FRAMES = 60  # Of the labelled ones. DINOv2 takes 0.4 s for each on a CPU.


class Guesses(NamedTuple):
    """Model-labelled frames, and the sources that had a say."""

    examples: list[Example]
    sources: list[SensorSource]


def label_frames(
    keyframes: Sequence[Keyframe], examples: Sequence[Example], classes: Classes,
    settings: TrainSettings, base: Model | None, track_width: float, embed: Embed | None = None,
    progress: Progress = quietly,
) -> Guesses:  # fmt: skip
    """Label keyframes for `train`. Without `embed`, only the cells that a sensor speaks of are.

    A model that learns from its own guesses gains nothing, so it only chooses among the classes
    that the sensors allow, and gives DINOv2 a second opinion.
    """
    quick = draft_settings(settings)
    draft = train(examples, classes, quick, base=base)
    sources = [DrivenPath(draft.predictor, track_width), Range(classes)] if classes.drivable else []
    batch = [seen for keyframe in keyframes if (seen := _observe(draft.predictor, keyframe))]
    sensed = [_ask_sensors(sources, seen, classes) for seen in batch]
    guesses = _as_examples(batch, sensed, classes)
    if embed is None:
        return Guesses(guesses, sources)

    # Both voices first learn what the sensors showed, or they would outvote it next to the track.
    if guesses:
        draft = train(examples, classes, quick, base=base, guessed=guesses)
    taught = [shrunk(examples[i]) for i in spread_over(len(examples), _HEAD_FRAMES)]
    taught += [guesses[i] for i in spread_over(len(guesses), len(taught))] if guesses else []
    head = fit_head(embed, taught, classes, progress)
    teacher = Teacher(replace(draft, teacher_head=head), lambda: embed)
    for seen, labels in zip(progress(batch, "DINOv2"), sensed):
        own = draft.predictor.classifier.predict(seen.features)
        belief = replace(seen, prior=teacher.votes(seen.picture)).posterior(own, 1)
        guess = np.where(belief.max(axis=0) > _SURE, belief.argmax(axis=0), UNKNOWN)
        # DINOv2's patches are coarse, and would let the ground creep up wheels and legs.
        guess[classes.where(Role.DRIVABLE, guess) & _near_obstacles(draft, seen, own)] = UNKNOWN
        np.copyto(labels, guess, "unsafe", (labels == UNKNOWN) & seen.valid)
    return Guesses(_as_examples(batch, sensed, classes), sources)


def _near_obstacles(draft: Model, seen: Observation, votes: np.ndarray) -> np.ndarray:
    found = draft.classes.where(Role.OBSTACLE, votes.argmax(axis=0))
    if (cells := draft.predictor.features.find_obstacles(seen.features)) is not None:
        found |= cells
    return cv2.dilate(found.view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def _observe(predictor: Predictor, keyframe: Keyframe) -> Observation | None:
    picture = Picture(keyframe.bgr)
    described = predictor.describe(picture)
    if described.problem:
        return None
    valid, votes = at_cells(keyframe.valid), predictor.classifier.predict(described.features)
    valid = valid if described.covered is None else valid & ~described.covered
    return Observation(keyframe, picture, valid, described.features, votes, np.ones_like(votes))


def _ask_sensors(
    sources: Sequence[SensorSource], seen: Observation, classes: Classes
) -> np.ndarray:
    """Where the sensors say drivable or not, the likeliest such class."""
    rng = np.random.default_rng(0)
    odds = [source.evidence([seen], seen.frozen[None], {}, rng).odds for source in sources]
    if (measured := gather_measured(odds, classes)) is None:
        return np.full(seen.valid.shape, UNKNOWN, np.uint8)
    labels, _ = believe_posterior(replace(seen, measured=measured[0]), seen.frozen, 0, classes)
    # A thin pole stands clear of the ground in a cell that mostly shows sky.
    return np.where((measured[0] == 0) | classes.where(Role.SKY, labels), np.uint8(UNKNOWN), labels)


def _as_examples(
    batch: Sequence[Observation], cells: Sequence[np.ndarray], classes: Classes
) -> list[Example]:
    masks = [labels.repeat(CELL, axis=0).repeat(CELL, axis=1) for labels in cells]
    return [
        Example(seen.picture.bgr, mask, classes.where(Role.OBSTACLE, mask))
        for seen, mask in zip(batch, masks)
        if (mask != UNKNOWN).any()
    ]
