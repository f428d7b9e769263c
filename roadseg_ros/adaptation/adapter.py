"""Gathers keyframes into batches, and turns each batch into a new predictor."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.decoys import decoy_samples
from roadseg_ros.adaptation.guard import find_drift
from roadseg_ros.adaptation.keyframes import NoveltyGate
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.particles import ParticleFilter, mixed_draw
from roadseg_ros.adaptation.path_prior import path_priors
from roadseg_ros.adaptation.recipe import Recipe, choose_recipe
from roadseg_ros.adaptation.state import State
from roadseg_ros.adaptation.teacher import Teacher, load_network
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.errors import InputError
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.picture import HEIGHT, WIDTH, Picture, at_cells
from roadseg_ros.settings import AdaptSettings
from roadseg_ros.usability import find_problem

_ROLL_BACKS = 3


@dataclass(frozen=True)
class AdapterStatus:
    """What the diagnostics show. `guard` is "ok" or "withholding"."""

    generation: int = 0
    effective_particles: float = 1.0
    guard: str = "ok"
    guard_reason: str = ""
    frames_learned: int = 0
    frames_skipped: int = 0


class Adapter:
    """Learns from keyframes. Call it from one thread; `status` may be read from any.

    Experiments may pass their own `recipe`, and a `teacher` in place of the one that loads.
    """

    def __init__(
        self,
        model: Model,
        settings: AdaptSettings | None = None,
        recipe: Recipe | None = None,
        teacher: Callable[[Picture], np.ndarray] | None = None,
    ) -> None:
        self._model, self._settings = model, settings or AdaptSettings()
        self._recipe = recipe or choose_recipe(self._settings)
        if teacher is None and self._settings.teacher:
            teacher = Teacher(model, lambda: load_network(self._settings.teacher_model))
        self._teacher = teacher
        self._filter = ParticleFilter(model, self._recipe)
        self._earlier: deque[State] = deque(maxlen=_ROLL_BACKS)
        self.status = AdapterStatus()
        self._state, self._gate = State(model.predictor), NoveltyGate()
        self._batch: list[Observation] = []

    @property
    def predictor(self) -> Predictor:
        """The predictor to label frames with."""
        return self._state.predictor

    def learn(self, keyframe: np.ndarray) -> Predictor | None:
        """Take a keyframe from `Segmenter.keyframe`; return a new predictor after each batch."""
        if keyframe.shape != (HEIGHT, WIDTH, 4) or keyframe.dtype != np.uint8:
            raise InputError(
                f"a keyframe must be uint8 {(HEIGHT, WIDTH, 4)}, "
                f"not {keyframe.dtype} {keyframe.shape}"
            )
        picture, valid = Picture(keyframe[..., :3].copy()), at_cells(keyframe[..., 3]) > 0
        usable = self._settings.adapt != "none" and valid.any() and not find_problem(picture)
        if not (usable and self._gate.admit(picture)):
            self.status = replace(self.status, frames_skipped=self.status.frames_skipped + 1)
            return None
        self._batch.append(self._observe(picture, valid))
        if len(self._batch) < self._settings.batch:
            return None
        batch, self._batch = self._batch, []
        state, effective, drift = self._update(batch)
        self._earlier.append(self._state)
        self._state = state
        self.status = replace(
            self.status,
            generation=state.predictor.generation,
            effective_particles=effective,
            guard="withholding" if drift else "ok",
            guard_reason=drift or "",
            frames_learned=self.status.frames_learned + len(batch),
        )
        return self.predictor

    def _observe(self, picture: Picture, valid: np.ndarray) -> Observation:
        base = self._model.predictor
        frozen = base.classifier.predict(features := base.features.compute(picture))
        if self.predictor.features is not base.features:
            features = self.predictor.features.compute(picture)
        if self._teacher:
            prior = self._teacher(picture)
        else:
            prior = self._model.prior if self._recipe.published else np.ones_like(frozen)
        return Observation(picture, valid, features, frozen, prior)

    def _update(self, batch: list[Observation]) -> tuple[State, float, str | None]:
        """The next state, the effective number of particles, and the guard's objection."""
        base, recipe, steps = self._model.predictor, self._recipe, self._filter
        generation = self.predictor.generation + 1
        rng = np.random.default_rng([self._settings.seed, generation])
        path = self._state.path
        if not (recipe.published or self._teacher):
            batch, path = self._with_path_prior(batch, rng)

        particles = list(self._state.particles)
        if not (recipe.published and particles):
            particles.insert(0, steps.frozen)
        weights = steps.weigh(particles, batch)
        decoys = None
        if recipe.decoys and base.classes.names == ROAD_SCENE.names:
            decoys = decoy_samples(batch, self.predictor, ROAD, rng)
        parents = steps.resample(particles, weights, rng)
        children = [steps.propagate(parent, batch, decoys, rng) for parent in parents]
        children = [child for child in children if child.memory]
        effective = float(1 / (weights**2).sum())
        fallback = replace(base, generation=generation)
        if not children:
            return State(fallback), effective, None

        # Resampling has turned the weights into numbers of children, so these count alike.
        members = [child.classifier for child in children]
        mixture = base.classifier.mix(members, np.ones(len(members)), rng)
        candidate = replace(self.predictor, classifier=mixture, generation=generation)
        if recipe.published:
            return State(candidate, tuple(children)), effective, None
        memory = [samples for child in children for samples in child.memory]
        draw = mixed_draw(self._model.source, memory, sum(recipe.stream_share) / 2, rng)
        candidate = replace(candidate, features=base.features.refit(draw, rng))
        reference = np.array([seen.prior if self._teacher else seen.frozen for seen in batch])
        drift = find_drift(candidate, base, batch, reference, rng)
        return State(fallback if drift else candidate, tuple(children), path), effective, drift

    def _with_path_prior(
        self, batch: list[Observation], rng: np.random.Generator
    ) -> tuple[list[Observation], tuple[Samples, ...]]:
        road, own = self._model.classes.road, self._recipe.own_say
        if road is None:
            return batch, ()
        predict = self.predictor.classifier.predict
        votes = np.array([own * predict(s.features) + (1 - own) * s.frozen for s in batch])
        priors, path = path_priors(batch, votes, road, self._state.path, rng)
        return [replace(seen, prior=prior) for seen, prior in zip(batch, priors, strict=True)], path

    def warm_up(self) -> None:
        """Compile or load the kernels of an update, and learn nothing."""
        rng = np.random.default_rng(0)
        picture = Picture(rng.integers(0, 255, (HEIGHT, WIDTH, 3), np.uint8))
        seen = self._observe(picture, np.ones_like(picture.grey_cells, bool))
        self._filter.propagate(self._filter.frozen, [seen], None, rng)

    def reset(self) -> Predictor:
        """Forget all that was learned."""
        self._earlier.clear()
        return self._resume(State(self._model.predictor))

    def roll_back(self) -> Predictor:
        """Undo the last update."""
        if not self._earlier:
            raise InputError("there is no earlier model to roll back to")
        return self._resume(self._earlier.pop())

    def snapshot(self) -> Model:
        """The adapted predictor as a base model of its own."""
        notes = {
            "adapted_from": self.predictor.base_id,
            "adapted_over_batches": self.predictor.generation,
        }
        predictor = self.predictor.as_base()
        return replace(self._model, predictor=predictor, notes=self._model.notes | notes)

    def state_bytes(self) -> bytes:
        """All that was learned."""
        return self._state.to_bytes()

    def restore(self, data: bytes) -> None:
        """Resume from `state_bytes`. After a ModelError, nothing has changed."""
        self._resume(State.from_bytes(data, self._model.predictor))
        self._earlier.clear()

    def _resume(self, state: State) -> Predictor:
        self._state, self._gate, self._batch = state, NoveltyGate(), []
        learned, skipped = self.status.frames_learned, self.status.frames_skipped
        self.status = AdapterStatus(
            state.predictor.generation, frames_learned=learned, frames_skipped=skipped
        )
        return state.predictor
