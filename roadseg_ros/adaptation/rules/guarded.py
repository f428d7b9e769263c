"""The default rule: the paper's filter, tied to the frozen model and judged by outside evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.guard import find_drift
from roadseg_ros.adaptation.measurements import (
    chance_of_measured,
    gather_measured,
    mean_by_verdict,
    miss_rates,
)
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
from roadseg_ros.adaptation.pseudo_labels import believe_posterior, draw_where_it_matters, gather
from roadseg_ros.adaptation.rules.base import Outcome, Rule
from roadseg_ros.adaptation.sources.base import Evidence, Origin
from roadseg_ros.adaptation.state import State
from roadseg_ros.learners.base import Classifier
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.support.sampling import spread_over

_WEIGHED_FRAMES = 4  # Enough to rank the particles.
_HELD_OUT = slice(2, None, 5)  # The frames of a batch that only the guard sees.
_LEAST_GAIN = 0.001  # The share of cells that the evidence must relabel for an update to pay.
_RETRAINING = Retraining(stream_share=(0.3, 0.6), forget=0.08, regrown=0.5)


@dataclass(frozen=True, eq=False)
class GuardedRule(Rule):
    threshold: Range = (0.5, 0.55)  # λ: how probable a label must be to be learned.
    trust: Range = (0.6, 1.4)  # The power to which the evidence is raised.
    frames: Range = (0.6, 1.0)  # The share of the batch that a particle labels.
    measured_share: Range = (0.05, 0.8)  # Of its new samples, where the frozen model is all wrong.
    parent_share: float = 0.8  # In labelling, likewise. The rest is the frozen model's.
    retraining: Retraining = _RETRAINING

    def update(
        self, state: State, batch: Sequence[Observation], rng: np.random.Generator
    ) -> Outcome:
        frozen = self.frozen_after(state)
        batch = self.take_measurements(state, batch, rng)
        evidence = self.ask_sources(state, batch, (Origin.MODEL, Origin.TEACHER), rng)
        batch = self.apply_prior(batch, evidence)
        if not self.has_something_to_teach(batch):
            return _leave_alone(state, frozen, batch, rng)
        particles = (self.frozen, *state.particles)
        weights = self.weigh(particles, batch)
        parents = resample(particles, weights, self.particles, rng)
        lessons, test = _hold_out(batch)
        offspring = (self.propagate(parent, lessons, rng) for parent in parents)
        children = tuple(child for child in offspring if child.memory)
        candidate = self.refit_features(marginalise(children, frozen, rng), children, rng)
        drift = find_drift(candidate, frozen, test, rng)
        memory = {name: said.memory for name, said in evidence.items()}
        after = State(frozen if drift else candidate, children, memory)
        return Outcome(after, effective_count(weights), drift)

    def take_measurements(
        self, state: State, batch: Sequence[Observation], rng: np.random.Generator
    ) -> list[Observation]:
        """The batch with what the sensors found, which the other sources may build on."""
        said = self.ask_sources(state, batch, (Origin.SENSOR,), rng).values()
        measured = gather_measured((each.odds for each in said), self.model.classes)
        if measured is None:
            return list(batch)
        return [replace(seen, measured=cells) for seen, cells in zip(batch, measured)]

    def apply_prior(
        self, batch: Sequence[Observation], evidence: dict[str, Evidence]
    ) -> list[Observation]:
        """The batch with all other evidence as p(l | S), and with the teacher's on its own too."""
        teachers = [evidence[s.name] for s in self.sources if s.origin is Origin.TEACHER]
        return [
            replace(
                seen,
                prior=_product([seen.prior, *(said.odds[i] for said in evidence.values())]),
                taught=_product([said.odds[i] for said in teachers]) if teachers else None,
            )
            for i, seen in enumerate(batch)
        ]

    def has_something_to_teach(self, batch: Sequence[Observation]) -> bool:
        """Whether the evidence changes any labels. Self-training alone only adds noise."""
        changed = 0
        for seen in batch:
            with_it = believe_posterior(seen, seen.frozen, 1, self.model.classes)[0]
            changed += (with_it != seen.posterior(seen.frozen, 0).argmax(axis=0))[seen.valid].sum()
        return changed > _LEAST_GAIN * sum(seen.valid.sum() for seen in batch)

    def weigh(self, particles: Sequence[Particle], batch: Sequence[Observation]) -> np.ndarray:
        """By how well each foresaw the evidence, on frames that no particle has learned from."""
        batch = [batch[i] for i in spread_over(len(batch), _WEIGHED_FRAMES)]
        # The path alone would reward calling everything road, so the other cells count too.
        consensus, scores = _consensus(batch, sum(self.trust) / 2), []
        for particle in particles:
            votes = np.array([particle.classifier.predict_dithered(s.features) for s in batch])
            foreseen = chance_of_measured(votes, batch, self.model.classes)
            measured = mean_by_verdict(_log(foreseen), batch).sum()
            scores.append(float(measured + np.vdot(consensus, _log(votes))))
        return weights_from(scores, self.sharpness)

    def propagate(
        self, parent: Particle, batch: Sequence[Observation], rng: np.random.Generator
    ) -> Particle:
        """A child that has also learned some frames, as the model and the evidence label them."""
        frames, classes = choose_frames(batch, self.frames, rng), self.model.classes
        threshold, trust = rng.uniform(*self.threshold), rng.uniform(*self.trust)
        # The frozen model labels, so errors cannot compound, unless the sensors prove it wrong.
        wrong = miss_rates(np.array([seen.frozen for seen in frames]), frames, classes).max()
        votes = (_blend(parent.classifier, seen, self.parent_share * wrong) for seen in frames)
        beliefs = [believe_posterior(s, v, trust, classes) for s, v in zip(frames, votes)]
        balance = draw_where_it_matters(
            frames, classes, rng.uniform(*self.measured_share) * wrong**0.5
        )
        limit, patch = self.batch_samples, parent.classifier.label_patch
        samples = gather(frames, beliefs, threshold, balance, limit, patch, rng)
        if samples is None:
            return parent
        size = parent.classifier.as_one_of(self.particles, self.learner_size)
        return self.retraining.child(parent, samples, self.model.source, size, rng)

    def refit_features(
        self, predictor: Predictor, children: Sequence[Particle], rng: np.random.Generator
    ) -> Predictor:
        """Let a feature set that can be tuned learn from the children's samples too."""
        if not (memory := [samples for child in children for samples in child.memory]):
            return predictor
        draw = mixed_draw(self.model.source, memory, sum(self.retraining.stream_share) / 2, rng)
        return replace(predictor, features=predictor.features.refit(draw, rng))


def _leave_alone(
    state: State, frozen: Predictor, batch: Sequence[Observation], rng: np.random.Generator
) -> Outcome:
    """The same model as the next generation. One that has adapted must still pass the guard."""
    same = replace(state.predictor, generation=frozen.generation)
    drift = find_drift(same, frozen, _hold_out(batch)[1], rng) if state.particles else None
    return Outcome(replace(state, predictor=frozen if drift else same), 1.0, drift)


def _hold_out(batch: Sequence[Observation]) -> tuple[list[Observation], Sequence[Observation]]:
    """The frames to learn from, and those to test on. A tiny batch has none to spare."""
    test = batch[_HELD_OUT]
    return [seen for seen in batch if seen not in test], test or batch


def _product(odds: Sequence[np.ndarray]) -> np.ndarray:
    return normalised(np.prod(odds, axis=0))


def _log(chances: np.ndarray) -> np.ndarray:
    """Bounded, so that a few wrong labels cannot rule a particle out."""
    return np.log(chances + np.float32(0.05))


def _blend(classifier: Classifier, seen: Observation, share: float) -> np.ndarray:
    if share < 0.05:  # Too little to be worth asking the classifier.
        return seen.frozen
    return (
        np.float32(share) * classifier.predict_dithered(seen.features)
        + np.float32(1 - share) * seen.frozen
    )


def _consensus(batch: Sequence[Observation], trust: float) -> np.ndarray:
    """What the frozen model and the prior say of the unmeasured cells, with classes alike.

    No particle has a say in it, so none gains by being sure of itself or by copying the prior.
    """
    said = np.array([s.posterior(s.frozen, trust) * (s.valid & (s.measured == 0)) for s in batch])
    said /= said.sum(axis=(0, 2, 3), keepdims=True) + 0.02 * said.sum() + 1e-9
    return said / (said.sum() + 1e-9)
