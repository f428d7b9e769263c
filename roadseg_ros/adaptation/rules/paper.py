"""The Sequential Bayesian Model Update as Levinkov and Fritz describe it (ICCV 2013).

With one particle and a fixed threshold it is their scene prior rule, and with no trust in the
prior their naive rule.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.particles import (
    Particle,
    Range,
    Retraining,
    choose_frames,
    effective_count,
    marginalise,
    resample,
    weights_from,
)
from roadseg_ros.adaptation.pseudo_labels import believe_as_in_paper, gather, keep_most_confident
from roadseg_ros.adaptation.rules.base import Outcome, Rule
from roadseg_ros.adaptation.sources.base import Origin
from roadseg_ros.adaptation.state import State

_RETRAINING = Retraining(stream_share=(0.5, 0.5), forget=0.0, regrown=1.0)


@dataclass(frozen=True, eq=False)
class PaperRule(Rule):
    """Its one source must give probabilities."""

    threshold: Range = (0.8, 0.8)  # λ: how probable a label must be to be learned.
    trust: Range = (1, 1)  # The power to which the scene prior is raised.
    frames: Range = (1, 1)  # The share of the batch that a particle labels.

    def update(
        self, state: State, batch: Sequence[Observation], rng: np.random.Generator
    ) -> Outcome:
        batch = self.apply_prior(state, batch, rng)
        particles = state.particles or (self.frozen,)
        weights = self.weigh(particles, batch)
        parents = resample(particles, weights, self.particles, rng)
        offspring = (self.propagate(parent, batch, rng) for parent in parents)
        children = tuple(child for child in offspring if child.memory)
        predictor = marginalise(children, self.frozen_after(state), rng)
        return Outcome(State(predictor, children), effective_count(weights))

    def apply_prior(
        self, state: State, batch: Sequence[Observation], rng: np.random.Generator
    ) -> list[Observation]:
        """The batch with p(l | S)."""
        (prior,) = self.ask_sources(state, batch, list(Origin), rng).values()
        return [replace(seen, prior=odds) for seen, odds in zip(batch, prior.odds)]

    def weigh(self, particles: Sequence[Particle], batch: Sequence[Observation]) -> np.ndarray:
        """By p(l | h) p(l | S) of each particle's own labels, on a batch that is new to it."""
        priors, valid = np.array([s.prior for s in batch]), np.array([s.valid for s in batch])
        scores = []
        for particle in particles:
            votes = np.array([particle.classifier.predict_dithered(s.features) for s in batch])
            joint = np.take_along_axis(votes * priors, votes.argmax(axis=1)[:, None], axis=1)[:, 0]
            scores.append(float(np.log(joint[valid] + 1e-9).mean()))
        return weights_from(scores, self.sharpness)

    def propagate(
        self, parent: Particle, batch: Sequence[Observation], rng: np.random.Generator
    ) -> Particle:
        """A child that has also learned the parent's surest labels for some frames of the batch."""
        frames, classifier = choose_frames(batch, self.frames, rng), parent.classifier
        threshold, trust = rng.uniform(*self.threshold), rng.uniform(*self.trust)
        beliefs = [believe_as_in_paper(s, classifier.predict(s.features), trust) for s in frames]
        limit, patch = self.batch_samples, classifier.label_patch
        samples = gather(frames, beliefs, threshold, keep_most_confident, limit, patch, rng)
        if samples is None:
            return parent
        return _RETRAINING.child(parent, samples, self.model.source, self.learner_size, rng)
