"""The part of a model that labels frames: what the adapter sends to the segmenter."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import Any

from roadseg_ros.classes import Classes
from roadseg_ros.features.base import FeatureSet
from roadseg_ros.learners.base import Classifier
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.archive import pack, unpacked
from roadseg_ros.support.arrays import Arrays, nest, require, unnest
from roadseg_ros.support.limits import MAX_PREDICTOR_BYTES
from roadseg_ros.support.registry import FEATURE_SETS, LEARNERS, resolve


@dataclass(frozen=True, eq=False)
class Predictor:
    """`base_id` names the model that it descends from, `generation` counts the updates since."""

    classes: Classes
    features_name: str
    features: FeatureSet
    learner_name: str
    classifier: Classifier
    base_id: str = ""
    generation: int = 0
    expects_scene: bool = True  # False if it was also trained on close-ups and flat surfaces.

    def as_base(self) -> Predictor:
        """The same predictor as generation 0, named by its content."""
        meta, arrays = self.to_parts()
        digest = hashlib.sha256(repr((meta["classes"], meta["roles"])).encode())
        for name in sorted(arrays):
            digest.update(arrays[name].tobytes())
        return replace(self, base_id=digest.hexdigest()[:16], generation=0)

    def descends_from(self, other: Predictor) -> bool:
        """Whether both come from one base model, so that either can take the other's place."""
        mine, theirs = (
            (p.base_id, p.classes, p.features_name, p.features.n_features, p.learner_name)
            for p in (self, other)
        )
        return mine == theirs

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        """Its description and its arrays."""
        meta = {
            "classes": list(zip(self.classes.names, self.classes.colors, strict=True)),
            "roles": [role.value for role in self.classes.roles],
            "features": self.features_name,
            "learner": self.learner_name,
            "base_id": self.base_id,
            "generation": self.generation,
            "expects_scene": self.expects_scene,
        }
        features = nest("features", self.features.to_arrays())
        return meta, features | nest("classifier", self.classifier.to_arrays())

    @classmethod
    def from_parts(cls, meta: dict[str, Any], arrays: Arrays) -> Predictor:
        """The inverse of `to_parts`, validated."""
        names, colors = zip(*meta["classes"], strict=True)
        # Format 1 had no roles but those that go with the names.
        roles = () if meta["format"] == 1 else tuple(meta["roles"])
        classes = Classes(names, tuple(map(tuple, colors)), roles)
        features_name, learner_name = meta["features"], meta["learner"]
        require(features_name in FEATURE_SETS, f"its features, {features_name!r:.40}, are unknown")
        require(learner_name in LEARNERS, f"its learner, {learner_name!r:.40}, is unknown")
        features = resolve(FEATURE_SETS, features_name).from_arrays(unnest("features", arrays))
        classifier = resolve(LEARNERS, learner_name).from_arrays(
            unnest("classifier", arrays), features.n_features, len(classes)
        )
        base_id, generation = meta["base_id"], meta["generation"]
        require(isinstance(base_id, str) and len(base_id) == 16, "it names no base model")
        require(isinstance(generation, int) and generation >= 0, "it has no generation")
        require(isinstance(meta["expects_scene"], bool), "expects_scene is no truth value")
        parts = (classes, features_name, features, learner_name, classifier)
        return cls(*parts, base_id, generation, meta["expects_scene"])

    def read_samples(self, arrays: Arrays) -> Samples:
        """Stored samples, checked to suit this predictor."""
        shape = (self.features.n_features, len(self.classes), self.classifier.label_patch)
        return Samples.from_arrays(arrays, *shape)

    def to_bytes(self) -> bytes:
        """The payload of the model topic."""
        return pack("predictor", *self.to_parts())

    @classmethod
    def from_bytes(cls, data: bytes) -> Predictor:
        """The inverse of `to_bytes`. Raises ModelError."""
        with unpacked("predictor", data, MAX_PREDICTOR_BYTES) as parts:
            return cls.from_parts(*parts)
