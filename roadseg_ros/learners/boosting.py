"""GentleBoost: for each class, a sum of decision stumps that tells it from all the others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import cv2
import numpy as np

from roadseg_ros.learners.base import Classifier, Draw
from roadseg_ros.learners.stumps import boost
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.arrays import Arrays, checked, require
from roadseg_ros.support.jit import kernel

_TESTS = {"target": np.uint8, "feature": np.uint16, "threshold": np.uint8}
_MOST_PER_CLASS = 4096


@kernel
def _look_up(columns: np.ndarray, pairs: np.ndarray, tables: np.ndarray, out: np.ndarray) -> None:
    """Add what each (class, feature) pair's table says of (d, n) `columns` to its class's row."""
    for p in range(len(pairs)):
        score, column, table = out[pairs[p, 0]], columns[pairs[p, 1]], tables[p]
        for i in range(len(score)):
            score[i] += table[column[i]]


class GentleBoost(Classifier):
    """Stumps, oldest first: the class that each serves, its test, and its two values."""

    def __init__(self, n_classes: int, stumps: Iterable[np.ndarray]) -> None:
        self.n_classes, self.stumps = n_classes, tuple(stumps)

    @classmethod
    def fit(
        cls, draw: Draw, n_classes: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> GentleBoost:
        """Each class gets `trees * depth` stumps: as many tests as that forest would make."""
        tests = (np.empty(0, kind) for kind in _TESTS.values())
        empty = cls(n_classes, (*tests, np.empty((0, 2), np.float32)))
        return empty.refit(draw, 1, settings, rng)

    def refit(
        self, draw: Draw, share: float, settings: LearnerSettings, rng: np.random.Generator
    ) -> GentleBoost:
        """Drop the oldest stumps, and boost on from the mistakes that the others leave."""
        dropped = round(share * len(self.stumps[0]))
        kept = GentleBoost(self.n_classes, (array[dropped:] for array in self.stumps))
        rounds = max(1, round(share * min(settings.trees * settings.depth, _MOST_PER_CLASS)))
        samples = draw(settings.samples)
        columns, fresh = cv2.transpose(samples.features), []
        for k, scores in enumerate(kept.scores(columns)):
            signs = np.where(samples.classes == k, np.float32(1), np.float32(-1))
            weights = np.exp((-signs * scores).clip(-20, 20))
            seed = int(rng.integers(2**31))
            stumps = boost(samples.features, columns, signs, weights, rounds, seed)
            fresh.append((np.full(rounds, k, np.uint8), *stumps))
        by_round = (np.stack(arrays, axis=1) for arrays in zip(*fresh, strict=True))
        joined = (np.concatenate([a, *b]) for a, b in zip(kept.stumps, by_round, strict=True))
        return GentleBoost(self.n_classes, joined)

    @classmethod
    def mix(
        cls, members: Sequence[GentleBoost], weights: np.ndarray, rng: np.random.Generator
    ) -> GentleBoost:
        """The weighted mean of the members' log-odds. Stumps with the same test become one."""
        *tests, values = map(np.concatenate, zip(*(m.stumps for m in members), strict=True))
        sizes = [len(member.stumps[0]) for member in members]
        ages = np.concatenate([np.linspace(0, 1, size) for size in sizes])
        keys = np.ravel_multi_index(tests, (2**8, 2**16, 2**8))
        _, first, same = np.unique(keys, return_index=True, return_inverse=True)
        shares = np.repeat(np.divide(weights, np.sum(weights)), sizes)
        merged = np.column_stack([np.bincount(same, side * shares) for side in values.T])
        order = np.argsort(ages[first], kind="stable")
        tests = [array[first[order]] for array in tests]
        return cls(members[0].n_classes, (*tests, merged[order].astype(np.float32)))

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """A class's stumps on one feature add up to one table, so their number costs nothing."""
        target, feature, threshold, values = self.stumps
        keys, pair = np.unique(target.astype(np.int64) << 16 | feature, return_inverse=True)
        steps = np.zeros((len(keys), 257), np.float32)
        steps[:, 0] = np.bincount(pair, values[:, 0])
        np.add.at(steps, (pair, threshold.astype(np.int64) + 1), values[:, 1] - values[:, 0])
        return np.column_stack(np.divmod(keys, 2**16)), np.cumsum(steps, axis=1)

    def scores(self, columns: np.ndarray) -> np.ndarray:
        """Half the log-odds of each class against the rest, (classes, n), of (d, n) features."""
        scores = np.zeros((self.n_classes, columns.shape[1]), np.float32)
        _look_up(columns, *self._tables, scores)
        return scores

    def predict(self, features: np.ndarray) -> np.ndarray:
        scores = self.scores(cv2.transpose(features.reshape(-1, features.shape[2])))
        odds = 1 / (1 + np.exp((-2 * scores).clip(-40, 40)))
        return (odds / odds.sum(axis=0)).reshape(-1, *features.shape[:2])

    def to_arrays(self) -> Arrays:
        return dict(zip((*_TESTS, "values"), self.stumps, strict=True))

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_classes: int) -> GentleBoost:
        values = checked(arrays, "values", np.float32, None, 2)
        tests = [checked(arrays, name, kind, len(values)) for name, kind in _TESTS.items()]
        require(len(values), "it has no stumps")
        require((tests[0] < n_classes).all(), "a stump names no class")
        require((tests[1] < n_features).all(), "a stump names no feature")
        require((np.abs(values) <= _MOST_PER_CLASS).all(), "a stump's value is out of range")
        return cls(n_classes, (*tests, values))
