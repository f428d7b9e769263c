"""How much of a picture is unlike what the model was trained on."""

from __future__ import annotations

import numpy as np

from roadseg_ros.learners.samples import Samples

_FEATURES, _SAMPLES = 32, 5000  # At most, which bounds the time for any feature set.
_FAMILIAR = 95  # Percent of the training samples.


class Familiarity:
    """The Mahalanobis distance of each cell's features from the training samples."""

    def __init__(self, source: Samples) -> None:
        count = source.features.shape[1]
        self._columns = np.unique(np.linspace(0, count - 1, _FEATURES).astype(int))
        rows = source.draw(_SAMPLES, np.random.default_rng(0)).features[:, self._columns]
        self._mean = rows.mean(axis=0)
        # One step of a byte, so that a constant feature divides by no zero.
        covariance = np.cov(rows.T) + np.eye(len(self._columns))
        self._whiten = np.linalg.cholesky(np.linalg.inv(covariance))
        self._limit = np.percentile(self._distances(rows), _FAMILIAR)

    def unfamiliar_share(self, features: np.ndarray) -> float:
        """Of cells with these (n, d) features. It is about 0.05 for the training pictures."""
        return float((self._distances(features[:, self._columns]) > self._limit).mean())

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        # Not a matrix product, for which NumPy would start threads.
        return np.square(np.einsum("ij,jk->ik", rows - self._mean, self._whiten)).sum(axis=1)
