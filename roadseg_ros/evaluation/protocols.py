"""Running a method over a labelled stream, in the paper's two protocols."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.classes import Classes
from roadseg_ros.evaluation.metrics import Confusion, Scores
from roadseg_ros.frame.example import Example
from roadseg_ros.model.model import Model
from roadseg_ros.refine.upsample import decide
from roadseg_ros.support.progress import Progress, quietly


@dataclass
class Run:
    """The result, the curve that led to it, and one frame's labels as the model changed."""

    scores: Scores
    frames_seen: list[int] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    strip: list[np.ndarray] = field(default_factory=list)


def score(
    label: Callable[[np.ndarray], np.ndarray], examples: Iterable[Example], classes: Classes
) -> Scores:
    """The scores of a function from image to labels."""
    confusion = Confusion(len(classes), classes.drivable)
    for example in examples:
        confusion.add(label(example.image), example)
    return confusion.scores()


def run_stream(
    stream: AdaptiveSegmenter,
    examples: Sequence[Example],
    batch: int,
    whole_set: bool = False,
    shown: np.ndarray | None = None,
    progress: Progress = quietly,
) -> Run:
    """Play the images through `stream`, which never sees the labels.

    By default each frame is scored as it arrives, before it is learned from. With `whole_set`, all
    frames are scored after each `batch` of them, and the result is that of the last model.
    `shown` is labelled at the start and after each batch.
    """
    classes = stream.segmenter.classes
    total, recent = (Confusion(len(classes), classes.drivable) for _ in range(2))
    run = Run(total.scores())

    def label(image: np.ndarray) -> np.ndarray:
        return stream.segmenter.segment(image).labels

    def take_stock(seen: int) -> None:
        if shown is not None:
            run.strip.append(label(shown))
        if whole_set or seen:
            total.merge(recent)
            run.scores = score(label, examples, classes) if whole_set else total.scores()
            run.frames_seen.append(seen)
            run.errors.append((run.scores if whole_set else recent.scores()).average_error)

    take_stock(0)
    for seen in progress(range(1, len(examples) + 1), "Scoring"):
        example = examples[seen - 1]
        recent.add(stream.process(example.image).labels, example)
        if seen % batch == 0 or seen == len(examples):
            take_stock(seen)
            recent = Confusion(len(classes), classes.drivable)
    return run


def score_fixed_mask(model: Model, examples: Iterable[Example]) -> Scores:
    """The baseline that never looks at the image: each place's commonest class in training."""
    mask, _ = decide(model.prior)
    return score(
        lambda image: cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT),
        examples,
        model.classes,
    )
