"""Drawing by weight."""

from __future__ import annotations

import numpy as np


def draw_systematically(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices, each drawn within one of `count` times its share of the weights."""
    edges = np.cumsum(weights, dtype=np.float64)
    points = (rng.random() + np.arange(count)) * (edges[-1] / count)
    return np.minimum(np.searchsorted(edges, points, side="right"), len(weights) - 1)


def spread_over(length: int, count: int) -> list[int]:
    """At most `count` distinct indices, evenly spaced from the first to the last."""
    return sorted({round(i) for i in np.linspace(0, length - 1, count).tolist()})
