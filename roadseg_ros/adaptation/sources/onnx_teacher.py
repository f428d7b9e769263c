"""The user's own segmentation network as a teacher."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np

from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource, Origin
from roadseg_ros.adaptation.sources.onnx_network import SCALES, OnnxNetwork
from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import UNLABELLED, read_mapping
from roadseg_ros.settings import AdaptSettings
from roadseg_ros.support.arrays import Arrays
from roadseg_ros.support.sampling import spread_over

_DOUBT = np.float32(0.01)  # No network is surer than a hundred to one.
_USUAL_SCALE = "unit"
_TRIALS, _TRIALS_A_BATCH = 20, 4  # Keyframes on which every scale is tried.
# Of its road with the frozen model's. Where no scale reaches the least, the best is best by chance.
_LEAST_IOU, _CLEAR_LEAD = 0.5, 0.05

log = logging.getLogger(__name__)


class OnnxTeacher(LabelSource):
    name, origin = "teacher", Origin.TEACHER

    def __init__(self, classes: Classes, settings: AdaptSettings) -> None:
        path = Path(settings.teacher_model).expanduser()
        guessing = settings.teacher_scale == "auto"
        self.scale = _USUAL_SCALE if guessing else settings.teacher_scale
        self._network = OnnxNetwork(path, self.scale, settings.teacher_bgr)
        # These describe the file, so they are no part of a saved state, which may meet another.
        self._trials_left = _TRIALS if guessing and self._network.takes_floats else 0
        self._overlaps = {scale: np.zeros(2, int) for scale in SCALES}
        self._drivable = list(classes.drivable)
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
        if self._trials_left > 0:
            self._guess_scale([batch[i] for i in spread_over(len(batch), _TRIALS_A_BATCH)])
        return Evidence(np.array([self.votes(s.picture.bgr) for s in batch]))

    def _guess_scale(self, frames: Sequence[Observation]) -> None:
        """Given the wrong values, a network finds no road, or finds it all over the ground."""
        self._trials_left -= len(frames)
        for seen, scale in product(frames, SCALES):
            with suppress(InputError):  # Values that are far too large may overflow it.
                both = np.array([self.votes(seen.picture.bgr, scale), seen.frozen])
                roads = (both[:, self._drivable].sum(axis=1) > 0.5) & seen.valid
                self._overlaps[scale] += roads.all(axis=0).sum(), roads.any(axis=0).sum()
        ious = {
            scale: shared / max(either, 1) for scale, (shared, either) in self._overlaps.items()
        }
        best = max(ious, key=ious.__getitem__)
        if ious[best] > max(ious[self.scale] + _CLEAR_LEAD, _LEAST_IOU):
            self.scale = best
            log.warning("the teacher does best with teacher_scale %s, which it now gets", best)

    def votes(self, bgr: np.ndarray, scale: str | None = None) -> np.ndarray:
        """Probabilities of our classes: (classes, ROWS, COLUMNS)."""
        theirs = self._network(bgr, scale or self.scale)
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
