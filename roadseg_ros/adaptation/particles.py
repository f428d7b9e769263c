"""The parts of the Sequential Bayesian Model Update that every rule shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.learners.base import Classifier, Draw
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.sampling import draw_systematically

Range = tuple[float, float]  # Each new particle draws its own value, uniformly.

REMEMBERED_BATCHES = 16


@dataclass(frozen=True, eq=False)
class Particle:
    """One hypothesis, with the samples that it labelled: a set a batch, shared with its kin."""

    classifier: Classifier
    memory: tuple[Samples, ...] = ()


@dataclass(frozen=True)
class Retraining:
    """How a particle learns from its new samples."""

    stream_share: Range  # Of a tree's samples. The rest are the model's training samples.
    forget: float  # The chance that a particle drops its older samples.
    regrown: float  # The share of a particle's classifier that is learned anew.

    def child(
        self, parent: Particle, samples: Samples, source: Samples, size: LearnerSettings,
        rng: np.random.Generator,
    ) -> Particle:  # fmt: skip
        """A particle that has learned `samples` on top of what its parent remembers."""
        forgets = rng.random() < self.forget
        memory = (*(() if forgets else parent.memory), samples)[-REMEMBERED_BATCHES:]
        draw = mixed_draw(source, memory, rng.uniform(*self.stream_share), rng)
        regrown = 1.0 if len(memory) == 1 else self.regrown
        return Particle(parent.classifier.refit(draw, regrown, size, rng), memory)


def mixed_draw(
    source: Samples, memory: Sequence[Samples], share: float, rng: np.random.Generator
) -> Draw:
    """Draws `share` of its samples from the remembered ones, and the rest from the source."""
    source = source or memory[-1]  # A saved state that serves as the model may have none.

    def draw(count: int) -> Samples:
        each = int(share * count / len(memory))
        stream = [samples.draw(each, rng) for samples in memory]
        return Samples.join([source.draw(count - each * len(memory), rng), *stream])

    return draw


def weights_from(log_likelihoods: Sequence[float], sharpness: float) -> np.ndarray:
    """Normalised weights, from means per cell. A batch counts as `sharpness` independent cells."""
    log_weights = sharpness * np.array(log_likelihoods, np.float64)
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_count(weights: np.ndarray) -> float:
    """How many particles of equal weight these weights are worth."""
    return float(1 / (weights**2).sum())


def resample(
    particles: Sequence[Particle], weights: np.ndarray, count: int, rng: np.random.Generator
) -> list[Particle]:
    """A parent for each of `count` new particles."""
    return [particles[i] for i in draw_systematically(weights, count, rng)]


def choose_frames(
    batch: Sequence[Observation], share: Range, rng: np.random.Generator
) -> list[Observation]:
    """The random part of the batch that one particle labels."""
    count = max(1, round(rng.uniform(*share) * len(batch)))
    return [batch[i] for i in np.sort(rng.choice(len(batch), count, replace=False))]


def marginalise(
    particles: Sequence[Particle], frozen: Predictor, rng: np.random.Generator
) -> Predictor:
    """One predictor for all. Resampling has turned weights into numbers, so they count alike."""
    if not particles:
        return frozen
    members = [particle.classifier for particle in particles]
    return replace(frozen, classifier=frozen.classifier.mix(members, np.ones(len(members)), rng))
