"""How well a model will do on new frames, judged by drafts of it that did not see some frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.errors import InputError
from roadseg_ros.evaluation.metrics import Confusion, Scores
from roadseg_ros.evaluation.sheet import Row, make_row
from roadseg_ros.frame.example import Chain, Example
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import TrainSettings
from roadseg_ros.support.progress import Progress, quietly
from roadseg_ros.support.sampling import spread_over
from roadseg_ros.training.fitting import draft_settings, train

_FOLDS = 5
_FEW_FRAMES, _STRETCHES = 40, 20  # Of more frames, a fifth is enough to judge by.
_MOST_SCORED, _WORST_SHOWN = 200, 8


@dataclass(frozen=True)
class Estimate:
    """The scores over all the frames left out, and pictures of the worst."""

    scores: Scores
    frames: int
    rows: list[Row]


def estimate(
    examples: Sequence[Example], classes: Classes, settings: TrainSettings, base: Model | None,
    progress: Progress = quietly,
) -> Estimate:  # fmt: skip
    """Raises InputError if no model can be fitted without some of the frames."""
    if len(examples) < 2:
        raise InputError("it needs two labelled frames")
    total, count = Confusion(len(classes), classes.drivable), 0
    worst: list[Row] = []
    for left_out in progress(_folds(len(examples)), "Estimating"):
        rest = Chain([examples]).without(left_out)
        try:
            draft = train(rest, classes, draft_settings(settings), base=base)
        except InputError as error:
            raise InputError(f"without {examples[left_out[0]].name!r}, {error}") from error
        segmenter = Segmenter(draft.predictor)
        for i in spread_over(len(left_out), _MOST_SCORED):
            example = examples[left_out[i]]
            labels = segmenter.segment(example.image).labels
            total.add(labels, example)
            worst = sorted([*worst, make_row(example, labels, classes)], key=lambda row: -row.wrong)
            worst, count = worst[:_WORST_SHOWN], count + 1
    return Estimate(total.scores(), count, worst)


def _folds(count: int) -> list[list[int]]:
    """Whole stretches are left out, because a frame's neighbours would give its labels away."""
    if count <= _FEW_FRAMES:
        return [part.tolist() for part in np.array_split(np.arange(count), min(count, _FOLDS))]
    return [np.concatenate(np.array_split(np.arange(count), _STRETCHES)[2::_FOLDS]).tolist()]
