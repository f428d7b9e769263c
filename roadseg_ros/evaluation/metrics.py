"""Errors of predicted labels against the true ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from roadseg_ros.classes import ROAD, UNKNOWN
from roadseg_ros.frame.example import Example


@dataclass(frozen=True)
class Scores:
    """Percentages; NaN where the labels hold nothing to measure them on."""

    average_error: float  # The mean of the classes' miss rates.
    total_error: float
    class_errors: tuple[float, ...]
    iou: tuple[float, ...]
    mean_iou: float
    obstacle_error: float  # The share of obstacle pixels called drivable.


class Confusion:
    """Pixel counts over many frames. Unlabelled pixels are left out; unknown counts as a miss."""

    def __init__(self, n_classes: int, drivable: Sequence[int] = (ROAD,)) -> None:
        self._drivable = drivable
        self._counts = np.zeros((n_classes, UNKNOWN + 1), np.int64)
        self._obstacles = np.zeros(2, np.int64)  # Called road, and all.

    def add(self, predicted: np.ndarray, example: Example) -> None:
        """Count one frame."""
        n = len(self._counts)
        pairs = cv2.calcHist([example.labels, predicted], [0, 1], None, [n, 256], [0, n, 0, 256])
        self._counts += pairs.astype(np.int64)
        if example.obstacles is not None and self._drivable:
            called = predicted[example.obstacles]
            self._obstacles += np.array([np.isin(called, self._drivable).sum(), len(called)])

    def merge(self, other: Confusion) -> None:
        """Count the frames of another."""
        self._counts += other._counts
        self._obstacles += other._obstacles

    def scores(self) -> Scores:
        """The scores so far."""
        hits, true = self._counts.diagonal(), self._counts.sum(axis=1)
        predicted, seen = self._counts.sum(axis=0)[: len(true)], true > 0
        with np.errstate(invalid="ignore"):
            errors = 100 - 100 * hits / true
            iou = np.where(seen, 100 * hits / (true + predicted - hits), np.nan)
            return Scores(
                float(errors[seen].sum() / seen.sum()),
                float(100 - 100 * hits.sum() / true.sum()),
                tuple(errors.tolist()),
                tuple(iou.tolist()),
                float(iou[seen].sum() / seen.sum()),
                float(100 * self._obstacles[0] / self._obstacles[1]),
            )
