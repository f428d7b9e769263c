"""Fitting a model to labelled frames."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from roadseg_ros.classes import ROAD_SCENE, UNKNOWN, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.features.base import FeatureSet
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture, at_cells
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import TrainSettings
from roadseg_ros.support.arrays import Arrays
from roadseg_ros.support.progress import Progress, quietly
from roadseg_ros.support.registry import FEATURE_SETS, LEARNERS, resolve
from roadseg_ros.support.sampling import draw_systematically, spread_over
from roadseg_ros.training.calibration import fit_calibration
from roadseg_ros.training.inheritance import inherit_samples
from roadseg_ros.training.variations import Variations

HeadFitter = Callable[[Sequence[Example], Classes, Progress], Arrays]

_POOL_SAMPLES, _POOL_BYTES = 1_200_000, 600 * 2**20
_SOURCE_BYTES, _MIN_SOURCE_SAMPLES = 4_000_000, 20_000
_CALIBRATION_FRAMES = 400
_OBSTACLE_WEIGHT = 1.8  # Calling an obstacle road is the worst error.
# Invented nights and verges would blur the little that a few frames show of a site. The base
# model's samples stand in for them, less and less up to this many frames.
_SITE_FRAMES = 200


def count_labels(examples: Sequence[Example], n_classes: int) -> np.ndarray:
    """How often each cell has each class: (classes, ROWS, COLUMNS)."""
    labels = np.array([at_cells(example.labels) for example in examples])
    return np.array([(labels == k).sum(axis=0) for k in range(n_classes)])


def scene_prior(counts: np.ndarray) -> np.ndarray:
    """Each cell's class histogram, with every bin starting at one."""
    return ((counts + 1) / (counts + 1).sum(axis=0)).astype(np.float32)


def _class_weights(frames: Sequence[Example], n_classes: int, balance: float) -> np.ndarray:
    """A table from label to weight, such that a frame's cells weigh one in all, on average."""
    some = [frames[i] for i in spread_over(len(frames), 400)]
    shares = count_labels(some, n_classes).mean(axis=(1, 2)) / len(some)
    # A class of a few stray cells must not be drawn as often as the others.
    weights = np.maximum(shares / shares.sum(), 0.002) ** -balance
    table = np.zeros(UNKNOWN + 1)
    table[:n_classes] = weights / (ROWS * COLUMNS * (weights * shares).sum())
    return table


def _gather_samples(
    frames: Sequence[Example], features: FeatureSet, weights: np.ndarray, patch: int,
    rng: np.random.Generator, progress: Progress,
) -> Samples:  # fmt: skip
    """Draw cells by weight from every frame, into a pool whose size does not grow with them."""
    pool = min(_POOL_SAMPLES, _POOL_BYTES // features.n_features)
    per_frame = min(pool / len(frames), ROWS * COLUMNS)
    parts = []
    for i in progress(range(len(frames)), "Sampling"):
        example = frames[i]
        labels = at_cells(example.labels)
        cell_weights = weights[labels]
        cell_weights[at_cells(example.obstacle_mask)] *= _OBSTACLE_WEIGHT
        count = int(per_frame * cell_weights.sum() + rng.random())
        if count:
            order = rng.permutation(labels.size)
            cells = order[draw_systematically(cell_weights.ravel()[order], count, rng)]
            parts.append(Samples.at(features.compute(Picture(example.image)), labels, cells, patch))
    return Samples.join(parts)


def _borrow_network(base: Model | FeatureSet) -> tuple[FeatureSet, dict[str, Any]]:
    """The features, and the notes that pass the terms of their data on."""
    if isinstance(base, FeatureSet):
        return base, {}
    if not base.predictor.features.holds_network:
        raise InputError(
            f"the model to start from has no network: its features are {base.settings.features}"
        )
    terms = [*base.notes.get("network_data", []), *base.notes.get("data", [])]
    return base.predictor.features, {"network_data": terms}


def _blind_share(predictor: Predictor, examples: Sequence[Example]) -> float:
    """How much of what is labelled in these frames the predictor would refuse to label."""
    refused = labelled = 0
    for example in examples:
        seen, known = (
            predictor.describe(Picture(example.image)),
            at_cells(example.labels) != UNKNOWN,
        )
        labelled += known.sum()
        if seen.problem or seen.covered is not None:
            refused += known.sum() if seen.problem else known[seen.covered].sum()
    return refused / max(labelled, 1)


def _gather_guesses(
    guessed: Sequence[Example], classes: Classes, settings: TrainSettings, features: FeatureSet,
    own: Samples, rng: np.random.Generator, progress: Progress,
) -> Samples:  # fmt: skip
    """As many samples as `own` if the guesses cover their frames, and fewer of a narrow track."""
    frames = Variations(guessed, classes, settings, quietly, gentle=1.0, most=2)
    weights = _class_weights(frames, len(classes), settings.balance)
    patch = resolve(LEARNERS, settings.learner).label_patch
    covered = np.mean([(at_cells(example.labels) != UNKNOWN).mean() for example in frames.kept])
    samples = _gather_samples(frames, features, weights, patch, rng, progress)
    return samples.draw(int(len(own) * np.sqrt(covered)), rng)


def draft_settings(settings: TrainSettings) -> TrainSettings:
    """Settings for a model that is nearly as good, in a fraction of the time."""
    if settings.learner != "forest":
        return settings
    return replace(settings, trees=min(settings.trees, 8), samples=min(settings.samples, 40_000))


def train(
    examples: Sequence[Example],
    classes: Classes,
    settings: TrainSettings | None = None,
    progress: Progress | None = None,
    head_fitter: HeadFitter | None = None,
    base: Model | FeatureSet | None = None,
    guessed: Sequence[Example] = (),
    emphasis: Sequence[float] | None = None,
) -> Model:
    """Fit a model. `head_fitter`, if given, fits the teacher's head to the same frames.

    Features that hold a network are taken from `base`, or else from the default model. A model
    as the base also passes on what it knows of obstacles and scenery. `guessed` frames are
    model-labelled, and together weigh no more than the examples. `emphasis` says how much
    more often each class is drawn than `settings.balance` alone would draw it.
    """
    settings, progress = settings or TrainSettings(), progress or quietly
    if not len(examples):
        raise InputError("there are no frames to train on")
    settings = settings.for_classes(len(classes))
    rng = np.random.default_rng(settings.seed)
    feature_set = resolve(FEATURE_SETS, settings.features)
    base = (base or Model.load()) if feature_set.holds_network else None
    gentle = max(1 - len(examples) / _SITE_FRAMES, 0) if isinstance(base, Model) else 0
    frames = Variations(examples, classes, settings, progress, gentle)
    counts = count_labels(frames.kept, len(classes))
    seen = counts.sum(axis=(1, 2)) > 0
    if classes.drivable and not seen[classes.drivable].any():
        names = " or ".join(f"{classes.names[i]} ({i})" for i in classes.drivable)
        raise InputError(f"no pixel is labelled {names}; 255 means unlabelled")
    if seen.sum() < 2:
        raise InputError("the labels show fewer than two classes: there is nothing to tell apart")

    if base is not None:
        features, notes = _borrow_network(base)
    else:
        features, notes = feature_set.fit(frames, classes, rng), {}
    learner = resolve(LEARNERS, settings.learner)
    weights = _class_weights(frames, len(classes), settings.balance)
    if emphasis:
        weights[: len(classes)] *= emphasis
    pool = _gather_samples(frames, features, weights, learner.label_patch, rng, progress)
    if guessed:
        guesses = _gather_guesses(guessed, classes, settings, features, pool, rng, progress)
        pool, notes = Samples.join([pool, guesses]), notes | {"model_labelled_frames": len(guessed)}
    if isinstance(base, Model):
        pool = Samples.join([pool, inherit_samples(base, classes, pool, rng)])
    classifier = learner.fit(partial(pool.draw, rng=rng), len(classes), settings, rng)

    predictor = Predictor(classes, settings.features, features, settings.learner, classifier)
    if classes.roles != ROAD_SCENE.roles and _blind_share(predictor, frames.kept) > 0.01:
        predictor = replace(predictor, expects_scene=False)
    unseen = frames.others(_CALIBRATION_FRAMES)
    predictor = replace(
        predictor, calibration=fit_calibration(predictor, progress(unseen, "Calibrating"))
    )
    retained = min(len(pool), max(_SOURCE_BYTES // features.n_features, _MIN_SOURCE_SAMPLES))
    head = head_fitter(frames.few(), classes, progress) if head_fitter else {}
    source, notes = pool.draw(retained, rng), {"training_frames": len(examples), **notes}
    return Model(predictor.as_base(), scene_prior(counts), source, settings, head, notes)
