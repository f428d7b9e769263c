"""How far each cell is from some seeds, if it is mostly changes of colour that count."""

from __future__ import annotations

import numpy as np

from roadseg_ros.support.jit import kernel

UNREACHED = 200.0
_NOISE, _STEP = 2.0, 0.3  # The change that is free, and the cost of a step on even ground.


@kernel
def _sweep(distances: np.ndarray, steps: np.ndarray) -> None:
    """Down and up again. `steps[y]` leads from row y to the next."""
    height, width = distances.shape
    for y in range(1, height):
        for x in range(width):
            distances[y, x] = min(distances[y, x], distances[y - 1, x] + steps[y - 1, x])
    for y in range(height - 2, -1, -1):
        for x in range(width):
            distances[y, x] = min(distances[y, x], distances[y + 1, x] + steps[y, x])


def geodesic_distances(colors: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Over float32 (channels, h, w) colours, by ways of a few turns; at most UNREACHED."""
    down, across = (
        (np.linalg.norm(np.diff(colors, axis=axis), axis=0) - _NOISE).clip(0) + _STEP
        for axis in (1, 2)
    )
    distances = np.where(seeds, 0, UNREACHED).astype(np.float32)
    for _ in range(3):
        _sweep(distances, down)
        _sweep(distances.T, across.T)
    return distances
