"""Feature patches: values, and pairs of values, from a 25x25 window around the cell."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.features.base import FeatureSet
from roadseg_ros.features.planes import difference, interleave
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import CELL, COLUMNS, ROWS, Picture
from roadseg_ros.support.arrays import Arrays, checked, require

VALUE, DIFFERENCE, SUM, DISTANCE = range(4)
REACH = 12
N_CHANNELS = 7
_SIDE = 2 * REACH + 1


def channels(bgr: np.ndarray) -> list[np.ndarray]:
    """CIELAB, and the local strength of the first and second derivatives of lightness."""
    lab = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab)
    lightness = cv2.extractChannel(lab, 0)
    strengths = [
        cv2.blur(cv2.convertScaleAbs(cv2.Sobel(lightness, cv2.CV_16S, *order)), (5, 5))
        for order in ((1, 0), (0, 1), (2, 0), (0, 2))
    ]
    return [*cv2.split(cv2.blur(lab, (3, 3))), *strengths]


class PatchFeatures(FeatureSet):
    """A random bank. Each feature has a kind, and two probes: channel, row and column."""

    n_features = 192

    def __init__(self, kinds: np.ndarray, probes: np.ndarray) -> None:
        self._kinds, self._probes = kinds, probes

    @classmethod
    def fit(
        cls, examples: Sequence[Example], classes: Classes, rng: np.random.Generator
    ) -> PatchFeatures:
        kinds = np.arange(cls.n_features) % 4
        probes = rng.integers((N_CHANNELS, _SIDE, _SIDE), size=(cls.n_features, 2, 3))
        probes[:, 0, 0] = np.arange(cls.n_features) % N_CHANNELS
        # Most pairs stay within a channel, where a difference means contrast.
        alike = rng.random(cls.n_features) < 0.75
        probes[alike, 1, 0] = probes[alike, 0, 0]
        return cls(kinds.astype(np.uint8), probes.astype(np.uint8))

    def compute(self, picture: Picture) -> np.ndarray:
        border = (REACH, REACH, REACH, REACH, cv2.BORDER_REPLICATE)
        padded = np.array([cv2.copyMakeBorder(c, *border) for c in channels(picture.bgr)])
        seen = padded[:, CELL // 2 :, CELL // 2 :]
        planes = np.empty((self.n_features, ROWS, COLUMNS), np.uint8)
        for plane, kind, pair in zip(planes, self._kinds, self._probes.tolist(), strict=True):
            first, second = (seen[c, y::CELL, x::CELL][:ROWS, :COLUMNS] for c, y, x in pair)
            plane[:] = _combine(kind, first, second)
        return interleave(planes)

    def to_arrays(self) -> Arrays:
        return {"kinds": self._kinds, "probes": self._probes}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> PatchFeatures:
        kinds = checked(arrays, "kinds", np.uint8, cls.n_features)
        probes = checked(arrays, "probes", np.uint8, cls.n_features, 2, 3)
        require((kinds <= DISTANCE).all(), "a patch feature is of no known kind")
        require((probes < (N_CHANNELS, _SIDE, _SIDE)).all(), "a probe lies outside its patch")
        return cls(kinds, probes)


def _combine(kind: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if kind == VALUE:
        return first
    if kind == DIFFERENCE:
        return difference(first, second)
    if kind == SUM:
        return cv2.addWeighted(first, 0.5, second, 0.5, 0)
    return cv2.absdiff(first, second)
