"""What the model, the segmenter and the particle filter ask of a learner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

import numpy as np

from roadseg_ros.learners.samples import Samples
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.arrays import Arrays

Self = TypeVar("Self", bound="Classifier")
Settings = TypeVar("Settings", bound=LearnerSettings)
Draw = Callable[[int], Samples]  # Draws about that many fresh training samples.


class Classifier(ABC):
    """A fitted, immutable classifier of feature grids."""

    label_patch: ClassVar[int] = 1  # Side, in cells, of the patch of labels that a sample carries.

    @classmethod
    @abstractmethod
    def fit(
        cls: type[Self], draw: Draw, n_classes: int, settings: LearnerSettings,
        rng: np.random.Generator,
    ) -> Self:  # fmt: skip
        """Learn from the samples that `draw` gives."""

    @abstractmethod
    def refit(
        self: Self, draw: Draw, share: float, settings: LearnerSettings, rng: np.random.Generator
    ) -> Self:
        """A descendant in which about `share` of what was learned is learned anew from `draw`."""

    @classmethod
    def as_one_of(cls, count: int, settings: Settings) -> Settings:
        """The settings for each of `count` classifiers that will be mixed."""
        return settings

    @classmethod
    @abstractmethod
    def mix(
        cls: type[Self], members: Sequence[Self], weights: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """The weighted mean of `members`, at a cost that does not grow with their number."""

    @abstractmethod
    def predict(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities, float32 (classes, rows, columns), of uint8 (rows, columns, d)."""

    def predict_dithered(self, features: np.ndarray) -> np.ndarray:
        """Like `predict`, but may trade noise between neighbouring cells for speed."""
        return self.predict(features)

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """The classifier as plain arrays."""

    @classmethod
    @abstractmethod
    def from_arrays(cls: type[Self], arrays: Arrays, n_features: int, n_classes: int) -> Self:
        """The inverse of `to_arrays`. Raises ModelError for all that a kernel could trip on."""
