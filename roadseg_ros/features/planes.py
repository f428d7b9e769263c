"""Small operations on uint8 planes of the cell grid."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from roadseg_ros.frame.picture import COLUMNS, ROWS
from roadseg_ros.support.jit import inline

Y, X = np.indices((ROWS, COLUMNS))


@cache
def _moved_rows(offset: int) -> np.ndarray:
    return (np.arange(ROWS) + offset).clip(0, ROWS - 1)


def below(plane: np.ndarray, cells: int) -> np.ndarray:
    """The value that many cells further down; negative looks up. The border repeats."""
    return plane.take(_moved_rows(cells), axis=0)


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`first - second`, around 128."""
    return cv2.addWeighted(first, 1, second, -1, 128)


def interleave(planes: np.ndarray) -> np.ndarray:
    """From (d, rows, columns) to the (rows, columns, d) that learners take."""
    return cv2.transpose(planes.reshape(len(planes), -1)).reshape(*planes.shape[1:], -1)


@inline
def byte(value: float | np.floating) -> np.uint8:
    """Clamp to uint8, in a form that the compiler vectorises."""
    return np.uint8(np.int32(min(max(np.float32(value), np.float32(0)), np.float32(255))))
