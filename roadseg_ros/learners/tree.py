"""One decision tree, and several packed for walking."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadseg_ros.learners.samples import Samples
from roadseg_ros.learners.tree_growing import LEAF, grow
from roadseg_ros.learners.tree_walking import LANES, MAX_NODES, add_votes, find_leaves
from roadseg_ros.settings import MAX_DEPTH, MAX_TREES, LearnerSettings
from roadseg_ros.support.arrays import Arrays, checked, require


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in breadth-first order, as `grow` returns them."""

    feature: np.ndarray
    threshold: np.ndarray
    shares: np.ndarray

    @classmethod
    def grow(
        cls, samples: Samples, n_classes: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> Tree:
        """Grow a tree on all the samples, trying ⌈√d⌉ features at each node."""
        labels = samples.labels.reshape(len(samples), -1)
        candidates = math.ceil(math.sqrt(samples.features.shape[1]))
        seed = int(rng.integers(2**31))
        shape = (settings.depth, settings.min_leaf, candidates, seed)
        return cls(*grow(samples.features, labels, n_classes, *shape))

    @property
    def depth(self) -> int:
        """Steps from the root to the deepest leaf, which is the last node."""
        splits = np.flatnonzero(self.feature != LEAF)
        node, depth = len(self.feature) - 1, 0
        while node > 0 and depth <= MAX_DEPTH:
            node, depth = int(splits[(node - 1) // 2]), depth + 1
        return depth


class PackedTrees:
    """Trees in the form that `tree_walking` takes, in groups of LANES.

    The last group is filled up with an extra leaf that votes for nothing.
    """

    def __init__(self, trees: Sequence[Tree]) -> None:
        starts = np.cumsum([0, *(len(tree.feature) for tree in trees)])
        require(starts[-1] < MAX_NODES, f"its trees have over {MAX_NODES} nodes")
        self.nodes = (np.arange(starts[-1] + 1) << 8).view(np.uint64)
        for tree, start in zip(trees, starts, strict=False):
            splits = np.flatnonzero(tree.feature != LEAF)
            left = start + 1 + 2 * np.arange(len(splits))
            feature = tree.feature[splits].astype(np.int64) << 32
            self.nodes[start + splits] = feature + (left << 8) + 255 - tree.threshold[splits]
        nothing = np.zeros_like(trees[0].shares[:1])
        self.shares = np.concatenate([*(tree.shares for tree in trees), nothing])
        roots = np.pad(starts[:-1], (0, -len(trees) % LANES), constant_values=starts[-1])
        self.roots = roots.astype(np.uint32).reshape(-1, LANES)
        self.depth = max(tree.depth for tree in trees)
        self._count = len(trees)

    def add_votes(
        self, group: int, features: np.ndarray, cells: np.ndarray, weight: float, votes: np.ndarray
    ) -> None:
        """At the flat `cells` of a grid, add each of the group's trees' class shares to `votes`."""
        rows, flat = features.reshape(-1, features.shape[2]), votes.reshape(len(votes), -1)
        roots, scale = self.roots[group], np.float32(weight / 255)
        add_votes(self.nodes, self.shares, roots, self.depth, rows, cells, scale, flat)

    def leaves(self, rows: np.ndarray) -> np.ndarray:
        """The leaf of each row in each tree, (n, trees), counted through all the trees' nodes."""
        groups = [find_leaves(self.nodes, roots, self.depth, rows) for roots in self.roots]
        return np.hstack(groups)[:, : self._count]


def trees_to_arrays(trees: Sequence[Tree]) -> Arrays:
    """The trees, end to end."""
    return {
        "sizes": np.array([len(tree.feature) for tree in trees], np.uint32),
        "feature": np.concatenate([tree.feature for tree in trees]),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "shares": np.concatenate([tree.shares for tree in trees]),
    }


def trees_from_arrays(arrays: Arrays, n_features: int, n_classes: int) -> list[Tree]:
    """The inverse of `trees_to_arrays`; no walk of the result can leave its arrays."""
    sizes = checked(arrays, "sizes", np.uint32, None).astype(np.int64)
    require(1 <= len(sizes) <= MAX_TREES, f"it has {len(sizes)} trees, not 1 to {MAX_TREES}")
    total = int(sizes.sum())
    feature = checked(arrays, "feature", np.uint16, total)
    threshold = checked(arrays, "threshold", np.uint8, total)
    shares = checked(arrays, "shares", np.uint8, total, n_classes)
    require(((feature < n_features) | (feature == LEAF)).all(), "a split names no feature")
    require(shares[feature == LEAF].any(axis=1).all(), "a leaf votes for nothing")
    parts = (np.split(array, np.cumsum(sizes)[:-1]) for array in (feature, threshold, shares))
    trees = [Tree(*arrays) for arrays in zip(*parts, strict=True)]
    for tree in trees:
        splits = np.flatnonzero(tree.feature != LEAF)
        require(len(tree.feature) == 2 * len(splits) + 1, "a tree lacks nodes")
        require((splits <= 2 * np.arange(len(splits))).all(), "a tree has a cycle")
        require(tree.depth <= MAX_DEPTH, f"a tree is deeper than {MAX_DEPTH}")
    return trees
