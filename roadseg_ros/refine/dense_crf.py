"""The fully connected CRF of Krähenbühl and Koltun (2011), through pydensecrf2."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.errors import MissingExtraError
from roadseg_ros.frame.picture import Picture, halve


def dense_crf(probabilities: np.ndarray, picture: Picture) -> np.ndarray:
    """Mean-field marginals, float32 (classes, h, w), on half the picture's size."""
    try:
        from pydensecrf.densecrf import DenseCRF2D
    except ImportError as error:
        raise MissingExtraError(
            "the dense CRF needs: pip install pydensecrf2 "
            "or, in a ROS workspace, roadseg setup pydensecrf2"
        ) from error

    image = halve(picture.bgr)
    height, width = image.shape[:2]
    fine = np.array([cv2.resize(plane, (width, height)) for plane in probabilities])
    crf = DenseCRF2D(width, height, len(fine))
    crf.setUnaryEnergy(-np.log(fine + np.float32(0.002)).reshape(len(fine), -1))
    crf.addPairwiseGaussian(sxy=1.5, compat=2)
    crf.addPairwiseBilateral(sxy=30, srgb=6, rgbim=image, compat=3)
    return np.array(crf.inference(5), np.float32, order="C").reshape(fine.shape)
