"""The paper's 194 Walsh-Hadamard features, after Wojek and Schiele (ECCV 2008)."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.features.base import FeatureSet
from roadseg_ros.features.planes import X, Y, interleave
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture, halve

# The first four Walsh functions, by sign changes. Their products are the first 16 in 2D.
_WALSH = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, -1, 1], [1, -1, 1, -1]], np.float32) / 4
_POSITION = np.array([4 * Y, 3 * X], np.uint8)


def _normalised_lab(bgr: np.ndarray) -> np.ndarray:
    """CIELAB with a grey world, and lightness of fixed mean and variance."""
    lab = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab).astype(np.float32)
    mean, spread = cv2.meanStdDev(lab)
    gain = np.array([25 / (spread[0, 0] + 1), 1, 1])
    return cv2.transform(lab, np.column_stack([np.diag(gain), -gain * mean[:, 0]]))


def _local_statistics(lab: np.ndarray) -> list[np.ndarray]:
    """For each channel and filter, the local mean and spread of the response on the cell grid."""
    responses = np.array(
        [
            cv2.sepFilter2D(channel, -1, across, down)
            for channel in cv2.split(lab)
            for down in _WALSH
            for across in _WALSH
        ]
    )
    # Contrast normalisation by Weber's law.
    length = np.sqrt(np.einsum("fyx,fyx->yx", responses, responses)) + 1e-3
    responses *= np.log1p(length / 3) / length
    planes = []
    for response in responses:
        mean, square = (
            cv2.blur(cv2.resize(p, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA), (3, 3))
            for p in (response, response * response)
        )
        planes.append(128 + 75 * np.sign(mean) * np.sqrt(np.abs(mean)))
        planes.append(200 * np.maximum(square - mean * mean, 0) ** 0.25)
    return planes


class WalshFeatures(FeatureSet):
    """16 filters x 3 channels x 2 scales (8 and 16 pixels) x mean and spread, and the position."""

    n_features = 194

    def compute(self, picture: Picture) -> np.ndarray:
        fine = halve(_normalised_lab(picture.bgr))
        planes = np.array(_local_statistics(fine) + _local_statistics(halve(fine)))
        return interleave(np.concatenate([planes.clip(0, 255).astype(np.uint8), _POSITION]))
