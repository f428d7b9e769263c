"""A map around the vehicle, in the odometry frame, that fuses the sweeps of many frames.

Each cell keeps a running mean of the chance that the ground there is blocked. A camera cannot tell
an obstacle from the ground behind it, so only the front of what is blocked is shown as lethal.
"""

from __future__ import annotations

import math

import numpy as np

from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.fan import Sweep
from roadseg_ros.geometry.grid import Occupancy
from roadseg_ros.geometry.settings import OCCUPIED, UNSEEN
from roadseg_ros.support.jit import kernel

# The mean moves halfway in 0.1 s, and never further in one frame. So one frame cannot take a free
# or new cell to _LETHAL, nor a lethal one to _RELEASED, and two or three sure frames can.
_HALF_LIFE = 0.1
_NEW, _HARMLESS, _RELEASED, _LETHAL = 0.25, 0.15, 0.35, 0.65
_LEAST_BLOCKED = 185  # Of 255. What stays labelled as blocked turns lethal, however doubtfully.
# Both are shown as unknown: a hidden cell that was lethal, and one that was free or doubtful.
_HELD, _KNOWN = -2, -3
_DEPTH = 0.25  # Metres of an obstacle's front that are lethal, and at least two cells.
_JUMP = 10  # Cells by which the map rolls at a time. Nav2 logs each move.
_NEVER = -1e9


@kernel
def _gather(
    costs: np.ndarray, confidence: np.ndarray, start: np.ndarray, steps: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's cell, the cells that were hit, and by cell the worst chance and class cost."""
    cells = np.empty(costs.shape, np.uint32)
    hit, count = np.empty(costs.size, np.uint32), 0
    chances, tolls = np.zeros(side * side, np.uint8), np.zeros(side * side, np.int8)
    for ray in range(len(costs)):
        dx, dy = steps[ray]
        x, y = start[0] + dx / 2, start[1] + dy / 2
        for i in range(costs.shape[1]):
            cost = costs[ray, i]
            if cost == UNSEEN:
                continue
            cell = np.uint32(int(y + i * dy) * side + int(x + i * dx))
            cells[ray, i], hit[count] = cell, cell
            if chances[cell] == 0:
                count += 1
            sure = confidence[ray, i]
            if cost == OCCUPIED:
                chances[cell] = max(chances[cell], sure, _LEAST_BLOCKED)
            else:
                chances[cell] = max(chances[cell], min(255 - sure, 127), 1)
                tolls[cell] = max(tolls[cell], cost)
    return cells, hit[:count], chances, tolls


@kernel
def _fuse(
    hit: np.ndarray, chances: np.ndarray, weight: float, now: float, memory: float,
    means: np.ndarray, seen_at: np.ndarray, shown: np.ndarray,
) -> None:  # fmt: skip
    """Update the cells that were hit, and show them as hidden until `_reveal` says otherwise."""
    for cell in hit:
        lethal = shown[cell] == OCCUPIED or shown[cell] == _HELD
        mean = means[cell] if lethal or now - seen_at[cell] <= memory else _NEW
        means[cell], seen_at[cell] = mean + weight * (chances[cell] / 255 - mean), now
        if lethal and means[cell] > _RELEASED:
            shown[cell] = _HELD
        elif shown[cell] != UNSEEN:
            shown[cell] = _KNOWN


@kernel
def _reveal(
    costs: np.ndarray, cells: np.ndarray, tolls: np.ndarray, depth: int,
    means: np.ndarray, shown: np.ndarray,
) -> None:  # fmt: skip
    """Show each ray's cells, up to `depth` samples into the first obstacle."""
    for ray in range(len(costs)):
        end, blocked = costs.shape[1], 0
        for i in range(end):
            if i >= end:
                break
            if costs[ray, i] == UNSEEN:
                continue
            cell = cells[ray, i]
            blocked = blocked + 1 if costs[ray, i] == OCCUPIED else 0
            if shown[cell] == _HELD or (shown[cell] < 0 and means[cell] >= _LETHAL):
                shown[cell] = OCCUPIED
            # Behind an obstacle that is not yet certain, unknown ground stays unknown.
            elif shown[cell] == _KNOWN or (shown[cell] == UNSEEN and blocked <= depth):
                doubt = max(means[cell] - _HARMLESS, 0) / (_LETHAL - _HARMLESS)
                shown[cell] = max(int(OCCUPIED * doubt), tolls[cell])
            if shown[cell] == OCCUPIED and blocked:
                end = min(end, i + depth)


@kernel
def _forget(shown: np.ndarray, seen_at: np.ndarray, oldest: float) -> np.ndarray:
    kept = np.empty_like(shown)
    for i in range(len(shown)):
        known = (seen_at[i] >= oldest) | (shown[i] == OCCUPIED)
        kept[i] = max(shown[i], UNSEEN) if known else UNSEEN
    return kept


class Costmap:
    """Ground out of view stays free for `memory` seconds, and lethal until it is in view again."""

    def __init__(self, reach: float, resolution: float, memory: float) -> None:
        self._resolution, self._memory = resolution, memory
        self._side = side = 2 * (math.ceil(reach / resolution) + _JUMP + 1)
        self._means, self._seen_at = (
            np.zeros((side, side), np.float32),
            np.full((side, side), _NEVER),
        )
        self._shown = np.full((side, side), UNSEEN, np.int8)
        self._corner = np.zeros(2, int)  # In cells from the odometry frame's origin.
        self._height, self._now = 0.0, _NEVER

    def add(self, sweep: Sweep, pose: np.ndarray, seconds: float) -> None:
        """Fuse a sweep that reaches no further than `reach`. `pose` is the vehicle's."""
        fan, elapsed = sweep.fan, seconds - self._now
        foot = rigid.apply(pose, np.append(fan.foot, 0))
        self._roll_to(foot[:2] / self._resolution)
        start = foot[:2] / self._resolution - self._corner
        steps = fan.directions @ pose[:2, :2].T * (fan.step / self._resolution)
        cells, hit, chances, tolls = _gather(
            sweep.costs, sweep.confidence, start, steps, self._side
        )
        means, seen_at, shown = self._means.ravel(), self._seen_at.ravel(), self._shown.ravel()
        weight = 1 - 0.5 ** min(elapsed / _HALF_LIFE, 1)
        # What the last frame saw is no memory, so even a `memory` of 0 fuses frames.
        memory = float(max(self._memory, min(elapsed, 1.0) + 1e-3))
        _fuse(hit, chances, weight, seconds, memory, means, seen_at, shown)
        depth = math.ceil(max(_DEPTH, 2 * self._resolution) / fan.step)
        _reveal(sweep.costs, cells, tolls, depth, means, shown)
        self._height, self._now = float(foot[2]), seconds

    def occupancy(self) -> Occupancy:
        """The costs from 0 to 100, or -1."""
        cells = _forget(self._shown.ravel(), self._seen_at.ravel(), self._now - self._memory)
        x, y = (self._corner * self._resolution).tolist()
        return Occupancy(cells.reshape(self._side, -1), (x, y, self._height), self._resolution)

    def _roll_to(self, middle: np.ndarray) -> None:
        wanted = middle - self._side / 2
        if np.abs(wanted - self._corner).max() < _JUMP:
            return
        corner = np.round(wanted).astype(int)
        shift, self._corner = corner - self._corner, corner
        self._means = _shifted(self._means, shift, 0)
        self._seen_at = _shifted(self._seen_at, shift, _NEVER)
        self._shown = _shifted(self._shown, shift, UNSEEN)


def _shifted(layer: np.ndarray, shift: np.ndarray, fill: float) -> np.ndarray:
    moved, side = np.full_like(layer, fill), len(layer)
    dx, dy = shift.clip(-side, side)
    source, target = (
        np.s_[max(y, 0) : side + min(y, 0), max(x, 0) : side + min(x, 0)]
        for x, y in ((dx, dy), (-dx, -dy))
    )
    moved[target] = layer[source]
    return moved
