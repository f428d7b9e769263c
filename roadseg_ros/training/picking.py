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
_RAREST = 0.005  # A class of a few stray cells must not get as many probes as the others.


def pick_frames(
    predictor: Predictor, candidates: Sequence[np.ndarray], count: int,
    labelled: Sequence[np.ndarray] = (),
) -> list[int]:  # fmt: skip
    """The places of up to `count` of the small pictures, best first, to add to `labelled` ones."""
    if len(candidates) <= count:
        return list(range(len(candidates)))
    seen = (_look_at(predictor, bgr) for bgr in (*candidates, *labelled))
    cells, kinds, doubts = map(np.array, zip(*seen))
    homes, places = _draw_probes(kinds[: len(candidates)], doubts[: len(candidates)])
    probes = cells[homes, places].astype(np.float32)
    gaps = np.array([pairwise_distances_argmin_min(probes, c.astype(np.float32))[1] for c in cells])
    # A frame gets no credit for holding the very cell, or an oddity would always be picked.
    own = homes, np.arange(len(probes))
    gaps[own] = np.inf
    gaps[own] = gaps.min(axis=0)
    gaps, known = gaps[: len(candidates)], gaps[len(candidates) :]
    nearest = np.vstack([gaps.max(axis=0), known]).min(axis=0)
    chosen: list[int] = []
    for _ in range(count):
        left = np.minimum(gaps, nearest).sum(axis=1)
        left[chosen] = np.inf
        chosen.append(int(left.argmin()))
        nearest = np.minimum(nearest, gaps[chosen[-1]])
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
    weights = (1 + doubts / (doubts.mean() + 1e-6)) / shares[kinds]
    drawn = draw_systematically(weights.ravel(), _PROBES, np.random.default_rng(0))
    return np.unravel_index(drawn, kinds.shape)
