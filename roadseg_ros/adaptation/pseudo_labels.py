"""From a particle's belief about unlabelled frames to class-balanced samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.classes import UNKNOWN
from roadseg_ros.learners.samples import Samples
from roadseg_ros.refine.upsample import decide
from roadseg_ros.support.sampling import draw_systematically

Belief = tuple[np.ndarray, np.ndarray]  # Each cell's label, and its probability.
Balance = Callable[[np.ndarray, np.ndarray, int, np.random.Generator], np.ndarray]

_BATCH_BYTES = 1_200_000  # Keeps the state small enough to store, with wide feature sets too.


def believe_as_in_paper(seen: Observation, votes: np.ndarray, trust: float) -> Belief:
    """The paper's rule: the prior may doubt the classifier's label, but never replaces it."""
    labels, _ = decide(votes)
    joint = normalised(votes * seen.prior ** np.float32(trust))
    return labels, np.take_along_axis(joint, labels[None], axis=0)[0]


def believe_posterior(seen: Observation, votes: np.ndarray, trust: float) -> Belief:
    """The most probable label under both, so that the prior can correct the classifier."""
    labels, confidence = decide(seen.posterior(votes, trust))
    return labels, confidence / 255


def keep_most_confident(
    labels: np.ndarray, confidence: np.ndarray, limit: int, rng: np.random.Generator
) -> np.ndarray:
    """The paper's balancing: with N the smallest class's count, the 0.8 N surest of each class."""
    members = [np.flatnonzero(labels == k) for k in np.unique(labels[labels != UNKNOWN])]
    count = int(0.8 * min(map(len, members)))
    surest = [cells[np.argsort(-confidence[cells], kind="stable")[:count]] for cells in members]
    return np.sort(rng.permutation(np.concatenate(surest))[:limit])


def draw_evenly(
    labels: np.ndarray, confidence: np.ndarray, limit: int, rng: np.random.Generator
) -> np.ndarray:
    """As many of each class, hard cells and easy ones alike; a very rare class gets fewer."""
    counts = np.bincount(labels, minlength=UNKNOWN + 1)
    weights = 1 / np.maximum(counts, 0.02 * counts[:UNKNOWN].sum())
    weights[UNKNOWN] = 0
    order = rng.permutation(len(labels))
    return np.sort(order[draw_systematically(weights[labels[order]], limit, rng)])


def accept(seen: Observation, belief: Belief, threshold: float) -> np.ndarray:
    """The labels that are probable enough and not masked; the others are unknown."""
    labels, confidence = belief
    return np.where(seen.valid & (confidence > threshold), labels, np.uint8(UNKNOWN))


def gather(
    frames: Sequence[Observation], beliefs: Sequence[Belief], threshold: float, balance: Balance,
    limit: int, patch: int, rng: np.random.Generator,
) -> Samples | None:  # fmt: skip
    """At most `limit` samples of the accepted labels, chosen by `balance`, if there are any."""
    labels = np.array([accept(seen, belief, threshold) for seen, belief in zip(frames, beliefs)])
    if (labels == UNKNOWN).all():
        return None
    limit = min(limit, _BATCH_BYTES // frames[0].features.shape[2])
    cells = balance(labels.ravel(), np.ravel([belief[1] for belief in beliefs]), limit, rng)
    frame, cell = np.divmod(cells, labels[0].size)
    parts = [
        Samples.at(f.features, labels[i], cell[frame == i], patch) for i, f in enumerate(frames)
    ]
    return Samples.join(parts) or None
