"""The part of a model that labels frames: what the adapter sends to the segmenter."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.errors import ModelError
from roadseg_ros.features.base import FeatureSet
from roadseg_ros.frame.picture import Picture
from roadseg_ros.frame.usability import find_problem
from roadseg_ros.learners.base import Classifier
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.archive import pack, unpacked
from roadseg_ros.support.arrays import Arrays, checked, nest, require, unnest
from roadseg_ros.support.limits import MAX_PREDICTOR_BYTES
from roadseg_ros.support.registry import FEATURE_SETS, LEARNERS, resolve

_ALL_COVERED = 0.9  # Of the cells. What shows through the rest is no scene.


@dataclass(frozen=True, eq=False)
class Description:
    """A picture's features, and what in it cannot be labelled."""

    features: np.ndarray
    covered: np.ndarray | None  # The cells behind dirt on the lens, if there are any.
    problem: str | None  # Why nothing can be said of the whole picture.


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
    calibration: np.ndarray | None = None  # uint8 (classes, 256), from a vote to a chance.

    def describe(self, picture: Picture) -> Description:
        """The picture as the classifier sees it."""
        features = self.features.compute(picture)
        covered = self.features.find_covered(features) if self.expects_scene else None
        # Only features that can tell a cover from fog may be trusted with a faint picture.
        problem = find_problem(picture, self.expects_scene, faint_is_fine=covered is not None)
        share = 0 if covered is None else np.count_nonzero(covered) / covered.size
        problem = problem or ("covered" if share > _ALL_COVERED else None)
        return Description(features, covered if share else None, problem)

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

    def check_relative(self, other: Predictor) -> None:
        """Raise ModelError unless `other` can take this one's place."""
        if not other.descends_from(self):
            raise self._stranger(other.base_id)

    def _stranger(self, base_id: str) -> ModelError:
        return ModelError(f"it descends from base model {base_id!r:.40}, not {self.base_id!r}")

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
        arrays = features | nest("classifier", self.classifier.to_arrays())
        return meta, arrays | (
            {} if self.calibration is None else {"calibration": self.calibration}
        )

    @classmethod
    def from_parts(
        cls, meta: dict[str, Any], arrays: Arrays, base: Predictor | None = None
    ) -> Predictor:
        """The inverse of `to_parts`, validated. With a `base`, only its network is ever run."""
        names, colors = zip(*meta["classes"], strict=True)
        # Format 1 had no roles but those that go with the names.
        roles = () if meta.get("format") == 1 else tuple(meta["roles"])
        classes = Classes(names, tuple(map(tuple, colors)), roles)
        features_name, learner_name = meta["features"], meta["learner"]
        require(features_name in FEATURE_SETS, f"its features, {features_name!r:.40}, are unknown")
        require(learner_name in LEARNERS, f"its learner, {learner_name!r:.40}, is unknown")
        feature_set = resolve(FEATURE_SETS, features_name)
        if base and feature_set.holds_network:
            if features_name != base.features_name:
                raise base._stranger(meta["base_id"])
            features = base.features
        else:
            features = feature_set.from_arrays(unnest("features", arrays))
        classifier = resolve(LEARNERS, learner_name).from_arrays(
            unnest("classifier", arrays), features.n_features, len(classes)
        )
        base_id, generation = meta["base_id"], meta["generation"]
        require(isinstance(base_id, str) and len(base_id) == 16, "it names no base model")
        require(isinstance(generation, int) and generation >= 0, "it has no generation")
        require(isinstance(meta["expects_scene"], bool), "expects_scene is no truth value")
        parts = (classes, features_name, features, learner_name, classifier)
        calibration = None
        if "calibration" in arrays:
            calibration = checked(arrays, "calibration", np.uint8, len(classes), 256)
        return cls(*parts, base_id, generation, meta["expects_scene"], calibration)

    def read_samples(self, arrays: Arrays) -> Samples:
        """Stored samples, checked to suit this predictor."""
        shape = (self.features.n_features, len(self.classes), self.classifier.label_patch)
        return Samples.from_arrays(arrays, *shape)

    def to_bytes(self) -> bytes:
        """The payload of the model topic. It leaves out a network, which the receiver has."""
        meta, arrays = self.to_parts()
        if self.features.holds_network:
            arrays = {name: a for name, a in arrays.items() if not name.startswith("features/")}
        return pack("predictor", meta, arrays)

    @classmethod
    def from_bytes(cls, data: bytes, base: Predictor) -> Predictor:
        """The inverse of `to_bytes`, for a receiver that runs `base`. Raises ModelError."""
        with unpacked("predictor", data, MAX_PREDICTOR_BYTES) as (meta, arrays):
            return cls.from_parts(meta, arrays, base)
