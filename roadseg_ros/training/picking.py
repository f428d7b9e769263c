"""Choosing the frames of a recording that are most worth labelling.

A forest labels a cell well if it has seen one like it. So probe cells are drawn from the whole
recording, and each further frame is the one that brings the chosen cells nearest to the probes.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from roadseg_ros.frame.picture import Picture
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.support.sampling import draw_systematically

_PROBES = 2000
_DOUBT_WEIGHT = 3  # So three probes in four are placed by doubt.
_RAREST = 0.005  # A class of a few stray cells must not get as many probes as the others.


def pick_frames(
    predictor: Predictor, candidates: Sequence[np.ndarray], count: int,
    labelled: Sequence[np.ndarray] = (),
) -> list[int]:  # fmt: skip
    """The places of up to `count` of the small pictures, to add to `labelled` ones."""
    if len(candidates) <= count:
        return list(range(len(candidates)))
    seen = (_look_at(predictor, bgr) for bgr in (*candidates, *labelled))
    cells, kinds, doubts = map(np.array, zip(*seen))
    homes, places = _draw_probes(kinds[: len(candidates)], doubts[: len(candidates)])
    # A tree can split on any feature, however little it varies on this site.
    scale = 1 / (cells[:, ::7].std(axis=(0, 1), dtype=np.float32) + 1)
    probes = cells[homes, places] * scale
    gaps = np.array([pairwise_distances_argmin_min(probes, own * scale)[1] for own in cells])
    # A frame gets no credit for holding the very cell, or an oddity would always be picked.
    own = homes, np.arange(len(probes))
    gaps[own] = np.inf
    gaps[own] = gaps.min(axis=0)
    gaps, known = gaps[: len(candidates)], gaps[len(candidates) :]
    return _cover(gaps, np.vstack([gaps.max(axis=0), known]).min(axis=0), count)


def _cover(gaps: np.ndarray, start: np.ndarray, count: int) -> list[int]:
    """The rows that narrow the gaps of `start` most. Each is chosen again, knowing the others."""
    chosen: list[int] = []
    for _ in range(2 * count):
        others = chosen[1:] if len(chosen) == count else chosen
        left = np.minimum(gaps, np.vstack([start, gaps[others]]).min(axis=0)).sum(axis=1)
        left[others] = np.inf
        chosen = [*others, int(left.argmin())]
    return chosen


def _look_at(predictor: Predictor, bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a quarter of the cells: their features, their class and the model's doubt."""
    features = predictor.features.compute(Picture(bgr))
    cells = features[::2, ::2].reshape(-1, features.shape[2])
    votes = predictor.classifier.predict(features)[:, ::2, ::2].reshape(-1, len(cells))
    kinds = votes.argmax(axis=0)
    if (obstacles := predictor.features.find_obstacles(features)) is not None:
        kinds[obstacles[::2, ::2].ravel()] = len(votes)  # They are rare, and matter most.
    return cells, kinds, (1 - votes.max(axis=0)).clip(0)


def _draw_probes(kinds: np.ndarray, doubts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The frame and the cell of each probe: as many of each class, and more of the doubtful."""
    shares = np.maximum(np.bincount(kinds.ravel()) / kinds.size, _RAREST)
    weights = (1 + _DOUBT_WEIGHT * doubts / (doubts.mean() + 1e-6)) / shares[kinds]
    drawn = draw_systematically(weights.ravel(), _PROBES, np.random.default_rng(0))
    return np.unravel_index(drawn, kinds.shape)
