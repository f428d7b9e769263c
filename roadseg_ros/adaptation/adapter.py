"""Gathers keyframes into batches, and turns each batch into a new predictor."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.keyframes import NoveltyGate
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.particles import ParticleFilter
from roadseg_ros.adaptation.recipe import Recipe, choose_recipe
from roadseg_ros.adaptation.sources.dinov2 import Teacher, as_prior, load_network
from roadseg_ros.adaptation.sources.scene_prior.source import read_scene
from roadseg_ros.adaptation.state import State
from roadseg_ros.adaptation.update import update
from roadseg_ros.errors import InputError
from roadseg_ros.frame.picture import HEIGHT, WIDTH, Picture, at_cells
from roadseg_ros.frame.usability import find_problem
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import AdaptSettings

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
        usable = valid.any() and not find_problem(picture, self.predictor.expects_scene)
        if self._settings.adapt == "none" or not (usable and self._gate.admit(picture)):
            self.status = replace(self.status, frames_skipped=self.status.frames_skipped + 1)
            return None
        self._batch.append(self._observe(picture, valid))
        if len(self._batch) < self._settings.batch:
            return None
        batch, self._batch = self._batch, []
        generation = self.predictor.generation + 1
        rng = np.random.default_rng([self._settings.seed, generation])
        outcome = update(self._filter, self._state, batch, self._teacher is not None, rng)
        self._earlier.append(self._state)
        self._state = outcome.state
        self.status = replace(
            self.status,
            generation=generation,
            effective_particles=outcome.effective_particles,
            guard="withholding" if outcome.drift else "ok",
            guard_reason=outcome.drift or "",
            frames_learned=self.status.frames_learned + len(batch),
        )
        return self.predictor

    def _observe(self, picture: Picture, valid: np.ndarray) -> Observation:
        base = self._model.predictor
        frozen = base.classifier.predict(features := base.features.compute(picture))
        if self.predictor.features is not base.features:
            features = self.predictor.features.compute(picture)
        if self._teacher:
            prior = as_prior(self._teacher(picture), base.classes)
        else:
            prior = self._model.prior if self._recipe.published else np.ones_like(frozen)
        return Observation(picture, valid, features, frozen, prior)

    def warm_up(self) -> None:
        """Compile or load the kernels of an update, and learn nothing."""
        rng = np.random.default_rng(0)
        picture = Picture(rng.integers(0, 255, (HEIGHT, WIDTH, 3), np.uint8))
        seen = self._observe(picture, np.ones_like(picture.grey_cells, bool))
        self._filter.propagate(self._filter.frozen, [seen], None, rng)
        read_scene([seen], seen.frozen[None], self.predictor.classes, (), rng)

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
