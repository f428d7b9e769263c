"""Gathers keyframes into batches, and turns each batch into a new predictor."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.keyframes import NoveltyGate
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.rules.base import Rule
from roadseg_ros.adaptation.rules.choice import choose_rule
from roadseg_ros.adaptation.sources.base import LabelSource
from roadseg_ros.adaptation.sources.sensor import SensorSource
from roadseg_ros.adaptation.state import State
from roadseg_ros.adaptation.vehicle import parallax
from roadseg_ros.errors import InputError
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import HEIGHT, WIDTH, Picture, at_cells
from roadseg_ros.health.faults import FaultFinder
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
    faults: tuple[str, ...] = ()  # Of the camera. Nothing is learned while there are any.


class Adapter:
    """Learns from keyframes. Call it from one thread; `status` may be read from any.

    Experiments may pass their own `rule` in place of the one that the settings choose.
    """

    def __init__(
        self, model: Model, settings: AdaptSettings | None = None, rule: Rule | None = None
    ) -> None:
        self._model, self._settings = model, settings or AdaptSettings()
        self._rule = rule or choose_rule(model, self._settings)
        self._earlier: deque[State] = deque(maxlen=_ROLL_BACKS)
        self.status = AdapterStatus()
        self._state, self._gate = State(model.predictor), NoveltyGate()
        self._batch: list[Observation] = []
        self._faults = FaultFinder(model.predictor)

    @property
    def predictor(self) -> Predictor:
        """The predictor to label frames with."""
        return self._state.predictor

    @property
    def sources(self) -> Sequence[LabelSource]:
        """The sources of labels that the rule asks."""
        return self._rule.sources

    @property
    def uses_sensors(self) -> bool:
        """Whether keyframes gain by passing through `Sensors.locate`."""
        return any(isinstance(source, SensorSource) for source in self.sources)

    @property
    def why_unadapted(self) -> str | None:
        """Why `predictor` labels just as the base model does, if it does."""
        if self.predictor.as_base().base_id != self._model.predictor.as_base().base_id:
            return None
        return "the guard withholds the update" if self._state.particles else "nothing was learned"

    def learn(self, keyframe: Keyframe) -> Predictor | None:
        """Take a keyframe from `Segmenter.keyframe`; return a new predictor after each batch."""
        seen = None if self._settings.adapt == "none" else self._observe(keyframe)
        if seen is None or not self._gate.admit(seen.picture):
            self.status = replace(self.status, frames_skipped=self.status.frames_skipped + 1)
            return None
        self._batch.append(seen)
        if len(self._batch) < self._settings.batch:
            return None
        batch, self._batch = self._batch, []
        generation = self.predictor.generation + 1
        rng = np.random.default_rng([self._settings.seed, generation])
        outcome = self._rule.update(self._state, batch, rng)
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

    def _observe(self, keyframe: Keyframe) -> Observation | None:
        """The keyframe with its features, unless it shows nothing to learn from."""
        base, picture = self._model.predictor, Picture(keyframe.bgr)
        described, valid = base.describe(picture), at_cells(keyframe.valid)
        frozen = base.classifier.predict(features := described.features)
        self._faults.look(picture, described, frozen, valid)
        self.status = replace(self.status, faults=tuple(self._faults.faults))
        if self.status.faults:  # The fault began some keyframes before it was certain.
            self._batch = []
        if described.covered is not None:
            valid = valid & ~described.covered
        if described.problem or self._faults.suspicious or not valid.any():
            return None
        if self.predictor.features is not base.features:
            features = self.predictor.features.compute(picture)
        return Observation(keyframe, picture, valid, features, frozen, np.ones_like(frozen))

    def warm_up(self) -> None:
        """Compile or load the kernels of an update, and learn nothing."""
        parallax.warm_up()
        rng, base = np.random.default_rng(0), self._model.predictor
        bgr = rng.integers(0, 255, (HEIGHT, WIDTH, 3), np.uint8)
        keyframe, picture = Keyframe(bgr, np.ones((HEIGHT, WIDTH), bool)), Picture(bgr)
        frozen = base.classifier.predict(features := base.describe(picture).features)
        valid, prior = at_cells(keyframe.valid), np.ones_like(frozen)
        seen = Observation(keyframe, picture, valid, features, frozen, prior)
        replace(self._rule, particles=1, tree_samples=100).update(State(base), [seen], rng)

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
        """The adapted predictor as a base model of its own, or the base model if there is none."""
        return self._model if self.why_unadapted else self._model.with_predictor(self.predictor)

    def state_bytes(self) -> bytes:
        """All that was learned."""
        return self._state.to_bytes()

    def restore(self, data: bytes) -> None:
        """Resume from `state_bytes`. After a ModelError, nothing has changed."""
        state = State.from_bytes(data, self._model.predictor)
        for source in self._rule.sources:
            source.check_memory(state.source_memory.get(source.name, {}))
        self._resume(state)
        self._earlier.clear()

    def _resume(self, state: State) -> Predictor:
        self._state, self._gate, self._batch = state, NoveltyGate(), []
        learned, skipped = self.status.frames_learned, self.status.frames_skipped
        self.status = AdapterStatus(
            state.predictor.generation, frames_learned=learned, frames_skipped=skipped
        )
        return state.predictor
