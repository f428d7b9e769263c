"""A random forest whose trees can be regrown a few at a time and shared between particles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from roadseg_ros.arrays import Arrays
from roadseg_ros.learners.base import Classifier, Draw, Settings
from roadseg_ros.learners.tree import PackedTrees, Tree, trees_from_arrays, trees_to_arrays
from roadseg_ros.learners.tree_walking import LANES, add_votes
from roadseg_ros.sampling import draw_systematically
from roadseg_ros.settings import LearnerSettings

Self = TypeVar("Self", bound="Forest")
_MIXED_TREES = 4 * LANES


@lru_cache(maxsize=8)
def _interleave(height: int, width: int, groups: int) -> list[np.ndarray]:
    """The cells of each group of trees, in a pattern in which neighbours differ."""
    y, x = np.indices((height, width))
    group = ((x + y * (2 if groups > 2 else 1)) % groups).ravel()
    return [np.flatnonzero(group == g).astype(np.uint32) for g in range(groups)]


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
        cells = _interleave(features.shape[0], features.shape[1], 1) * len(self.packed.roots)
        return self._vote(features, cells, len(self.trees))

    def predict_dithered(self, features: np.ndarray) -> np.ndarray:
        """Each cell asks one group of trees; smoothing then averages over all the groups."""
        if len(self.trees) % LANES:
            return self.predict(features)
        cells = _interleave(features.shape[0], features.shape[1], len(self.packed.roots))
        return self._vote(features, cells, LANES)

    def _vote(self, features: np.ndarray, cells: list[np.ndarray], voters: int) -> np.ndarray:
        packed, rows = self.packed, features.reshape(-1, features.shape[2])
        votes = np.zeros((self.n_classes, len(rows)), np.float32)
        scale = np.float32(1 / (255 * voters))
        for roots, some in zip(packed.roots, cells, strict=True):
            add_votes(packed.nodes, packed.shares, roots, packed.depth, rows, some, scale, votes)
        return votes.reshape(-1, *features.shape[:2])

    def to_arrays(self) -> Arrays:
        return trees_to_arrays(self.trees)

    @classmethod
    def from_arrays(cls: type[Self], arrays: Arrays, n_features: int, n_classes: int) -> Self:
        return cls(trees_from_arrays(arrays, n_features, n_classes))
