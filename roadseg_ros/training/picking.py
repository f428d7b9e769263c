"""Choosing the frames of a recording that are most worth labelling.

A forest labels a cell well if it has seen one like it. So probe cells are drawn from the whole
recording, and each further frame is the one that brings the chosen cells nearest to the probes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadseg_ros.frame.picture import Picture
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.support.sampling import draw_systematically

_PROBES = 2000
_BLOCK = 64  # Cells whose distances to all probes fit in the cache.
_DOUBT_WEIGHT = 3  # So three probes in four are placed by doubt.
_RAREST = 0.005  # A class of a few stray cells must not get as many probes as the others.


@dataclass(frozen=True, eq=False)
class Candidate:
    """For a quarter of a picture's cells: their features, their class and the model's doubt."""

    features: np.ndarray
    kinds: np.ndarray
    doubts: np.ndarray
    usable: bool

    @classmethod
    def of(cls, predictor: Predictor, picture: Picture) -> Candidate:
        described = predictor.describe(picture)
        features = described.features
        cells = features[::2, ::2].reshape(-1, features.shape[2])
        votes = predictor.classifier.predict(features)[:, ::2, ::2].reshape(-1, len(cells))
        kinds = votes.argmax(axis=0).astype(np.uint8)
        if (obstacles := predictor.features.find_obstacles(features)) is not None:
            kinds[obstacles[::2, ::2].ravel()] = len(votes)  # They are rare, and matter most.
        return cls(cells, kinds, (1 - votes.max(axis=0)).clip(0), not described.problem)


def pick_frames(
    candidates: Sequence[Candidate], count: int, labelled: Sequence[Candidate] = ()
) -> list[int]:
    """The places of up to `count` of the candidates, to add to `labelled` pictures."""
    if len(candidates) <= count:
        return list(range(len(candidates)))
    cells = [each.features for each in (*candidates, *labelled)]
    homes, places = _draw_probes(candidates)
    # A tree can split on any feature, however little it varies on this site.
    scale = 1 / (np.concatenate([own[::7] for own in cells]).std(axis=0, dtype=np.float32) + 1)
    probes = np.array([cells[home][place] for home, place in zip(homes, places)]) * scale
    gaps = np.array([_gaps(probes, own * scale) for own in cells])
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


def _gaps(probes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """From each probe to its nearest cell. scikit-learn would take longer to load than to run."""
    middle = probes.mean(axis=0)  # Nearer to 0, the squares lose less to rounding.
    probes, cells = probes - middle, cells - middle
    # |p - c|² = |p|² + |c|² - 2 p·c, and one product gives the last two terms.
    left, right = (
        np.c_[cells, np.square(cells).sum(axis=1)],
        np.r_[-2 * probes.T, [np.ones_like(probes[:, 0])]],
    )
    nearest = np.min(
        [(left[i : i + _BLOCK] @ right).min(axis=0) for i in range(0, len(left), _BLOCK)], axis=0
    )
    return np.sqrt((nearest + np.square(probes).sum(axis=1)).clip(0))


def _draw_probes(candidates: Sequence[Candidate]) -> tuple[np.ndarray, ...]:
    """The frame and the cell of each probe: as many of each class, and more of the doubtful."""
    kinds, doubts = (
        np.array([c.kinds for c in candidates]),
        np.array([c.doubts for c in candidates]),
    )
    shares = np.maximum(np.bincount(kinds.ravel()) / kinds.size, _RAREST)
    weights = (1 + _DOUBT_WEIGHT * doubts / (doubts.mean() + 1e-6)) / shares[kinds]
    drawn = draw_systematically(weights.ravel(), _PROBES, np.random.default_rng(0))
    return np.unravel_index(drawn, kinds.shape)
