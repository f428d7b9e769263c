"""Recursive edge-aware smoothing on the cell grid (after Gastal and Oliveira, 2011)."""

from __future__ import annotations

import numpy as np

from roadseg_ros.support.jit import inline, kernel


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
def _links(guide: np.ndarray, reach: float, contrast: float) -> np.ndarray:
    """How much of the cell above flows into each cell: `reach`, less across an edge."""
    _, height, width = guide.shape
    links = np.zeros((height, width), np.float32)
    most, scale = np.float32(reach), np.float32(1 / contrast**2)
    for y in range(1, height):
        link = links[y]
        for plane in guide:
            row, above = plane[y], plane[y - 1]
            for x in range(width):
                link[x] += (row[x] - above[x]) * (row[x] - above[x])
        for x in range(width):
            link[x] = most / (np.float32(1) + link[x] * scale)
    return links


@kernel
def smooth(planes: np.ndarray, guide: np.ndarray, reach: float, contrast: float) -> np.ndarray:
    """Smooth float32 (k, h, w) planes within regions where the (c, h, w) guide is even."""
    _, height, width = planes.shape
    turned_guide = np.empty((len(guide), width, height), np.float32)
    for c in range(len(guide)):
        _transpose(guide[c], turned_guide[c])
    down, across = _links(guide, reach, contrast), _links(turned_guide, reach, contrast)
    result, turned = np.empty_like(planes), turned_guide[0]
    for k in range(len(planes)):
        _transpose(planes[k], turned)
        _sweep(turned, across)
        _transpose(turned, result[k])
        _sweep(result[k], down)
    return result
