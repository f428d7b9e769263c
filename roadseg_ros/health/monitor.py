"""The health of the labels, as the segmenter node and `roadseg segment` report it."""

from __future__ import annotations

from collections import deque

import numpy as np

from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import Picture, at_cells
from roadseg_ros.health.familiarity import Familiarity
from roadseg_ros.health.faults import FaultFinder
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.settings import ViewSettings

RATE = 2.0  # Pictures a second that a monitor should see.
_RECENT = 6
_SPARSE = 13  # One cell in so many is enough for a share.


class HealthMonitor:
    """One thread calls `look`; any may read `faults` and `shares`.

    `faults` are those of `FaultFinder`. `shares` are means over the last pictures, of the cells
    that are drivable, that are unfamiliar, and that adaptation has relabelled.
    """

    def __init__(self, model: Model, view: ViewSettings | None = None) -> None:
        self._frozen = model.predictor
        self._finder = FaultFinder(model.predictor, view)
        # A saved state whose base model is gone may hold no samples.
        self._familiarity = Familiarity(model.source) if len(model.source) else None
        self._recent: deque[dict[str, float]] = deque(maxlen=_RECENT)
        self.faults: dict[str, str] = {}
        self.shares: dict[str, float] = {}

    def look(self, keyframe: Keyframe, predictor: Predictor) -> None:
        """`predictor` is the one in use: the model's own, or a descendant."""
        picture, valid = Picture(keyframe.bgr), at_cells(keyframe.valid)
        described = self._frozen.describe(picture)
        votes = self._frozen.classifier.predict(described.features)
        self._finder.look(picture, described, votes, valid)
        self.faults = self._finder.faults
        if described.covered is not None:
            valid = valid & ~described.covered
        if described.problem or not valid.any():
            return
        frozen = labels = votes.argmax(axis=0)[valid]
        if predictor is not self._frozen:
            same = predictor.features is self._frozen.features
            features = described.features if same else predictor.features.compute(picture)
            labels = predictor.classifier.predict(features).argmax(axis=0)[valid]
        shares = {
            "drivable_share": np.isin(labels, predictor.classes.drivable).mean(),
            "relabelled_share": (labels != frozen).mean(),
        }
        if self._familiarity:
            cells = described.features[valid][::_SPARSE]
            shares["unfamiliar_share"] = self._familiarity.unfamiliar_share(cells)
        self._recent.append(shares)
        self.shares = {key: float(np.mean([each[key] for each in self._recent])) for key in shares}
