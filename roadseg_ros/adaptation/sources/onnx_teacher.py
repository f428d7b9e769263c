"""The user's own segmentation network as a teacher."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource, Origin
from roadseg_ros.adaptation.sources.onnx_network import OnnxNetwork
from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import UNLABELLED, read_mapping
from roadseg_ros.settings import AdaptSettings
from roadseg_ros.support.arrays import Arrays

_DOUBT = np.float32(0.01)  # No network is surer than a hundred to one.


class OnnxTeacher(LabelSource):
    name, origin = "teacher", Origin.TEACHER

    def __init__(self, classes: Classes, settings: AdaptSettings) -> None:
        path = Path(settings.teacher_model).expanduser()
        self._network = OnnxNetwork(path, settings.teacher_scale, settings.teacher_bgr)
        self._table = Path(settings.teacher_mapping or path.with_suffix(".csv")).expanduser()
        if not self._table.is_file():
            raise InputError(
                f"the teacher needs a mapping of its classes, and {self._table} is missing: "
                "write it with the columns id and class, or set teacher_mapping"
            )
        meanings = read_mapping(self._table, classes).values
        self._labels = {number: meaning.label for number, meaning in meanings.items()}
        self._supports = _supports(classes, set(self._labels.values()) - {UNKNOWN})
        if len(self._supports) == 1:
            raise InputError(f"{self._table} sends none of the teacher's classes to one of ours")
        if count := self._network.n_classes:
            self._check_listed(range(count))
            listed = (n for n, meaning in meanings.items() if (n, meaning) != (UNKNOWN, UNLABELLED))
            if (highest := max(listed)) >= count:
                raise InputError(
                    f"{self._table} has the id {highest}, but the teacher's are 0 to {count - 1}"
                )

    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        return Evidence(np.array([self.votes(s.picture.bgr) for s in batch]))

    def votes(self, bgr: np.ndarray) -> np.ndarray:
        """Probabilities of our classes: (classes, ROWS, COLUMNS)."""
        theirs = self._network(bgr)
        present = np.flatnonzero(theirs.any(axis=(1, 2))).tolist()
        self._check_listed(present)
        odds = np.full((len(self._supports[UNKNOWN]), *theirs.shape[1:]), _DOUBT)
        for number in present:
            odds[self._supports[self._labels[number]]] += theirs[number]
        return normalised(odds)

    def _check_listed(self, numbers: Sequence[int]) -> None:
        if unlisted := [number for number in numbers if number not in self._labels]:
            raise InputError(f"{self._table} has no line for the teacher's class {unlisted[0]}")


def _supports(classes: Classes, named: set[int]) -> dict[int, list[int]]:
    """For each class that the mapping names, all classes that a vote for it is a vote for.

    A network that knows only road and not-road must not teach that the sky is background.
    """
    everything, drivable = list(range(len(classes))), classes.drivable
    unnamed = [k for k in everything if k not in named]
    supports = {
        label: [label, *(k for k in unnamed if (k in drivable) == (label in drivable))]
        for label in named
    }
    return supports | {UNKNOWN: everything}
