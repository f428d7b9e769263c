"""Turning a forest's votes into the chance that its label is right."""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np

from roadseg_ros.classes import UNKNOWN
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import at_cells
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.segmenter import Segmenter

_BLUR = 4  # Of 255 levels, over which neighbouring votes share their counts.
_DOUBT = 20  # Cells' worth of trust in the vote itself, for levels that seldom occur.


def fit_calibration(predictor: Predictor, examples: Iterable[Example]) -> np.ndarray:
    """uint8 (classes, 256): for each label and vote, how often it was right on these frames."""
    segmenter, count = Segmenter(predictor), len(predictor.classes)
    seen, right = np.zeros((2, count * 256))
    for example in examples:
        result, truth = segmenter.segment(example.image), at_cells(example.labels)
        labels, votes = at_cells(result.labels), at_cells(result.confidence)
        known = (truth != UNKNOWN) & (labels != UNKNOWN)
        bins = 256 * labels[known].astype(int) + votes[known]
        seen += np.bincount(bins, minlength=len(seen))
        right += np.bincount(bins, (labels == truth)[known], len(seen))
    seen, right = (
        cv2.GaussianBlur(counts.reshape(count, 256), (0, 1), _BLUR) for counts in (seen, right)
    )
    chances = (right + _DOUBT * np.arange(256) / 255) / (seen + _DOUBT)
    # A higher vote never means a lower chance. Where the counts say so, the lower one holds.
    chances = np.minimum.accumulate(chances[:, ::-1], axis=1)[:, ::-1]
    return np.rint(255 * chances).clip(1).astype(np.uint8)
