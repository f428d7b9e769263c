"""Texture-layout filters (Shotton, Winn, Rother and Criminisi, 2006) over pools of textons.

The thesis draws one texton and one rectangle for each candidate split. A fixed bank cannot hold
400 textons in every rectangle, so a filter here counts a pool: textons that suggest the same
classes.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.features.base import FeatureSet
from roadseg_ros.features.planes import byte, interleave
from roadseg_ros.features.texton_map import (
    N_FILTERS,
    N_TEXTONS,
    STEP,
    Textons,
    filter_responses,
    k_means,
)
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import CELL, COLUMNS, ROWS, Picture
from roadseg_ros.support.arrays import Arrays, checked, require
from roadseg_ros.support.jit import kernel
from roadseg_ros.support.sampling import spread_over

N_POOLS = 64
_SPAN = CELL // STEP  # Textons along a cell's side.
_REACH = np.array([ROWS // 2, COLUMNS // 2])
_FIT_FRAMES, _FIT_PLACES, _CLUSTERED = 600, 1000, 80_000


@kernel
def _pool_cells(textons: np.ndarray, pools: np.ndarray) -> np.ndarray:
    """Each pool's mean weight, of 255, in each cell: uint8 (ROWS, COLUMNS, N_POOLS)."""
    cells, total = np.empty((ROWS, COLUMNS, N_POOLS), np.uint8), np.empty(N_POOLS, np.uint16)
    for y in range(ROWS):
        for x in range(COLUMNS):
            total[:] = _SPAN * _SPAN // 2
            for i in range(_SPAN * _SPAN):
                weights = pools[textons[_SPAN * y + i // _SPAN, _SPAN * x + i % _SPAN]]
                for p in range(N_POOLS):
                    total[p] += weights[p]
            for p in range(N_POOLS):
                cells[y, x, p] = total[p] // (_SPAN * _SPAN)
    return cells


@kernel
def _layout(integrals: np.ndarray, pool: np.ndarray, rectangles: np.ndarray) -> np.ndarray:
    """For each filter and cell, the root of the pool's share of the rectangle, of 255."""
    planes = np.empty((len(pool), ROWS, COLUMNS), np.uint8)
    # A band's sums, continued on both sides as if the picture were empty there.
    band = np.zeros(3 * COLUMNS + 1, np.int32)
    inside, beyond = band[COLUMNS : 2 * COLUMNS + 1], band[2 * COLUMNS + 1 :]
    for f in range(len(pool)):
        top, left, bottom, right = rectangles[f]
        scale = np.float32(255 / ((bottom - top) * (right - left)))
        starts, ends = band[COLUMNS + left :], band[COLUMNS + right :]
        for y in range(ROWS):
            upper = integrals[pool[f], min(max(y + top, 0), ROWS)]
            lower = integrals[pool[f], min(max(y + bottom, 0), ROWS)]
            for x in range(COLUMNS + 1):
                inside[x] = lower[x] - upper[x]
            beyond[:] = inside[COLUMNS]
            out = planes[f, y]
            for x in range(COLUMNS):
                out[x] = byte(np.sqrt(np.float32(ends[x] - starts[x]) * scale) + np.float32(0.5))
    return planes


def _find_pools(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each texton's weight in each pool, from how often it shows each class.

    One pool for each common class weighs textons by how much they suggest it. The other pools
    share out the textons among them, by k-means on the classes that they suggest.
    """
    counts = counts[:, np.argsort(-counts.sum(axis=0))] + 1
    suggests = counts / counts.sum(axis=0)
    suggests /= suggests.sum(axis=1, keepdims=True)
    by_class = (suggests / suggests.max(axis=0))[:, : N_POOLS // 2]
    n_groups = N_POOLS - by_class.shape[1]
    groups = np.eye(n_groups)[k_means(np.sqrt(suggests), n_groups, rng)[1]]
    return np.rint(255 * np.hstack([by_class, groups])).astype(np.uint8)


def _draw_rectangles(count: int, rng: np.random.Generator) -> np.ndarray:
    """Top, left, bottom and right, in cells from the cell's corner. Small ones stay close."""
    scale = rng.uniform(np.log(2), np.log(1.5 * COLUMNS), (count, 1))
    size = np.exp(scale + rng.normal(0, 0.3, (count, 2)))
    centre = 0.5 + size * rng.normal(0, 1, (count, 2)) * rng.uniform(0, 0.7, (count, 1))
    start = np.rint(centre - size / 2).clip(-_REACH, _REACH - 1)
    end = np.maximum(np.rint(centre + size / 2), start + 1).clip(None, _REACH)
    return np.hstack([start, end]).astype(np.int16)


class TextonFeatures(FeatureSet):
    """A random bank of filters, each a pool and a rectangle up to half the picture away."""

    n_features = 384

    def __init__(
        self, textons: Textons, pools: np.ndarray, pool: np.ndarray, rectangles: np.ndarray
    ) -> None:
        self.textons, self._pools, self._pool, self._rectangles = textons, pools, pool, rectangles

    @classmethod
    def fit(
        cls, examples: Sequence[Example], classes: Classes, rng: np.random.Generator
    ) -> TextonFeatures:
        seen, labelled = [], []
        for i in spread_over(len(examples), _FIT_FRAMES):
            example = examples[i]
            labels = example.labels[::STEP, ::STEP].ravel()
            places = rng.integers(len(labels), size=_FIT_PLACES)
            seen.append(filter_responses(example.image).reshape(N_FILTERS, -1)[:, places])
            labelled.append(labels[places])
        responses, labels = np.hstack(seen), np.concatenate(labelled)
        textons = Textons.cluster(responses.T[rng.permutation(len(labels))[:_CLUSTERED]], rng)
        counts = np.zeros((N_TEXTONS, UNKNOWN + 1))
        np.add.at(counts, (textons.assign(responses), labels), 1)
        pools = _find_pools(counts[:, : len(classes)], rng)
        # Half the filters go to the classes' own pools, however few those are.
        own = np.arange(cls.n_features // 2) % min(len(classes), N_POOLS // 2)
        pool = np.append(own, N_POOLS - 1 - np.arange(len(own)) % (N_POOLS - 1 - own.max()))
        return cls(textons, pools, pool.astype(np.uint8), _draw_rectangles(len(pool), rng))

    def compute(self, picture: Picture) -> np.ndarray:
        cells = _pool_cells(self.textons.assign(filter_responses(picture.bgr)), self._pools)
        integrals = np.array([cv2.integral(plane) for plane in cv2.split(cells)])
        return interleave(_layout(integrals, self._pool, self._rectangles))

    def to_arrays(self) -> Arrays:
        bank = {"pools": self._pools, "pool": self._pool, "rectangles": self._rectangles}
        return bank | {"directions": self.textons.directions, "offsets": self.textons.offsets}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> TextonFeatures:
        textons = Textons(
            checked(arrays, "directions", np.float32, N_TEXTONS, N_FILTERS),
            checked(arrays, "offsets", np.float32, N_TEXTONS),
        )
        pools = checked(arrays, "pools", np.uint8, N_TEXTONS, N_POOLS)
        pool = checked(arrays, "pool", np.uint8, cls.n_features)
        rectangles = checked(arrays, "rectangles", np.int16, cls.n_features, 4)
        start, end = rectangles[:, :2], rectangles[:, 2:]
        require((pool < N_POOLS).all(), "a filter names no pool of textons")
        within = (start >= -_REACH) & (start < end) & (end <= _REACH)
        require(within.all(), "a filter's rectangle is empty or too far away")
        return cls(textons, pools, pool, rectangles)
