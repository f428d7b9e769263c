"""Structured class-label forests (Kontschieder, Rota Bulò, Bischof and Pelillo, 2011)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from roadseg_ros.learners.base import Draw
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.tree import PackedTrees, Tree, trees_from_arrays
from roadseg_ros.learners.tree_growing import LEAF
from roadseg_ros.learners.tree_walking import LANES
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.arrays import Arrays, checked, require
from roadseg_ros.support.jit import kernel

SIDE = 7  # In cells, so that a label patch is about as large as a feature patch.
AREA = SIDE * SIDE


@kernel
def most_probable(
    patches: np.ndarray, members: np.ndarray, bounds: np.ndarray, n_classes: int
) -> np.ndarray:
    """From each group `members[bounds[g] : bounds[g + 1]]` of rows of `patches`, choose one.

    It is the most probable one under the group's own per-position marginals. No group is empty.
    """
    chosen = np.empty(len(bounds) - 1, members.dtype)
    counts = np.zeros((n_classes, AREA), np.uint32)
    logs = np.log(np.arange(1, np.diff(bounds).max() + 1).astype(np.float32))
    for g in range(len(chosen)):
        group = members[bounds[g] : bounds[g + 1]]
        counts[:] = 0
        for member in group:
            for p in range(AREA):
                counts[patches[member, p], p] += np.uint32(1)
        chosen[g], best = group[0], np.float32(-1)
        for member in group:
            score = np.float32(0)
            for p in range(AREA):
                score += logs[np.uint64(counts[patches[member, p], p]) - np.uint64(1)]
            if score > best:
                chosen[g], best = member, score
    return chosen


@kernel
def _overlap(patches: np.ndarray, chosen: np.ndarray, n_classes: int) -> np.ndarray:
    """Lay each cell's chosen patch over the grid, and count the votes for each class."""
    height, width = chosen.shape
    votes = np.zeros((n_classes, height + SIDE - 1, width + SIDE - 1), np.float32)
    for y in range(height):
        for x in range(width):
            patch = patches[chosen[y, x]]
            for dy in range(SIDE):
                for dx in range(SIDE):
                    votes[patch[dy * SIDE + dx], y + dy, x + dx] += np.float32(1)
    return votes[:, SIDE // 2 : SIDE // 2 + height, SIDE // 2 : SIDE // 2 + width].copy()


@dataclass(frozen=True, eq=False)
class PatchTree(Tree):
    """`patches` is uint8 (leaves, AREA), in the order of the nodes."""

    patches: np.ndarray


class StructuredForest(Forest):
    """Each leaf keeps a patch of labels. The trees agree on one, and overlapping patches vote."""

    label_patch = SIDE

    @classmethod
    def grow_tree(
        cls, draw: Draw, n_classes: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> PatchTree:
        samples = draw(settings.samples)
        tree = Tree.grow(samples, n_classes, settings, rng)
        leaves = PackedTrees([tree]).leaves(samples.features)[:, 0]
        members = np.argsort(leaves, kind="stable").astype(np.uint32)
        bounds = np.append(0, np.cumsum(np.bincount(leaves)[tree.feature == LEAF]))
        patches = samples.labels[most_probable(samples.labels, members, bounds, n_classes)]
        return PatchTree(tree.feature, tree.threshold, tree.shares, patches)

    @cached_property
    def _patches(self) -> np.ndarray:
        return np.concatenate([cast(PatchTree, tree).patches for tree in self.trees])

    @cached_property
    def _patch_of_node(self) -> np.ndarray:
        is_leaf = np.concatenate([tree.feature == LEAF for tree in self.trees])
        return (np.cumsum(is_leaf) - is_leaf).astype(np.uint32)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._agree(self._leaves(features), features.shape[:2])

    def predict_dithered(self, features: np.ndarray) -> np.ndarray:
        """Each cell asks a few trees; its neighbours, whose patches overlap, ask the rest."""
        leaves, (height, width) = self._leaves(features), features.shape[:2]
        first = (np.arange(width) + 2 * np.arange(height)[:, None]).reshape(-1, 1) * LANES
        asked = (first + np.arange(min(LANES, len(self.trees)))) % len(self.trees)
        return self._agree(np.take_along_axis(leaves, asked, axis=1), (height, width))

    def _leaves(self, features: np.ndarray) -> np.ndarray:
        return self.packed.leaves(features.reshape(-1, features.shape[2]))

    def _agree(self, leaves: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
        members = self._patch_of_node[leaves.ravel()]
        bounds = np.arange(len(leaves) + 1) * leaves.shape[1]
        chosen = most_probable(self._patches, members, bounds, self.n_classes)
        votes = _overlap(self._patches, chosen.reshape(grid), self.n_classes)
        return votes / votes.sum(axis=0)

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {"patches": self._patches}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_classes: int) -> StructuredForest:
        trees = trees_from_arrays(arrays, n_features, n_classes)
        ends = np.cumsum([np.count_nonzero(tree.feature == LEAF) for tree in trees])
        patches = checked(arrays, "patches", np.uint8, int(ends[-1]), AREA)
        require((patches < n_classes).all(), "a label patch names no class")
        parts = zip(trees, np.split(patches, ends[:-1]), strict=True)
        return cls([PatchTree(t.feature, t.threshold, t.shares, own) for t, own in parts])
