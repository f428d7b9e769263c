"""A random forest whose trees can be regrown a few at a time and shared between particles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from roadseg_ros.learners.base import Classifier, Draw, Settings
from roadseg_ros.learners.lattice import fill_where_sure, first_lattice
from roadseg_ros.learners.tree import PackedTrees, Tree, trees_from_arrays, trees_to_arrays
from roadseg_ros.learners.tree_walking import LANES
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.arrays import Arrays
from roadseg_ros.support.sampling import draw_systematically

Self = TypeVar("Self", bound="Forest")
_MIXED_TREES = 4 * LANES


class Forest(Classifier):
    """The mean of trees, oldest first. A tree may stand in it more than once."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees = tuple(trees)
        self.n_classes = self.trees[0].shares.shape[1]

    @classmethod
    def grow_tree(
        cls, draw: Draw, n_classes: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> Tree:
        """One tree on samples of its own."""
        return Tree.grow(draw(settings.samples), n_classes, settings, rng)

    @classmethod
    def fit(
        cls: type[Self], draw: Draw, n_classes: int, settings: LearnerSettings,
        rng: np.random.Generator,
    ) -> Self:  # fmt: skip
        return cls([cls.grow_tree(draw, n_classes, settings, rng) for _ in range(settings.trees)])

    def refit(
        self: Self, draw: Draw, share: float, settings: LearnerSettings, rng: np.random.Generator
    ) -> Self:
        count = max(1, round(share * settings.trees))
        fresh = [self.grow_tree(draw, self.n_classes, settings, rng) for _ in range(count)]
        return type(self)([*self.trees, *fresh][-settings.trees :])

    @classmethod
    def as_one_of(cls, count: int, settings: Settings) -> Settings:
        """Between them, a few times the trees that `mix` will draw."""
        trees = LANES * max(1, 3 * _MIXED_TREES // (LANES * count))
        return replace(settings, trees=min(trees, settings.trees))

    @classmethod
    def mix(
        cls: type[Self], members: Sequence[Self], weights: np.ndarray, rng: np.random.Generator
    ) -> Self:
        # A tree that many particles share is listed once, so that it is rarely drawn twice.
        mass: dict[Tree, float] = {}
        for member, weight in zip(members, weights, strict=True):
            for tree in member.trees:
                mass[tree] = mass.get(tree, 0.0) + weight / len(member.trees)
        trees = list(mass)
        count = max(_MIXED_TREES, len(members[0].trees))
        drawn = draw_systematically(np.array(list(mass.values())), count, rng)
        return cls([trees[i] for i in rng.permutation(drawn)])

    @cached_property
    def packed(self) -> PackedTrees:
        """The trees, ready for walking."""
        return PackedTrees(self.trees)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._ask_all(features, np.arange(features[..., 0].size, dtype=np.uint32))

    def predict_coarsely(self, features: np.ndarray) -> np.ndarray:
        """`predict` for every other cell of every other row."""
        return self._ask_all(features, first_lattice(*features.shape[:2]))[:, ::2, ::2].copy()

    def predict_dithered(self, features: np.ndarray) -> np.ndarray:
        """Each of four neighbours asks a quarter of the trees; smoothing then averages them."""
        height, width = features.shape[:2]
        if len(self.trees) != _MIXED_TREES or height % 2 or width % 2:
            return self.predict(features)
        votes = np.zeros((self.n_classes, height, width), np.float32)
        self.packed.add_votes(0, features, first_lattice(height, width), 1 / LANES, votes)
        for group, cells in enumerate(fill_where_sure(votes), 1):
            self.packed.add_votes(group, features, cells, 1 / LANES, votes)
        return votes

    def _ask_all(self, features: np.ndarray, cells: np.ndarray) -> np.ndarray:
        votes = np.zeros((self.n_classes, *features.shape[:2]), np.float32)
        for group in range(len(self.packed.roots)):
            self.packed.add_votes(group, features, cells, 1 / len(self.trees), votes)
        return votes

    def to_arrays(self) -> Arrays:
        return trees_to_arrays(self.trees)

    @classmethod
    def from_arrays(cls: type[Self], arrays: Arrays, n_features: int, n_classes: int) -> Self:
        return cls(trees_from_arrays(arrays, n_features, n_classes))
