"""The thesis's simplest features: a cell's colour."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.features.base import FeatureSet
from roadseg_ros.frame.picture import Picture, halve


class ColorFeatures(FeatureSet):
    """CIELAB of the cell's mean colour, in OpenCV's 8-bit scale."""

    n_features = 3

    def compute(self, picture: Picture) -> np.ndarray:
        return cv2.cvtColor(halve(halve(picture.bgr)), cv2.COLOR_BGR2Lab)
