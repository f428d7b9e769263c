"""The strip from the vehicle to the vanishing point, which is road more surely than all else."""

from __future__ import annotations

import numpy as np

from roadseg_ros.features.planes import X, Y
from roadseg_ros.frame.picture import COLUMNS, ROWS

_WIDTH = 0.33  # In the units of `Corridor.aside`.


class Corridor:
    """Found from the votes for road. All arrays broadcast to (frames, ROWS, COLUMNS)."""

    def __init__(self, road: np.ndarray) -> None:
        self.road = road
        self.horizon, column = _vanishing_points(road)
        # 0 at the horizon and 1 at the vehicle.
        self.nearness = np.maximum(Y - self.horizon, 0.5) / (ROWS - self.horizon)
        middle = column + ((COLUMNS - 1) / 2 - column) * self.nearness
        # The sideways distance from its middle, in perspective: 1 at the bottom corners.
        self.aside = np.abs(X - middle) / (self.nearness * COLUMNS / 2 + 2)
        self.weight = road**2 * np.exp(-((self.aside / _WIDTH) ** 2)) + 1e-9

    def steadiness(self, surfaces: np.ndarray) -> float:
        """1 if it has one colour throughout the batch, falling to 0 as the frames differ."""
        totals = np.einsum("fyxc,fyx->fc", surfaces[..., :3], self.weight)
        colors = totals / self.weight.sum(axis=(1, 2))[:, None]
        return float(np.clip(2 - colors.std(axis=0).mean() / 4, 0, 1))


def _vanishing_points(road: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row and column, each (frames, 1, 1), where the road ends."""
    mass = road.astype(np.float64) ** 2 + 1e-9
    by_row = mass.sum(axis=2).cumsum(axis=1)
    rows = (by_row < 0.02 * by_row[:, -1:]).sum(axis=1) - 2.5
    far = mass * np.exp(-np.maximum(Y - rows[:, None, None], 0) / 5)
    columns = (far * X).sum(axis=(1, 2)) / far.sum(axis=(1, 2))
    # The mounting holds the horizon steadier than one frame's labels do.
    return (rows + np.median(rows))[:, None, None] / 2, columns[:, None, None]
