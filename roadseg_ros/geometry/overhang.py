"""The ground under vehicles, which a camera sees as road although nothing fits there.

A bumper hangs above the road, so the last road pixel lies well behind it: by about 2 m for a car
7 m ahead. A place is blocked if a vehicle is seen at the height of a bumper above it.
"""

from __future__ import annotations

import numpy as np

from roadseg_ros.geometry.ground import GroundView
from roadseg_ros.geometry.settings import OCCUPIED, UNSEEN
from roadseg_ros.support.jit import kernel

_CLEARANCE = 0.35  # Metres from the road to the lower edge of a usual car's bumper.
# Of the camera's height. What does reach down to the ground appears nearer by this share at most.
_MOST = 0.25


class Overhang:
    """For the places at `x` and `y` in the vehicle's frame."""

    def __init__(self, view: GroundView, x: np.ndarray, y: np.ndarray) -> None:
        height = min(_CLEARANCE, _MOST * float(view.projection.mount[2, 3]))
        self._window, self._pixels = view.window, view.pixels(x, y, height).ravel()
        self._cells: dict[tuple[int, ...], np.ndarray] = {}

    def block(
        self,
        costs: np.ndarray,
        labels: np.ndarray,
        obstacles: np.ndarray | None,
        class_costs: np.ndarray,
    ) -> None:
        """Make the places under a `Segmentation`'s obstacles lethal in int8 `costs`, in place."""
        if obstacles is None or not obstacles.any():
            return
        if obstacles.shape not in self._cells:
            self._cells[obstacles.shape] = self._find_cells(*obstacles.shape)
        _block(
            costs.ravel(), self._cells[obstacles.shape], obstacles.ravel(), self._pixels,
            labels.ravel(), class_costs,
        )  # fmt: skip

    def _find_cells(self, n_rows: int, n_columns: int) -> np.ndarray:
        """Each pixel's flat index in a grid over the window."""
        y, x = np.divmod(self._pixels, self._window.frame_shape[1])
        rows, columns = (
            ((at - span.start) * count // (span.stop - span.start)).clip(0, count - 1)
            for at, span, count in zip((y, x), self._window.area, (n_rows, n_columns))
        )
        return (rows * n_columns + columns).astype(np.uint16)


@kernel
def _block(
    costs: np.ndarray, cells: np.ndarray, obstacles: np.ndarray, pixels: np.ndarray,
    labels: np.ndarray, class_costs: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(costs)):
        near_one = obstacles[cells[i]] and pixels[i] >= 0 and costs[i] != UNSEEN
        # The labels have the finer outline, and the last word on what is drivable.
        if near_one and class_costs[labels[pixels[i]]] == OCCUPIED:
            costs[i] = OCCUPIED
