"""The default features: a frozen network's outputs, beside plain colour and texture.

The plain ones let a forest learn a ground that the network has never seen.
"""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.features.base import FeatureSet
from roadseg_ros.features.network import COVERED, N_CLASSES, N_OUTPUTS, OBSTACLE, FrozenNetwork
from roadseg_ros.features.network_input import (
    RED_GREEN,
    STEP_X,
    STEP_Y,
    TONE,
    YELLOW_BLUE,
    network_input,
)
from roadseg_ros.features.planes import byte, interleave
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.support.arrays import Arrays, checked
from roadseg_ros.support.jit import kernel

# Every feature is a byte around 128. These are its steps to one logit, and to one unit of spread.
PER_LOGIT, _PER_SPREAD = 12, 36
_N_PLAIN = 4  # Tone, two colours and roughness, each for the cell and for its surroundings.

_SURELY_COVERED, _MAYBE_COVERED = 128 + 2 * PER_LOGIT, 128 - PER_LOGIT
_LEAST_COVERED_CELLS = 24  # Less is more often a blank patch of the scene than dirt.
_LEAST_CONTRAST = 3  # Grey levels. Below it there is nothing to stretch.
_f = np.float32


@kernel
def _to_bytes(outputs: np.ndarray, out: np.ndarray) -> None:
    """A class's feature is its lead over the best other class, which one split can test."""
    for k in range(N_OUTPUTS):
        values = outputs[k].copy()
        if k < N_CLASSES:
            rival = np.full_like(values, -1e9)
            for other in range(N_CLASSES):
                if other != k:
                    for i in range(len(values)):
                        rival[i] = max(rival[i], outputs[other, i])
            values -= rival
        scale, plane = _f(PER_LOGIT if k <= OBSTACLE else _PER_SPREAD), out[k]
        for i in range(len(values)):
            plane[i] = byte(_f(128.5) + scale * values[i])


@kernel
def _plain(planes: np.ndarray, out: np.ndarray) -> None:
    for k, source in enumerate((TONE, RED_GREEN, YELLOW_BLUE)):
        for i in range(out.shape[1]):
            out[k, i] = byte(_f(128.5) + _f(_PER_SPREAD) * planes[source, i])
    for i in range(out.shape[1]):
        out[3, i] = byte(_f(128.5) + _f(_PER_SPREAD / 2) * (planes[STEP_X, i] + planes[STEP_Y, i]))


class LearnedFeatures(FeatureSet):
    """The network's outputs come first, in its own order."""

    n_features = N_OUTPUTS + 2 * _N_PLAIN
    holds_network = True

    def __init__(self, network: FrozenNetwork) -> None:
        self._network = network

    def compute(self, picture: Picture) -> np.ndarray:
        planes = network_input(picture)
        coarse = np.empty((N_OUTPUTS, ROWS // 2, COLUMNS // 2), np.uint8)
        _to_bytes(self._network(planes).reshape(N_OUTPUTS, -1), coarse.reshape(N_OUTPUTS, -1))
        out = np.empty((self.n_features, ROWS, COLUMNS), np.uint8)
        for small, plane in zip(coarse, out):
            cv2.resize(small, (COLUMNS, ROWS), plane)
        own, around = out[N_OUTPUTS:-_N_PLAIN], out[-_N_PLAIN:]
        _plain(planes.reshape(len(planes), -1), own.reshape(_N_PLAIN, -1))
        for cell, plane in zip(own, around):
            cv2.blur(cell, (5, 3), plane)
        return interleave(out)

    def find_covered(self, picture: Picture, features: np.ndarray) -> np.ndarray:
        if picture.brightest - picture.darkest < _LEAST_CONTRAST:
            return np.ones((ROWS, COLUMNS), bool)
        lead = np.ascontiguousarray(features[..., COVERED])
        sure = lead > _SURELY_COVERED
        if np.count_nonzero(sure) < _LEAST_COVERED_CELLS:
            return np.zeros_like(sure)
        # A cover fades out at its edge, so it takes in the doubtful cells that touch it.
        _, regions = cv2.connectedComponents((lead > _MAYBE_COVERED).view(np.uint8))
        return np.isin(regions, np.flatnonzero(np.bincount(regions[sure]) >= _LEAST_COVERED_CELLS))

    def to_arrays(self) -> Arrays:
        return {"network": np.frombuffer(self._network.graph, np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> LearnedFeatures:
        return cls(FrozenNetwork(checked(arrays, "network", np.uint8, None).tobytes()))
