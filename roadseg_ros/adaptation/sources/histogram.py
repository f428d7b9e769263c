"""The paper's scene prior: how often each place had each class in training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource
from roadseg_ros.model.model import Model
from roadseg_ros.support.arrays import Arrays


class LabelHistogram(LabelSource):
    name = "histogram"

    def __init__(self, model: Model) -> None:
        self._prior = model.prior

    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        return Evidence(np.broadcast_to(self._prior, votes.shape))
