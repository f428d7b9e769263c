"""Labelled feature rows. Samples carry no weights: what should count more is drawn more often."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadseg_ros.classes import UNKNOWN
from roadseg_ros.support.arrays import Arrays, checked, require


@dataclass(frozen=True, eq=False)
class Samples:
    """uint8 `features` (n, d) and `labels` (n, p), a square patch around the sample's own label."""

    features: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def at(cls, features: np.ndarray, labels: np.ndarray, cells: np.ndarray, patch: int) -> Samples:
        """Samples at the flat `cells` of a grid. Unlabelled neighbours take the middle's label."""
        height, width = labels.shape
        y, x = np.divmod(cells[:, None], width)
        dy, dx = np.indices((patch, patch)).reshape(2, -1) - patch // 2
        around = labels[(y + dy).clip(0, height - 1), (x + dx).clip(0, width - 1)]
        rows = features.reshape(height * width, -1).take(cells, axis=0)
        return cls(rows, np.where(around == UNKNOWN, labels[y, x], around).astype(np.uint8))

    @classmethod
    def none(cls, n_features: int, patch: int) -> Samples:
        """An empty set."""
        return cls(np.empty((0, n_features), np.uint8), np.empty((0, patch * patch), np.uint8))

    @classmethod
    def join(cls, parts: Sequence[Samples]) -> Samples:
        """One set from several."""
        features = np.concatenate([part.features for part in parts])
        return cls(features, np.concatenate([part.labels for part in parts]))

    @property
    def classes(self) -> np.ndarray:
        """Each sample's own label."""
        return self.labels[:, self.labels.shape[1] // 2]

    def take(self, rows: np.ndarray) -> Samples:
        """The samples at the given indices."""
        return Samples(self.features.take(rows, axis=0), self.labels.take(rows, axis=0))

    def draw(self, count: int, rng: np.random.Generator) -> Samples:
        """`count` samples, one from each of as many equal stretches, so memory is read in order."""
        rows = (np.arange(count) + rng.random(count)) * (len(self) / max(count, 1))
        return self.take(np.minimum(rows.astype(np.int64), len(self) - 1))

    def to_arrays(self) -> Arrays:
        """The samples as plain arrays."""
        return {"features": self.features, "labels": self.labels}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_classes: int, patch: int) -> Samples:
        """The inverse of `to_arrays`."""
        features = checked(arrays, "features", np.uint8, None, n_features)
        labels = checked(arrays, "labels", np.uint8, len(features), patch * patch)
        require((labels < n_classes).all(), "a sample names no class")
        return cls(features, labels)
