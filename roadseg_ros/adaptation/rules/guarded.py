"""The default rule: the paper's filter, tied to the frozen model and checked by a guard."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.guard import find_drift
from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.adaptation.particles import (
    Particle,
    Range,
    Retraining,
    choose_frames,
    effective_count,
    marginalise,
    mixed_draw,
    resample,
    weights_from,
)
from roadseg_ros.adaptation.pasted_vehicles import vehicle_samples
from roadseg_ros.adaptation.pseudo_labels import believe_posterior, draw_evenly, gather
from roadseg_ros.adaptation.rules.base import Outcome, Rule
from roadseg_ros.adaptation.sources.base import Evidence
from roadseg_ros.adaptation.state import State
from roadseg_ros.learners.base import Classifier
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.support.sampling import spread_over

_WEIGHED_FRAMES = 4  # Enough to rank the particles.


@dataclass(frozen=True, eq=False)
class GuardedRule(Rule):
    threshold: Range = (0.5, 0.65)  # λ: how probable a label must be to be learned.
    trust: Range = (0.6, 1.4)  # The power to which the evidence is raised.
    frames: Range = (0.6, 1.0)  # The share of the batch that a particle labels.
    parent_share: float = 0.7  # In labelling steady ground. The rest is the frozen model's.
    vehicle_share: float = 0.03  # Samples of pasted vehicles, for each pseudo-labelled one.
    retraining: Retraining = Retraining(stream_share=(0.3, 0.6), forget=0.08, regrown=0.5)  # noqa: RUF009

    def update(
        self, state: State, batch: Sequence[Observation], rng: np.random.Generator
    ) -> Outcome:
        frozen = self.frozen_after(state)
        evidence = self.ask_sources(state, batch, self.latest_votes(state, batch), rng)
        batch, steadiness = _apply_evidence(batch, evidence.values())
        particles = (self.frozen, *state.particles)
        weights = self.weigh(particles, batch)
        vehicles = vehicle_samples(batch, state.predictor, rng)
        parents = resample(particles, weights, self.particles, rng)
        offspring = (self.propagate(p, batch, steadiness, vehicles, rng) for p in parents)
        children = tuple(child for child in offspring if child.memory)
        if not children:
            return Outcome(State(frozen), effective_count(weights))
        candidate = self.refit_features(marginalise(children, frozen, rng), children, rng)
        drift = find_drift(candidate, frozen, batch, _reference(batch, evidence.values()), rng)
        memory = {name: said.memory for name, said in evidence.items()}
        after = State(frozen if drift else candidate, children, memory)
        return Outcome(after, effective_count(weights), drift)

    def latest_votes(self, state: State, batch: Sequence[Observation]) -> np.ndarray:
        """What the sources start from. The adapted model speaks only on ground that they recall."""
        share = self.parent_share if any(state.source_memory.values()) else 0.0
        return np.array([_blend(state.predictor.classifier, seen, share) for seen in batch])

    def weigh(self, particles: Sequence[Particle], batch: Sequence[Observation]) -> np.ndarray:
        """By how well each predicts the consensus, on frames that no particle has learned from."""
        batch = [batch[i] for i in spread_over(len(batch), _WEIGHED_FRAMES)]
        consensus, scores = _balanced_consensus(batch, sum(self.trust) / 2), []
        for particle in particles:
            votes = np.array([particle.classifier.predict_dithered(s.features) for s in batch])
            scores.append(float(np.vdot(consensus, np.log(votes + np.float32(0.05)))))
        return weights_from(scores, self.sharpness)

    def propagate(
        self, parent: Particle, batch: Sequence[Observation], steadiness: float, vehicles: Samples,
        rng: np.random.Generator,
    ) -> Particle:  # fmt: skip
        """A child that has also learned some frames, as its parent and the evidence label them."""
        frames, classifier = choose_frames(batch, self.frames, rng), parent.classifier
        threshold, trust = rng.uniform(*self.threshold), rng.uniform(*self.trust)
        # What the parent learned on other ground is no guide to this one.
        share = self.parent_share * steadiness
        beliefs = [believe_posterior(s, _blend(classifier, s, share), trust) for s in frames]
        limit, patch = self.batch_samples, classifier.label_patch
        samples = gather(frames, beliefs, threshold, draw_evenly, limit, patch, rng)
        if samples is None:
            return parent
        count = int(self.vehicle_share * len(samples)) if vehicles else 0
        samples = Samples.join([samples, vehicles.draw(count, rng)])
        size = classifier.as_one_of(self.particles, self.learner_size)
        return self.retraining.child(parent, samples, self.model.source, size, rng)

    def refit_features(
        self, predictor: Predictor, children: Sequence[Particle], rng: np.random.Generator
    ) -> Predictor:
        """Let a feature set that can be tuned learn from the children's samples too."""
        memory = [samples for child in children for samples in child.memory]
        draw = mixed_draw(self.model.source, memory, sum(self.retraining.stream_share) / 2, rng)
        return replace(predictor, features=predictor.features.refit(draw, rng))


def _apply_evidence(
    batch: Sequence[Observation], evidence: Collection[Evidence]
) -> tuple[list[Observation], float]:
    """The batch with all evidence in its priors, and how steady the ground is."""
    odds = np.prod([said.odds for said in evidence], axis=0)
    batch = [replace(seen, prior=normalised(odds[i])) for i, seen in enumerate(batch)]
    return batch, min(said.steadiness for said in evidence)


def _blend(classifier: Classifier, seen: Observation, share: float) -> np.ndarray:
    """A classifier's votes, mixed with the frozen model's so that errors cannot compound."""
    if not share:
        return seen.frozen
    return share * classifier.predict(seen.features) + (1 - share) * seen.frozen


def _balanced_consensus(batch: Sequence[Observation], trust: float) -> np.ndarray:
    """What the frozen model and the prior say together, weighted so that classes count alike.

    No particle has a say in it, so none gains by being sure of itself or by copying the prior.
    """
    consensus = np.array([seen.posterior(seen.frozen, trust) * seen.valid for seen in batch])
    consensus /= consensus.sum(axis=(0, 2, 3), keepdims=True) + 0.02 * consensus.sum()
    return consensus / consensus.sum()


def _reference(batch: Sequence[Observation], evidence: Collection[Evidence]) -> np.ndarray:
    """Probabilities that never adapt: those of independent sources, or else the frozen model's."""
    frozen = np.array([seen.frozen for seen in batch])
    if independent := [said.odds for said in evidence if said.independent]:
        odds = np.prod(independent, axis=0)
        silent = (odds == 1).all(axis=1, keepdims=True)
        return np.where(silent, frozen, odds / odds.sum(axis=1, keepdims=True))
    return frozen
