"""Gathers keyframes into batches, and turns each batch into a new predictor."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.classes import UNKNOWN
from roadseg_ros.errors import InputError, MissingExtraError, ModelError
from roadseg_ros.learners.samples import Samples
from roadseg_ros.limits import MAX_MODEL_BYTES
from roadseg_ros.model.archive import pack, unpacked
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.picture import HEIGHT, WIDTH, Picture, at_cells
from roadseg_ros.refine.edge_aware import smooth
from roadseg_ros.settings import AdaptSettings
from roadseg_ros.usability import find_problem


@dataclass(frozen=True)
class AdapterStatus:
    """What the diagnostics show."""

    generation: int = 0
    effective_particles: float = 1.0
    guard: str = "ok"
    guard_reason: str = ""
    frames_learned: int = 0
    frames_skipped: int = 0


class Adapter:
    """Self-training on confident, smoothed labels. Not thread-safe."""

    def __init__(self, model: Model, settings: AdaptSettings | None = None) -> None:
        self._model, self._settings = model, settings or AdaptSettings()
        if self._settings.teacher:
            raise MissingExtraError("the teacher needs: pip install torch transformers")
        self._rng = np.random.default_rng(self._settings.seed)
        self._batch: list[Observation] = []
        self._history: deque[Predictor] = deque(maxlen=3)
        self.predictor, self.status = model.predictor, AdapterStatus()

    def warm_up(self) -> None:
        """Compile or load the kernels of an update."""
        model, rng = self._model, np.random.default_rng(0)
        model.predictor.features.compute(Picture(np.zeros((HEIGHT, WIDTH, 3), np.uint8)))
        model.predictor.classifier.refit(
            lambda _: model.source.draw(100, rng), 0.0, model.settings, rng
        )

    def learn(self, keyframe: np.ndarray) -> Predictor | None:
        """Take a keyframe; return the new predictor if it completed a batch."""
        if keyframe.shape != (HEIGHT, WIDTH, 4) or keyframe.dtype != np.uint8:
            raise InputError(f"a keyframe is uint8 {WIDTH}x{HEIGHT} BGRA, not {keyframe.shape}")
        picture = Picture(keyframe[..., :3].copy())
        if self._settings.adapt == "none" or find_problem(picture):
            self.status = replace(self.status, frames_skipped=self.status.frames_skipped + 1)
            return None
        features = self.predictor.features.compute(picture)
        valid = at_cells(keyframe[..., 3]) > 0
        self._batch.append(Observation(picture, features, valid, self._model.prior))
        if len(self._batch) < self._settings.batch:
            return None
        batch, self._batch = self._batch, []
        classifier, rng, parts = self.predictor.classifier, self._rng, []
        for seen in batch:
            votes = self._model.predictor.classifier.predict(seen.features)
            votes = smooth(votes, seen.picture.colors, 0.8, 15.0)
            labels = np.where(seen.valid & (votes.max(0) > 0.6), votes.argmax(0), UNKNOWN)
            cells = np.flatnonzero(labels != UNKNOWN)
            parts.append(Samples.at(seen.features, labels, cells, classifier.label_patch))
        pool = Samples.join([self._model.source, *parts])
        classifier = classifier.refit(lambda n: pool.draw(n, rng), 0.25, self._model.settings, rng)
        self._history.append(self.predictor)
        self.status = replace(self.status, frames_learned=self.status.frames_learned + len(batch))
        generation = self.predictor.generation + 1
        return self._use(replace(self.predictor, classifier=classifier, generation=generation))

    def reset(self) -> Predictor:
        """Forget all that was learned."""
        self._history.clear()
        self._batch.clear()
        return self._use(self._model.predictor)

    def roll_back(self) -> Predictor:
        """Undo the last update."""
        if not self._history:
            raise InputError("there is no earlier model to roll back to")
        return self._use(self._history.pop())

    def snapshot(self) -> Model:
        """The adapted predictor as a model of its own."""
        return replace(self._model, predictor=self.predictor.as_base())

    def state_bytes(self) -> bytes:
        """All that was learned."""
        return pack("state", *self.predictor.to_parts())

    def restore(self, data: bytes) -> None:
        """Resume from `state_bytes`."""
        with unpacked("state", data, MAX_MODEL_BYTES) as parts:
            predictor = Predictor.from_parts(*parts)
        if predictor.base_id != self.predictor.base_id:
            raise ModelError("the state belongs to another base model")
        self._use(predictor)

    def _use(self, predictor: Predictor) -> Predictor:
        self.predictor = predictor
        self.status = replace(self.status, generation=predictor.generation)
        return predictor
