"""The settings of the outputs on the ground. Launch files read them, so they need no numba."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.settings import MountSettings, setting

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
