"""From a mask to a few polygons that are quick to correct by hand."""

from __future__ import annotations

import math

import cv2
import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.io.datasets.shapes import Shape, box

_TOLERANCE = 0.005  # Of the picture's diagonal: how far an outline may stray from the mask.
_LEAST_AREA = 0.002  # Of the picture. Specks take longer to delete than they are worth.


def trace_outlines(labels: np.ndarray, classes: Classes) -> list[Shape]:
    """Polygons from the bottom up: scenery over the whole picture, then regions by size.

    So no two outlines need to meet, and a hole is a smaller polygon on top.
    """
    height, width = labels.shape
    bottom = classes.scenery_label or 0
    frame = box(np.array([(0, 0), (width - 1, height - 1)]))
    shapes, drawn = [Shape(classes.names[bottom], "polygon", frame)], np.full_like(labels, bottom)
    for _, label, contour in sorted(_regions(labels), key=lambda region: -region[0]):
        corners = cv2.approxPolyDP(contour, _TOLERANCE * math.hypot(height, width), True)[:, 0]
        inside = cv2.fillPoly(np.zeros_like(labels), [corners], (1,)).view(bool)
        own = inside & (labels == label)
        if len(corners) > 2 and own.any() and (drawn[own] != label).mean() > 0.5:
            drawn[inside] = label
            name = "__ignore__" if label == UNKNOWN else classes.names[label]
            shapes.append(Shape(name, "polygon", corners))
    return shapes


def _regions(labels: np.ndarray) -> list[tuple[float, int, np.ndarray]]:
    """The area, label and outer contour of each connected region that is large enough."""
    regions = []
    for label in np.flatnonzero(np.bincount(labels.ravel())).tolist():
        mask = (labels == label).view(np.uint8)
        contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for contour, (*_, parent) in zip(contours, tree[0]):
            if parent < 0 and (area := cv2.contourArea(contour)) >= _LEAST_AREA * labels.size:
                regions.append((area, label, contour))
    return regions
