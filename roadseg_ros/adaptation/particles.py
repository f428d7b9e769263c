"""The Sequential Bayesian Model Update of Levinkov and Fritz (ICCV 2013)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation import pseudo_labels
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.recipe import Recipe
from roadseg_ros.classes import UNKNOWN
from roadseg_ros.learners.base import Classifier, Draw
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.model import Model
from roadseg_ros.support.sampling import draw_systematically, spread_over

REMEMBERED_BATCHES = 16
_WEIGHED_FRAMES = 4  # Enough to rank the particles.
_BATCH_BYTES = 1_200_000  # Keeps the state small enough to store, with wide feature sets too.


@dataclass(frozen=True, eq=False)
class Particle:
    """One hypothesis, with the samples that it labelled: a set a batch, shared with its kin."""

    classifier: Classifier
    memory: tuple[Samples, ...] = ()


def mixed_draw(
    source: Samples, memory: Sequence[Samples], share: float, rng: np.random.Generator
) -> Draw:
    """Draws `share` of its samples from the remembered ones, and the rest from the source."""

    def draw(count: int) -> Samples:
        each = int(share * count / len(memory))
        stream = [samples.draw(each, rng) for samples in memory]
        return Samples.join([source.draw(count - each * len(memory), rng), *stream])

    return draw


class ParticleFilter:
    """The steps of an update. It holds no particles, so any earlier ones can be resumed."""

    def __init__(self, model: Model, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe
        self.frozen = Particle(model.predictor.classifier)
        self._learner = replace(
            model.settings, samples=min(model.settings.samples, recipe.tree_samples)
        )
        if not recipe.published:
            self._learner = self.frozen.classifier.as_one_of(recipe.particles, self._learner)

    def weigh(self, particles: Sequence[Particle], batch: Sequence[Observation]) -> np.ndarray:
        """Normalised weights, from a batch that no particle has learned from."""
        if not self.recipe.published:
            batch = [batch[i] for i in spread_over(len(batch), _WEIGHED_FRAMES)]
        votes = (
            [p.classifier.predict_dithered(seen.features) for seen in batch] for p in particles
        )
        if self.recipe.published:
            scores = [_own_likelihood(np.array(v), batch) for v in votes]
        else:
            consensus = _balanced_consensus(batch, sum(self.recipe.trust) / 2)
            scores = [np.vdot(consensus, np.log(np.array(v) + np.float32(0.05))) for v in votes]
        log_weights = self.recipe.sharpness * np.array(scores, np.float64)
        weights = np.exp(log_weights - log_weights.max())
        return weights / weights.sum()

    def resample(
        self, particles: Sequence[Particle], weights: np.ndarray, rng: np.random.Generator
    ) -> list[Particle]:
        """A parent for each new particle."""
        return [particles[i] for i in draw_systematically(weights, self.recipe.particles, rng)]

    def propagate(
        self,
        parent: Particle,
        batch: Sequence[Observation],
        decoys: Samples | None,
        rng: np.random.Generator,
    ) -> Particle:
        """A child that has also learned the parent's labels for some frames of the batch."""
        recipe = self.recipe
        count = max(1, round(rng.uniform(*recipe.frames) * len(batch)))
        frames = [batch[i] for i in np.sort(rng.choice(len(batch), count, replace=False))]
        samples = self._label(parent, frames, rng)
        if samples is None:
            return parent
        if decoys:
            samples = Samples.join([samples, decoys.draw(int(recipe.decoys * len(samples)), rng)])
        forgets = rng.random() < recipe.forget
        memory = (*(() if forgets else parent.memory), samples)[-REMEMBERED_BATCHES:]
        draw = mixed_draw(self.model.source, memory, rng.uniform(*recipe.stream_share), rng)
        regrown = 1.0 if len(memory) == 1 else recipe.regrown
        return Particle(parent.classifier.refit(draw, regrown, self._learner, rng), memory)

    def votes(self, classifier: Classifier, seen: Observation) -> np.ndarray:
        """What a classifier says, blended with the frozen model so that errors cannot compound.

        What it learned on other ground is no guide to this, so there the frozen model speaks alone.
        """
        own_say = self.recipe.own_say * seen.steadiness
        if not own_say:
            return seen.frozen
        return own_say * classifier.predict(seen.features) + (1 - own_say) * seen.frozen

    def _label(
        self, parent: Particle, frames: Sequence[Observation], rng: np.random.Generator
    ) -> Samples | None:
        recipe = self.recipe
        believe, balance = pseudo_labels.believe_posterior, pseudo_labels.draw_evenly
        if recipe.published:
            believe, balance = pseudo_labels.believe_as_published, pseudo_labels.keep_most_confident
        threshold, trust = rng.uniform(*recipe.threshold), rng.uniform(*recipe.trust)
        accepted, confidence = [], []
        for seen in frames:
            belief = believe(seen, self.votes(parent.classifier, seen), trust)
            accepted.append(pseudo_labels.accept(seen, belief, threshold))
            confidence.append(belief[1])
        labels = np.array(accepted)
        if (labels == UNKNOWN).all():
            return None
        limit = min(recipe.batch_samples, _BATCH_BYTES // frames[0].features.shape[2])
        cells = balance(labels.ravel(), np.ravel(confidence), limit, rng)
        patch = parent.classifier.label_patch
        return pseudo_labels.gather(frames, labels, cells, patch) if len(cells) else None


def _own_likelihood(votes: np.ndarray, batch: Sequence[Observation]) -> float:
    """The paper's log p(l | h) p(l | S) of a particle's own labels, per cell."""
    labels, priors = votes.argmax(axis=1)[:, None], np.array([seen.prior for seen in batch])
    joint = np.take_along_axis(votes * priors, labels, axis=1)[:, 0]
    return float(np.log(joint[np.array([seen.valid for seen in batch])] + 1e-9).mean())


def _balanced_consensus(batch: Sequence[Observation], trust: float) -> np.ndarray:
    """What the frozen model and the prior say together, weighted so that classes count alike.

    No particle has a say in it, so none gains by being sure of itself or by copying the prior.
    """
    consensus = np.array([seen.posterior(seen.frozen, trust) * seen.valid for seen in batch])
    consensus /= consensus.sum(axis=(0, 2, 3), keepdims=True) + 0.02 * consensus.sum()
    return consensus / consensus.sum()
