"""Recursive edge-aware smoothing on the cell grid (after Gastal and Oliveira, 2011)."""

from __future__ import annotations

import numpy as np

from roadseg_ros.frame.picture import Picture
from roadseg_ros.support.jit import inline, kernel

_REACH = 0.6  # The share of a cell that flows into an equal neighbour.
_CONTRAST = 15.0  # The step in tone and colour that halves it.


@inline
def _sweep(plane: np.ndarray, links: np.ndarray) -> None:
    """Down and up again; a row at a time, which the compiler vectorises."""
    height, width = plane.shape
    for y in range(1, height):
        row, before, link = plane[y], plane[y - 1], links[y]
        for x in range(width):
            row[x] += link[x] * (before[x] - row[x])
    for y in range(height - 2, -1, -1):
        row, before, link = plane[y], plane[y + 1], links[y + 1]
        for x in range(width):
            row[x] += link[x] * (before[x] - row[x])


@inline
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    for y in range(source.shape[0]):
        for x in range(source.shape[1]):
            target[x, y] = source[y, x]


@kernel
def _links(guide: np.ndarray, offset: int, reach: float, contrast: float) -> np.ndarray:
    """How much of the cell `offset` places earlier flows into each: `reach`, less at an edge."""
    links = np.zeros(guide[0].size, np.float32)
    later, most, scale = links[offset:], np.float32(reach), np.float32(1 / contrast**2)
    for plane in guide.reshape(len(guide), -1):
        here = plane[offset:]
        for i in range(len(later)):
            later[i] += (here[i] - plane[i]) * (here[i] - plane[i])
    for i in range(len(later)):
        later[i] = most / (np.float32(1) + later[i] * scale)
    return links.reshape(guide.shape[1:])


@kernel
def smooth(planes: np.ndarray, guide: np.ndarray, reach: float, contrast: float) -> np.ndarray:
    """Smooth float32 (k, h, w) planes within regions where the (c, h, w) guide is even."""
    _, height, width = planes.shape
    down, across = _links(guide, width, reach, contrast), np.empty((width, height), np.float32)
    _transpose(_links(guide, 1, reach, contrast), across)
    result, turned = np.empty_like(planes), np.empty_like(across)
    for k in range(len(planes)):
        _transpose(planes[k], turned)
        _sweep(turned, across)
        _transpose(turned, result[k])
        _sweep(result[k], down)
    return result


def smooth_votes(votes: np.ndarray, picture: Picture) -> np.ndarray:
    """A classifier's votes on the cell grid, as they are smoothed before labels are chosen."""
    return smooth(votes, picture.colors, _REACH, _CONTRAST)
