"""The default features: a frozen network's outputs, beside plain colour and texture.

The plain ones let a forest learn a ground that the network has never seen.
"""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.features.base import FeatureSet
from roadseg_ros.features.network import COVERED, N_CLASSES, N_OUTPUTS, OBSTACLE, FrozenNetwork
from roadseg_ros.features.network_input import (
    GREY,
    RED_GREEN,
    STEP_X,
    STEP_Y,
    TONE,
    YELLOW_BLUE,
    network_input,
)
from roadseg_ros.features.planes import byte
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.support.arrays import Arrays, checked
from roadseg_ros.support.jit import inline, kernel

# Every feature is a byte around 128. These are its steps to one logit, and to one unit of spread.
PER_LOGIT, _PER_SPREAD = 12, 36
_N_PLAIN = 4  # Tone, two colours and roughness, each for the cell and for its surroundings.

_SURELY_COVERED, _MAYBE_COVERED = 128 + 2 * PER_LOGIT, 128 - PER_LOGIT
_LEAST_COVERED_CELLS = 24  # Less is more often a blank patch of the scene than dirt.
_f = np.float32


@kernel
def _to_bytes(outputs: np.ndarray) -> np.ndarray:
    """A class's feature is its lead over the best other class, which one split can test."""
    out, rival = np.empty(outputs.shape, np.uint8), np.empty_like(outputs[0])
    for k in range(N_OUTPUTS):
        rival[:] = -1e9 if k < N_CLASSES else 0
        for other in range(N_CLASSES):
            if k < N_CLASSES and other != k:
                values = outputs[other]
                for i in range(len(rival)):
                    rival[i] = max(rival[i], values[i])
        scale, values, plane = _f(PER_LOGIT if k <= OBSTACLE else _PER_SPREAD), outputs[k], out[k]
        for i in range(len(rival)):
            plane[i] = byte(_f(128.5) + scale * (values[i] - rival[i]))
    return out


@inline
def _spread(value: np.float32) -> np.uint32:
    return np.uint32(byte(_f(128.5) + _f(_PER_SPREAD) * value))


@kernel
def _plain(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two words for each cell, of four bytes: its own features, and those to be blurred."""
    flat = planes.reshape(len(planes), -1)
    own, around = np.empty(ROWS * COLUMNS, np.uint32), np.empty(ROWS * COLUMNS, np.uint32)
    for i in range(len(own)):
        rest = _spread(flat[RED_GREEN, i]) << 8 | _spread(flat[YELLOW_BLUE, i]) << 16
        rest |= _spread(_f(0.5) * (flat[STEP_X, i] + flat[STEP_Y, i])) << 24
        # Tone flattens the highlights, in which the sky's edge lies, so the cell has its grey.
        own[i] = _spread(_f(2) * flat[GREY, i]) | rest
        around[i] = _spread(flat[TONE, i]) | rest
    return own.reshape(ROWS, COLUMNS), around.reshape(ROWS, COLUMNS)


@kernel
def _enlarge_and_join(coarse: np.ndarray, own: np.ndarray, around: np.ndarray) -> np.ndarray:
    """The coarse features at twice their size, bilinearly, and then each cell's eight plain ones.

    Whole rows are blended at once, and cells are put together from 64-bit words.
    """
    n, width = N_OUTPUTS, N_OUTPUTS * COLUMNS // 2
    rows, words = coarse.reshape(ROWS // 2, width), N_OUTPUTS // 8
    out = np.empty((ROWS, COLUMNS, N_OUTPUTS + 8), np.uint8)
    out_words = out.view(np.uint64)
    padded, sides = np.empty(width + 2 * n, np.uint16), np.empty((2, width), np.uint8)
    row, side_words = padded[n:], sides.view(np.uint64)
    for y in range(ROWS):
        near, far = rows[y // 2], rows[min(max(y // 2 + 2 * (y % 2) - 1, 0), ROWS // 2 - 1)]
        for i in range(width):
            row[i] = 3 * near[i] + far[i]
        for i in range(n):
            padded[i], row[width + i] = row[i], row[width - n + i]
        for side in range(2):
            neighbour, blend = padded[2 * n * side :], sides[side]
            for i in range(width):
                blend[i] = np.uint16(3 * row[i] + neighbour[i] + 8) >> 4
        for x in range(COLUMNS):
            for i in range(words):
                out_words[y, x, i] = side_words[x % 2, x // 2 * words + i]
            out_words[y, x, words] = np.uint64(around[y, x]) << np.uint64(32) | own[y, x]
    return out


@kernel
def _count_above(plane: np.ndarray, level: int) -> int:
    count = 0
    for value in plane.flat:
        count += value > level
    return count


class LearnedFeatures(FeatureSet):
    """The network's outputs come first, in its own order."""

    n_features = N_OUTPUTS + 2 * _N_PLAIN
    holds_network = True

    def __init__(self, network: FrozenNetwork) -> None:
        self._network = network

    def compute(self, picture: Picture) -> np.ndarray:
        planes = network_input(picture)
        coarse = cv2.transpose(_to_bytes(self._network(planes).reshape(N_OUTPUTS, -1)))
        own, around = _plain(planes)
        channels = around.view(np.uint8).reshape(ROWS, COLUMNS, _N_PLAIN)
        cv2.blur(channels, (5, 3), channels)
        return _enlarge_and_join(coarse, own, around)

    def find_covered(self, features: np.ndarray) -> np.ndarray:
        lead = features[..., COVERED]
        if _count_above(lead, _SURELY_COVERED) < _LEAST_COVERED_CELLS:
            return np.zeros(lead.shape, bool)
        sure = lead > _SURELY_COVERED
        # A cover fades out at its edge, so it takes in the doubtful cells that touch it.
        _, regions = cv2.connectedComponents((lead > _MAYBE_COVERED).view(np.uint8))
        covers = np.isin(
            regions, np.flatnonzero(np.bincount(regions[sure]) >= _LEAST_COVERED_CELLS)
        )
        return cv2.dilate(covers.view(np.uint8), None).view(bool)

    def find_obstacles(self, features: np.ndarray) -> np.ndarray:
        return features[..., OBSTACLE] > 128

    def to_arrays(self) -> Arrays:
        return {"network": np.frombuffer(self._network.graph, np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> LearnedFeatures:
        return cls(FrozenNetwork(checked(arrays, "network", np.uint8, None).tobytes()))
