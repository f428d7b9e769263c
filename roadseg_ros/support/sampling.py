"""Drawing by weight."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def draw_systematically(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices, each drawn within one of `count` times its share of the weights."""
    edges = np.cumsum(weights, dtype=np.float64)
    points = (rng.random() + np.arange(count)) * (edges[-1] / count)
    return np.minimum(np.searchsorted(edges, points, side="right"), len(weights) - 1)


def spread_over(length: int, count: int) -> list[int]:
    """At most `count` distinct indices, evenly spaced from the first to the last."""
    return sorted({round(i) for i in np.linspace(0, length - 1, count).tolist()})


def thin_out(items: Iterable[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced over a stream of any length, in bounded memory."""
    kept: list[T] = []
    step = 1
    for number, item in enumerate(items):
        if number % step == 0:
            kept.append(item)
            if len(kept) > 2 * count:
                kept, step = kept[::2], 2 * step
    return [kept[i] for i in spread_over(len(kept), count)] if kept else []
