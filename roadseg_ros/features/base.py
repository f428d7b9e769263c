"""What a feature set provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, TypeVar

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import Picture
from roadseg_ros.learners.base import Draw
from roadseg_ros.support.arrays import Arrays

Self = TypeVar("Self", bound="FeatureSet")


class FeatureSet(ABC):
    """A set with nothing to fit needs only `n_features` and `compute`."""

    n_features: int
    # Such a set is taken from another model instead of being fitted, and is never sent on a topic.
    holds_network: ClassVar[bool] = False

    @classmethod
    def fit(
        cls: type[Self], examples: Sequence[Example], classes: Classes, rng: np.random.Generator
    ) -> Self:
        """Fit the set to training frames of the picture's size, which are made on access."""
        return cls()

    @abstractmethod
    def compute(self, picture: Picture) -> np.ndarray:
        """A C-contiguous uint8 array (ROWS, COLUMNS, n_features)."""

    def find_covered(self, features: np.ndarray) -> np.ndarray | None:
        """The cells that something on the lens hides, or None if the set cannot tell."""
        return None

    def find_obstacles(self, features: np.ndarray) -> np.ndarray | None:
        """The cells that look like a vehicle or a person, or None if the set cannot tell."""
        return None

    def refit(self: Self, draw: Draw, rng: np.random.Generator) -> Self:
        """The set, tuned to a stream's samples. Each feature must keep its meaning."""
        return self

    def to_arrays(self) -> Arrays:
        """What `fit` found."""
        return {}

    @classmethod
    def from_arrays(cls: type[Self], arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises ModelError for all that a kernel could trip on."""
        return cls()
