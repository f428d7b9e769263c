"""What the outputs on the ground share: their settings, and which pixel shows which place.

All of them assume that the ground is flat.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.view import Window
from roadseg_ros.geometry.projection import Projection
from roadseg_ros.settings import MountSettings, setting
from roadseg_ros.support.jit import kernel

FREE, OCCUPIED, UNSEEN = 0, 100, -1
MAX_CELLS, MAX_CELLS_IN_RANGE = 100_000, 400


@dataclass(frozen=True)
class GroundSettings(MountSettings):
    """Where the camera sits above flat ground, and the maps that are laid out around it."""

    grid_length: float = setting(15.0, "Metres covered ahead of the camera", 1.0, 200.0, live=True)
    grid_width: float = setting(10.0, "Metres covered across", 1.0, 200.0, live=True)
    grid_resolution: float = setting(0.1, "Side of a cell in metres", 0.01, 1.0, live=True)
    max_range: float = setting(
        12.0,
        "Metres that the scan, obstacles and costmap reach, up to 20 times the camera's height",
        *(1.0, 100.0),
        live=True,
    )
    costmap_resolution: float = setting(
        0.1, "Side of a costmap cell in metres", 0.01, 1.0, live=True
    )
    costmap_memory: float = setting(
        30.0, "Seconds for which ground out of view stays free", 0.0, 3600.0, live=True
    )
    class_costs: str = setting(
        "",
        "Costs from 0 to 100, as in 'street:60,grass:90'; drivable is 0, the rest 100 or lethal",
        live=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        step = self.grid_resolution
        cells = round(self.grid_width / step) * round(self.grid_length / step)
        if cells > MAX_CELLS:
            raise InputError(f"the grid would have {cells} cells; the limit is {MAX_CELLS}")
        if self.max_range > MAX_CELLS_IN_RANGE * self.costmap_resolution:
            raise InputError(
                f"max_range may be at most {MAX_CELLS_IN_RANGE} times costmap_resolution"
            )

    def costs(self, classes: Classes) -> np.ndarray:
        """The int8 cost of each of the 256 labels. Raises InputError for bad `class_costs`."""
        costs = np.full(UNKNOWN + 1, OCCUPIED, np.int8)
        costs[classes.drivable], costs[UNKNOWN] = FREE, UNSEEN
        for entry in filter(str.strip, re.split("[,;]", self.class_costs)):
            name, _, cost = (part.strip() for part in entry.rpartition(":"))
            if name not in classes.names or not (cost.isdecimal() and int(cost) <= OCCUPIED):
                raise InputError(
                    f"class_costs needs NAME:COST, with a cost from 0 to 100 and one of "
                    f"{', '.join(classes.names)}, not {entry.strip()!r}"
                )
            costs[classes.names.index(name)] = int(cost)
        return costs


@dataclass(frozen=True, eq=False)
class GroundView:
    """The ground, in the vehicle's frame, as whole frames show it through a `window`."""

    projection: Projection
    window: Window

    @property
    def foot(self) -> np.ndarray:
        """The x and y of the ground below the lens."""
        return self.projection.mount[:2, 3]

    @property
    def heading(self) -> float:
        """The radians by which the camera looks left of the vehicle's x axis."""
        ahead, down = self.projection.mount[:2, 2], self.projection.mount[:2, 1]
        x, y = ahead if math.hypot(*ahead) > 1e-3 else -down
        return math.atan2(y, x)

    def pixels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each place, the flat index of its pixel, or -1 if it is out of view or masked."""
        points = np.c_[x.ravel(), y.ravel(), np.zeros(x.size)]
        pixels, seen = self.projection.to_pixels(points)
        columns, rows = np.floor(pixels[seen] + 0.5).astype(np.int32).T
        shown = np.zeros(self.window.frame_shape, bool)
        shown[self.window.area] = True if self.window.hidden is None else self.window.hidden == 0
        flat = np.full(x.size, -1, np.int32)
        flat[seen] = np.where(shown[rows, columns], rows * shown.shape[1] + columns, -1)
        return flat.reshape(x.shape)


def look_up(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A uint8 image at `GroundView.pixels`, with UNKNOWN where there is none."""
    return _look_up(image.ravel(), pixels.ravel()).reshape(pixels.shape)


@kernel
def _look_up(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    values = np.empty(len(pixels), np.uint8)
    for i, pixel in enumerate(pixels):
        values[i] = image[np.uint32(pixel)] if pixel >= 0 else UNKNOWN
    return values
