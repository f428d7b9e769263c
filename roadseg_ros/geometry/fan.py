"""Rays over the ground from below the lens, and how far each of them is free."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from roadseg_ros.classes import UNKNOWN
from roadseg_ros.errors import InputError
from roadseg_ros.geometry.ground import GroundView
from roadseg_ros.geometry.overhang import Overhang
from roadseg_ros.geometry.settings import OCCUPIED, UNSEEN, GroundSettings
from roadseg_ros.support.jit import kernel

# Past so many camera heights, ground lies within 3 degrees of the horizon, and a bump moves it far.
_HEIGHTS = 20
_SPACING = (
    0.7  # Of a costmap cell. Samples this close leave no cell out, however the fan is turned.
)
_WIDEST = math.radians(0.3)  # Nav2 was seen to leave marks standing between sparser rays.
_SURVEY_BEARINGS, _SURVEY_RANGES = 180, 32


@dataclass(frozen=True, eq=False)
class Sweep:
    """The int8 cost and the uint8 confidence at each sample of a fan, as (rays, samples)."""

    fan: Fan
    costs: np.ndarray
    confidence: np.ndarray

    def free_space(self) -> tuple[np.ndarray, np.ndarray]:
        """The ranges of a laser scan, and the (n, 2) points at which the free ground ends.

        A range is infinite if the ray is free up to `range_max`. It is NaN if any part of the way
        is unknown, because a costmap would clear that part. The free ground also ends where dirt
        on the lens hides it: to a collision monitor, no point means no danger.
        """
        fan = self.fan
        ranges, ends = _walk(
            self.costs, fan.seen, fan.first, fan.last, fan.step, fan.blind_range, fan.range_max
        )
        rays, kinds = np.nonzero(ends >= 0)
        return ranges, fan.foot + fan.directions[rays] * ends[rays, kinds, None]


@kernel
def _walk(
    costs: np.ndarray, seen: np.ndarray, first: np.ndarray, last: np.ndarray, step: float,
    blind_range: float, range_max: float,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Each ray's range, and the metres to its first covered and first lethal sample, or -1."""
    ranges, ends = np.full(len(costs), np.nan, np.float32), np.full((len(costs), 2), -1.0)
    for ray in range(len(costs)):
        i, whole = first[ray], first[ray] * step <= blind_range
        while i <= last[ray] and costs[ray, i] != OCCUPIED:
            if costs[ray, i] == UNSEEN:
                whole = False
                if seen[ray, i] and ends[ray, 0] < 0:
                    ends[ray, 0] = i * step
            i += 1
        if i <= last[ray]:
            ends[ray, 1] = i * step
        if whole and i * step >= range_max:
            ranges[ray] = np.inf
        elif whole and i <= last[ray]:
            ranges[ray] = i * step
    return ranges, ends


@kernel
def _sample(
    labels: np.ndarray, confidence: np.ndarray, class_costs: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cost and the confidence at `pixels`, in one pass over them."""
    costs, sure = np.empty(pixels.shape, np.int8), np.empty(pixels.shape, np.uint8)
    for ray in range(len(pixels)):
        for i in range(pixels.shape[1]):
            seen, pixel = pixels[ray, i] >= 0, np.uint32(pixels[ray, i])
            costs[ray, i] = class_costs[labels[pixel]] if seen else UNSEEN
            sure[ray, i] = confidence[pixel] if seen else UNKNOWN
    return costs, sure


class Fan:
    """Sample `i` of a ray lies `(i + 0.5) * step` metres out. Bearings are in the vehicle's frame.

    Raises InputError if no ground is in view.
    """

    def __init__(self, view: GroundView, settings: GroundSettings) -> None:
        self.foot = view.foot
        self.reach = min(settings.max_range, _HEIGHTS * float(view.projection.mount[2, 3]))
        self.step = min(_SPACING * settings.costmap_resolution, self.reach / _SURVEY_RANGES)
        self.increment = min(self.step / self.reach, _WIDEST)
        self.bearings = np.arange(*self._survey(view), self.increment)
        self.directions = np.c_[np.cos(self.bearings), np.sin(self.bearings)]
        ranges = (np.arange(int(self.reach / self.step)) + 0.5) * self.step
        places = _places(view, self.bearings, ranges)
        self._pixels, self._overhang = view.pixels(*places), Overhang(view, *places)
        self.seen = seen = self._pixels >= 0
        if not seen.any():
            raise self._no_ground()
        used = seen.any(axis=1)
        self.first = np.where(used, seen.argmax(axis=1), len(ranges))
        self.last = len(ranges) - 1 - seen[:, ::-1].argmax(axis=1)
        self.range_min = float(self.first.min() * self.step)
        # Rays at the rim of the view, or behind a mask, begin much later. The scan leaves them out.
        starts = self.first[used] * self.step
        self.blind_range = float(starts[starts <= 2 * self.range_min + 0.5].max() + self.step / 2)
        # A camera that looks steeply down sees least far in the middle of its view.
        middle = np.array_split(self.last[used], 3)[min(used.sum() - 1, 1)]
        self.range_max = float((np.sort(middle)[len(middle) // 10] + 0.5) * self.step)

    def sweep(
        self,
        labels: np.ndarray,
        confidence: np.ndarray,
        costs: np.ndarray,
        obstacles: np.ndarray | None = None,
    ) -> Sweep:
        """`costs` are from `GroundSettings.costs`."""
        sweep = Sweep(self, *_sample(labels.ravel(), confidence.ravel(), costs, self._pixels))
        self._overhang.block(sweep.costs, labels, obstacles, costs)
        return sweep

    def _survey(self, view: GroundView) -> tuple[float, float]:
        """The bearings between which ground is in view."""
        turns, gap = np.linspace(-math.pi, math.pi, _SURVEY_BEARINGS + 1, retstep=True)
        ranges = np.linspace(0, self.reach, _SURVEY_RANGES + 1)[1:]
        turns = turns[(view.pixels(*_places(view, view.heading + turns, ranges)) >= 0).any(axis=1)]
        if not len(turns):
            raise self._no_ground()
        low, high = np.clip([turns[0] - gap, turns[-1] + gap], -math.pi, math.pi) + view.heading
        return low, high

    def _no_ground(self) -> InputError:
        return InputError(
            f"the camera sees no ground within {self.reach:.1f} m: check its mount and max_range"
        )


def _places(
    view: GroundView, bearings: np.ndarray, ranges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.outer(np.cos(bearings), ranges), np.outer(np.sin(bearings), ranges)
    return view.foot[0] + x, view.foot[1] + y
