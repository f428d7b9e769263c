"""A model file: the predictor, and all that adaptation needs beside it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.errors import ModelError
from roadseg_ros.frame.picture import COLUMNS, ROWS
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.archive import FORMAT_VERSION, pack, unpacked
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import TrainSettings
from roadseg_ros.support.arrays import Arrays, checked, nest, require, unnest
from roadseg_ros.support.files import write_atomically
from roadseg_ros.support.limits import MAX_MODEL_BYTES

BUNDLED = ("general", "offroad")
BUNDLED_FOLDER = Path(__file__).parent / "bundled"


@dataclass(frozen=True, eq=False)
class Model:
    """`prior` is float32 (classes, ROWS, COLUMNS); `source` holds retained training samples."""

    predictor: Predictor
    prior: np.ndarray
    source: Samples
    settings: TrainSettings
    teacher_head: Arrays = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    file_format: int = FORMAT_VERSION  # Of the file that it was read from.

    @property
    def classes(self) -> Classes:
        """The classes that it tells apart."""
        return self.predictor.classes

    @classmethod
    def load(cls, name: str | Path = "general") -> Model:
        """Read a bundled model by its name, a model file or a saved state. Raises ModelError."""
        path = BUNDLED_FOLDER / f"{name}.roadseg" if name in BUNDLED else Path(name).expanduser()
        try:
            with path.open("rb") as file:
                return cls.from_bytes(file.read(min(path.stat().st_size, MAX_MODEL_BYTES + 1)))
        except OSError as error:
            bundled = ", ".join(BUNDLED)
            raise ModelError(f"{path}: {error.strerror} (bundled models: {bundled})") from error
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error

    def save(self, path: str | Path) -> None:
        """Write the model; an interrupted write leaves the old file."""
        write_atomically(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of its file."""
        meta, arrays = self.predictor.to_parts()
        meta |= {"settings": asdict(self.settings), "notes": self.notes}
        arrays |= {"prior": self.prior} | nest("source", self.source.to_arrays())
        return pack("model", meta, arrays | nest("teacher", self.teacher_head))

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        """The inverse of `to_bytes`, validated."""
        with unpacked("model", data, MAX_MODEL_BYTES, also="state") as (meta, arrays):
            predictor = Predictor.from_parts(meta, arrays)
            if meta["kind"] == "state":
                return cls._of_state(predictor, meta, arrays)
            prior = checked(arrays, "prior", np.float32, len(predictor.classes), ROWS, COLUMNS)
            require((prior > 0).all(), "its prior is not positive")
            source = predictor.read_samples(unnest("source", arrays))
            settings, notes = TrainSettings(**meta["settings"]), dict(meta["notes"])
            head = unnest("teacher", arrays)
            return cls(predictor, prior, source, settings, head, notes, meta["format"])

    @classmethod
    def _of_state(cls, predictor: Predictor, meta: dict[str, Any], arrays: Arrays) -> Model:
        """A saved state as a base model of its own, which labels as its vehicle did.

        Its base model may be gone. What the particles remembered then stands in for the training
        samples, and there is no head for the teacher.
        """
        for name in BUNDLED:
            if predictor.descends_from((base := cls.load(name)).predictor):
                break
        else:
            used = sorted({i for memory in meta["memories"] for i in memory})
            sets = [predictor.read_samples(unnest(f"samples{i}", arrays)) for i in used]
            none = Samples.none(predictor.features.n_features, predictor.classifier.label_patch)
            count = len(predictor.classes)
            prior = np.full((count, ROWS, COLUMNS), 1 / count, np.float32)
            settings = TrainSettings(
                features=predictor.features_name, learner=predictor.learner_name
            )
            settings = settings.for_classes(count)
            base = cls(predictor, prior, Samples.join([none, *sets]), settings)
        model = base.with_predictor(predictor)
        notes = model.notes | {"saved_state": True, "particles": len(meta["memories"])}
        return replace(model, notes=notes, file_format=meta["format"])

    def with_predictor(self, adapted: Predictor) -> Model:
        """A base model of its own that labels as a descendant of this one does."""
        notes = {"adapted_from": adapted.base_id, "adapted_over_batches": adapted.generation}
        return replace(self, predictor=adapted.as_base(), notes=self.notes | notes)

    def describe(self) -> dict[str, Any]:
        """What `roadseg info` shows."""
        return {
            "id": self.predictor.base_id,
            "format": self.file_format,
            "classes": list(self.classes.names),
            "roles": self.classes.by_role(),
            **asdict(self.settings),
            "teacher": bool(self.teacher_head),
            "features_per_cell": self.predictor.features.n_features,
            "source_samples": len(self.source),
            **self.notes,
        }
