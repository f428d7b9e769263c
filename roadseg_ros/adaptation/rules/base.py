"""What the adapter asks of an update rule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.particles import Particle
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource, Origin
from roadseg_ros.adaptation.state import State
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import LearnerSettings


@dataclass(frozen=True)
class Outcome:
    """`drift` is the guard's objection; with one, the state's predictor is the frozen model."""

    state: State
    effective_particles: float
    drift: str | None = None


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    """A rule holds constants and no particles, so any earlier state can be resumed."""

    model: Model
    sources: Sequence[LabelSource]
    particles: int
    batch_samples: int = 3000  # What a particle remembers of one batch.
    tree_samples: int = 20_000
    sharpness: float = 30.0  # A batch weighs as much as this many independent cells.

    @abstractmethod
    def update(
        self, state: State, batch: Sequence[Observation], rng: np.random.Generator
    ) -> Outcome:
        """The state after a batch."""

    @property
    def frozen(self) -> Particle:
        """The base model as a particle."""
        return Particle(self.model.predictor.classifier)

    @property
    def learner_size(self) -> LearnerSettings:
        """The size of the base model, with fewer samples a tree."""
        settings = self.model.settings
        return replace(settings, samples=min(settings.samples, self.tree_samples))

    def frozen_after(self, state: State) -> Predictor:
        """The base model, numbered as the generation after this state."""
        return replace(self.model.predictor, generation=state.predictor.generation + 1)

    def ask_sources(
        self, state: State, batch: Sequence[Observation], origins: Collection[Origin],
        rng: np.random.Generator,
    ) -> dict[str, Evidence]:  # fmt: skip
        """The evidence of each source of these origins, by its name."""
        votes, memory = np.array([seen.frozen for seen in batch]), state.source_memory
        return {
            source.name: source.evidence(batch, votes, memory.get(source.name, {}), rng)
            for source in self.sources
            if source.origin in origins
        }
