"""One update: weigh, resample, propagate, marginalise, and check the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.decoys import decoy_samples
from roadseg_ros.adaptation.guard import find_drift
from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.adaptation.particles import Particle, ParticleFilter, mixed_draw
from roadseg_ros.adaptation.sources.scene_prior.source import read_scene
from roadseg_ros.adaptation.state import State
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.predictor import Predictor


@dataclass(frozen=True)
class Outcome:
    """`drift` is the guard's objection; with one, the state's predictor is the frozen model."""

    state: State
    effective_particles: float
    drift: str | None = None


def update(
    steps: ParticleFilter,
    state: State,
    batch: Sequence[Observation],
    taught: bool,
    rng: np.random.Generator,
) -> Outcome:
    """The state after a batch. With `taught`, the batch's priors are the teacher's."""
    base, recipe = steps.model.predictor, steps.recipe
    frozen = replace(base, generation=state.predictor.generation + 1)

    reference = np.array([seen.prior if taught else seen.frozen for seen in batch])
    path = state.path
    if not recipe.published:
        batch, path = _with_scene(steps, state, batch, rng)

    particles = list(state.particles)
    if not (recipe.published and particles):
        particles.insert(0, steps.frozen)
    weights = steps.weigh(particles, batch)
    effective = float(1 / (weights**2).sum())

    decoys = None
    if recipe.decoys and base.classes.names == ROAD_SCENE.names:
        decoys = decoy_samples(batch, state.predictor, ROAD, rng)
    parents = steps.resample(particles, weights, rng)
    offspring = (steps.propagate(parent, batch, decoys, rng) for parent in parents)
    children = tuple(child for child in offspring if child.memory)
    if not children:
        return Outcome(State(frozen), effective)

    candidate, drift = _marginalise(steps, children, frozen, rng), None
    if not recipe.published:
        drift = find_drift(candidate, frozen, batch, reference, rng)
    return Outcome(State(frozen if drift else candidate, children, path), effective, drift)


def _with_scene(
    steps: ParticleFilter, state: State, batch: Sequence[Observation], rng: np.random.Generator
) -> tuple[list[Observation], tuple[Samples, ...]]:
    """The batch with the evidence of road and sky in its priors, and the path's new memory."""
    latest = state.predictor.classifier
    votes = np.array([steps.votes(latest, seen) if state.path else seen.frozen for seen in batch])
    scene = read_scene(batch, votes, state.predictor.classes, state.path, rng)
    odds = np.exp(steps.recipe.scene_weight * scene.log_odds)
    return [
        replace(seen, prior=normalised(seen.prior * odds[i]), steadiness=scene.steadiness)
        for i, seen in enumerate(batch)
    ], scene.memory


def _marginalise(
    steps: ParticleFilter, children: Sequence[Particle], frozen: Predictor, rng: np.random.Generator
) -> Predictor:
    """One predictor for all. Resampling has turned weights into numbers, so they count alike."""
    members = [child.classifier for child in children]
    mixture = replace(frozen, classifier=frozen.classifier.mix(members, np.ones(len(members)), rng))
    if steps.recipe.published:
        return mixture
    memory = [samples for child in children for samples in child.memory]
    draw = mixed_draw(steps.model.source, memory, sum(steps.recipe.stream_share) / 2, rng)
    return replace(mixture, features=frozen.features.refit(draw, rng))
