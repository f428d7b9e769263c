"""All that adaptation has learned, as one immutable value that can be stored and resumed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from roadseg_ros.adaptation.particles import Particle
from roadseg_ros.model.archive import pack, unpacked
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.support.arrays import Arrays, nest, require, unnest
from roadseg_ros.support.limits import MAX_MODEL_BYTES


@dataclass(frozen=True, eq=False)
class State:
    """The predictor that labels frames, and the particles that have learned something."""

    predictor: Predictor
    particles: tuple[Particle, ...] = ()
    source_memory: dict[str, Arrays] = field(default_factory=dict)  # By the source's name.

    def to_bytes(self) -> bytes:
        """Samples that particles share are stored once."""
        meta, arrays = self.predictor.to_parts()
        sets = list(dict.fromkeys(s for particle in self.particles for s in particle.memory))
        meta["memories"] = [[sets.index(s) for s in particle.memory] for particle in self.particles]
        meta["sources"] = list(self.source_memory)
        for name, memory in self.source_memory.items():
            arrays |= nest(f"memory/{name}", memory)
        for i, samples in enumerate(sets):
            arrays |= nest(f"samples{i}", samples.to_arrays())
        for i, particle in enumerate(self.particles):
            arrays |= nest(f"particle{i}", particle.classifier.to_arrays())
        return pack("state", meta, arrays, compress=False)

    @classmethod
    def from_bytes(cls, data: bytes, base: Predictor) -> State:
        """The inverse of `to_bytes`, for a descendant of `base` alone. Raises ModelError."""
        with unpacked("state", data, MAX_MODEL_BYTES) as (meta, arrays):
            predictor = Predictor.from_parts(meta, arrays, base)
            base.check_relative(predictor)
            used = {i for memory in meta["memories"] for i in memory}
            sets = {i: base.read_samples(unnest(f"samples{i}", arrays)) for i in used}
            require(all(map(len, sets.values())), "a set of samples is empty")
            shape = (base.features.n_features, len(base.classes))
            particles = tuple(
                Particle(
                    base.classifier.from_arrays(unnest(f"particle{i}", arrays), *shape),
                    tuple(sets[j] for j in memory),
                )
                for i, memory in enumerate(meta["memories"])
            )
            return cls(predictor, particles, _read_source_memory(meta, arrays))


def _read_source_memory(meta: dict[str, Any], arrays: Arrays) -> dict[str, Arrays]:
    if meta["format"] > 1:
        return {name: unnest(f"memory/{name}", arrays) for name in meta["sources"]}
    # In format 1 only the scene prior remembered anything, and it kept each batch apart.
    batches = [unnest(f"path{i}", arrays) for i in range(meta["path_batches"])]
    names = ("features", "labels") if batches else ()
    return {"scene_prior": {name: np.concatenate([b[name] for b in batches]) for name in names}}
