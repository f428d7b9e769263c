"""From a particle's belief about unlabelled frames to class-balanced samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from roadseg_ros.adaptation.measurements import chance_of_measured
from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.learners.samples import Samples
from roadseg_ros.refine.upsample import decide
from roadseg_ros.support.sampling import draw_systematically

Belief = tuple[np.ndarray, np.ndarray]  # Each cell's label, and its probability.
Balance = Callable[[np.ndarray, np.ndarray, int, np.random.Generator], np.ndarray]

_SURE_CELL = 0.04  # The weight of a cell beyond doubt, where an even vote has 0.54.
_BATCH_BYTES = 1_200_000  # Keeps the state small enough to store, with wide feature sets too.


def believe_as_in_paper(seen: Observation, votes: np.ndarray, trust: float) -> Belief:
    """The paper's rule: the prior may doubt the classifier's label, but never replaces it."""
    labels, _ = decide(votes)
    joint = normalised(votes * seen.prior ** np.float32(trust))
    return labels, np.take_along_axis(joint, labels[None], axis=0)[0]


def believe_posterior(
    seen: Observation, votes: np.ndarray, trust: float, classes: Classes
) -> Belief:
    """The most probable label under the votes and the prior, among those that the sensors allow."""
    posterior = seen.posterior(votes, trust)
    if seen.measured.any():
        sides = np.where(classes.where(Role.DRIVABLE, np.arange(len(classes))), 1, -1)
        posterior = normalised(posterior * (sides[:, None, None] * seen.measured >= 0))
    labels, confidence = decide(posterior)
    return labels, confidence / 255


def keep_most_confident(
    labels: np.ndarray, confidence: np.ndarray, limit: int, rng: np.random.Generator
) -> np.ndarray:
    """The paper's balancing: with N the smallest class's count, the 0.8 N surest of each class."""
    members = [np.flatnonzero(labels == k) for k in np.unique(labels[labels != UNKNOWN])]
    count = int(0.8 * min(map(len, members)))
    surest = [cells[np.argsort(-confidence[cells], kind="stable")[:count]] for cells in members]
    return np.sort(rng.permutation(np.concatenate(surest))[:limit])


def draw_where_it_matters(
    frames: Sequence[Observation], classes: Classes, measured_share: float
) -> Balance:
    """Draws mostly cells that the frozen model doubts, and that share from those it got wrong.

    Classes are not evened out: that would move every border, whatever the evidence.
    """
    frozen = np.array([seen.frozen for seen in frames])
    doubt = (_SURE_CELL + 1 - frozen.max(axis=1)).ravel()
    frozen_labels = np.ravel([decide(seen.frozen)[0] for seen in frames])
    measured = np.array([seen.measured != 0 for seen in frames])
    error = (measured * (1 - chance_of_measured(frozen, frames, classes)).clip(0) ** 2).ravel()

    def balance(
        labels: np.ndarray, confidence: np.ndarray, limit: int, rng: np.random.Generator
    ) -> np.ndarray:
        parts = (w * (labels != UNKNOWN) for w in (doubt, error, labels != frozen_labels))
        usual, disproved, relabelled = (w / (w.sum() + 1e-9) for w in parts)
        weights = (1 - measured_share) * usual + measured_share * (disproved + 2 * relabelled) / 3
        return draw_systematically(weights, limit, rng)

    return balance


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
