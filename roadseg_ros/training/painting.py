"""The brushes that every kind of augmentation uses."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np


def noise(shape: tuple[int, ...], grain: tuple[Any, ...], rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit spread, from a grid of `grain` random values."""
    coarse = rng.standard_normal(grain, np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def tint(image: np.ndarray, mask: np.ndarray, gain: np.ndarray) -> None:
    """Multiply the masked pixels by a gain for each channel. Works in place."""
    cv2.copyTo(cv2.transform(image, np.diag(gain)), mask.view(np.uint8), image)


def shade(image: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Multiply each pixel by its gain."""
    return cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)
