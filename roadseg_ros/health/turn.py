"""Finds a camera that is mounted upside down or on its side."""

from __future__ import annotations

from collections import deque

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.frame.picture import ROWS, Picture, shrink
from roadseg_ros.model.predictor import Predictor

_KEPT, _LEAST = 7, 4  # Pictures that a verdict rests on.
# A real picture typically leads its turned forms by 0.1 to 0.4. About one in a hundred trails one
# of them by these margins, which are for learned features and for all others.
_LEARNED_LEAD, _OTHER_LEAD = 0.07, 0.15
_REST = 4  # Pictures that go unchecked after an upright one: a check labels three more.
_LOWNESS = np.linspace(-1, 1, ROWS, dtype=np.float32)


def _uprightness(votes: np.ndarray, classes: Classes) -> float:
    """High where the model is sure, with the ground at the bottom and the sky at the top."""
    rows = votes.mean(axis=2)
    ground, sky = rows[classes.drivable].sum(axis=0), rows[classes.sky].sum(axis=0)
    return float(votes.max(axis=0).mean() + ((ground - sky) * _LOWNESS).mean())


class TurnFinder:
    """Asks the frozen model whether the picture makes more sense turned."""

    def __init__(self, frozen: Predictor) -> None:
        self._frozen = frozen
        self._leads: deque[np.ndarray] = deque(maxlen=_KEPT)  # Of 1, 2 and 3 quarter turns.
        self._lead = _LEARNED_LEAD if frozen.features.holds_network else _OTHER_LEAD
        self._rest = 0
        self.suspicious = False  # Of the last picture alone.
        self.degrees = 0  # The clockwise turn that sets the pictures upright.

    def look(self, picture: Picture, votes: np.ndarray) -> None:
        if self._rest:
            self._rest -= 1
            return
        own = _uprightness(votes, self._frozen.classes)
        self._leads.append(np.array([self._turned(picture, turns) - own for turns in (1, 2, 3)]))
        typical = np.median(self._leads, axis=0)
        sure = len(self._leads) >= _LEAST and typical.max() > (0 if self.degrees else self._lead)
        self.degrees = 90 * (int(typical.argmax()) + 1) if sure else 0
        self.suspicious = bool(self._leads[-1].max() > self._lead)
        if max(typical.max(), self._leads[-1].max()) < 0:
            self._rest = _REST

    def _turned(self, picture: Picture, turns: int) -> float:
        turned = Picture(shrink(np.ascontiguousarray(np.rot90(picture.bgr, -turns))))
        votes = self._frozen.classifier.predict(self._frozen.features.compute(turned))
        return _uprightness(votes, self._frozen.classes)
