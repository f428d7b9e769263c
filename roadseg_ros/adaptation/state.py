"""All that adaptation has learned, as one immutable value that can be stored and resumed."""

from __future__ import annotations

from dataclasses import dataclass

from roadseg_ros.adaptation.particles import Particle
from roadseg_ros.errors import ModelError
from roadseg_ros.features.appearance import LOOKS
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.archive import pack, unpacked
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.support.arrays import nest, require, unnest
from roadseg_ros.support.limits import MAX_MODEL_BYTES


@dataclass(frozen=True, eq=False)
class State:
    """The published predictor, and the particles that have learned something."""

    predictor: Predictor
    particles: tuple[Particle, ...] = ()
    path: tuple[Samples, ...] = ()  # What the scene prior remembers of the path.

    def to_bytes(self) -> bytes:
        """Samples that particles share are stored once."""
        meta, arrays = self.predictor.to_parts()
        sets = list(dict.fromkeys(s for particle in self.particles for s in particle.memory))
        meta["memories"] = [[sets.index(s) for s in particle.memory] for particle in self.particles]
        meta["path_batches"] = len(self.path)
        for i, samples in enumerate(self.path):
            arrays |= nest(f"path{i}", samples.to_arrays())
        for i, samples in enumerate(sets):
            arrays |= nest(f"samples{i}", samples.to_arrays())
        for i, particle in enumerate(self.particles):
            arrays |= nest(f"particle{i}", particle.classifier.to_arrays())
        return pack("state", meta, arrays, compress=False)

    @classmethod
    def from_bytes(cls, data: bytes, base: Predictor) -> State:
        """The inverse of `to_bytes`, for a descendant of `base` alone. Raises ModelError."""
        with unpacked("state", data, MAX_MODEL_BYTES) as (meta, arrays):
            predictor = Predictor.from_parts(meta, arrays)
            if not predictor.descends_from(base):
                raise ModelError(f"the state belongs to another base model, {predictor.base_id!r}")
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
            path = tuple(
                Samples.from_arrays(unnest(f"path{i}", arrays), len(LOOKS), 2, 1)
                for i in range(meta["path_batches"])
            )
            return cls(predictor, particles, path)
