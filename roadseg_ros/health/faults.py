"""Faults of the camera that spoil the labels, each with its cure."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from roadseg_ros.frame.picture import Picture
from roadseg_ros.health.bonnet import BonnetFinder
from roadseg_ros.health.turn import TurnFinder
from roadseg_ros.model.predictor import Description, Predictor
from roadseg_ros.settings import ViewSettings

TURNED, COVERED, BONNET = "turned", "covered", "bonnet"
_COVER_PICTURES, _COVER_SHARE = 4, 0.05  # Wipers and glare pass; dirt stays in one place.


class FaultFinder:
    """Show it a few pictures a second. `view` is how they were made, which the cures add to."""

    def __init__(self, frozen: Predictor, view: ViewSettings | None = None) -> None:
        self._view = view or ViewSettings()
        self._on_a_vehicle = frozen.expects_scene and bool(frozen.classes.drivable)
        self._turn, self._bonnet = TurnFinder(frozen), BonnetFinder()
        self._covers: deque[np.ndarray] = deque(maxlen=_COVER_PICTURES)

    def look(
        self, picture: Picture, described: Description, votes: np.ndarray, valid: np.ndarray
    ) -> None:
        """`votes` are the frozen model's, and `valid` the cells that are not masked."""
        covered = valid & (False if described.covered is None else described.covered)
        self._covers.append(valid if described.problem == COVERED else covered)
        if self._on_a_vehicle and not described.problem:
            self._turn.look(picture, votes)
            self._bonnet.look(picture, valid & ~covered)

    @property
    def suspicious(self) -> bool:
        """Whether there is a fault, or the last picture hints at one."""
        return self._turn.suspicious or bool(self.faults)

    @property
    def faults(self) -> dict[str, str]:
        """A warning for each kind of fault that there is now."""
        view, faults = self._view, {}
        if degrees := self._turn.degrees:
            rotation = (view.rotation + degrees) % 360
            faults[TURNED] = f"the picture is not upright: set rotation to {rotation}"
        elif height := self._bonnet.height:
            crop = view.crop_bottom + height * (1 - view.crop_top - view.crop_bottom)
            faults[BONNET] = (
                "a part of the vehicle, such as its bonnet, is in view: "
                f"set crop_bottom to {math.ceil(crop * 100 + 1) / 100}, or give a mask"
            )
        # The network takes a sky that stands on its side for a cover.
        if len(self._covers) == _COVER_PICTURES and not degrees:
            share = np.all(self._covers, axis=0).mean()
            if share > _COVER_SHARE:
                faults[COVERED] = f"{share:.0%} of the lens is covered: clean it, or give a mask"
        return faults
