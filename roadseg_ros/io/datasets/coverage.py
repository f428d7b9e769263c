"""How much of some data sets each class covers, which shows labels that were misread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadseg_ros.classes import UNKNOWN
from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.dataset import Dataset


@dataclass(frozen=True)
class Coverage:
    """Percentages of all pixels."""

    shares: dict[str, float]
    unlabelled: float

    @classmethod
    def of(cls, datasets: Sequence[Dataset]) -> Coverage:
        """Count the labels of sets whose classes are among those of the last."""
        counts = np.sum([dataset.count_pixels() for dataset in datasets], axis=0)
        if not counts[:UNKNOWN].any():
            raise InputError("no pixel is labelled: the value 255 and black mean unlabelled")
        shares = (100 * counts / counts.sum()).tolist()
        return cls(dict(zip(datasets[-1].classes.names, shares)), round(shares[UNKNOWN], 3))

    @property
    def absent(self) -> list[str]:
        """The classes that have no pixel."""
        return [name for name, share in self.shares.items() if not share]

    def describe(self) -> list[str]:
        """Lines for the user."""
        shares = [*self.shares.items(), ("unlabelled", self.unlabelled)]
        # A model file may name a class anything, and the name must not steer the terminal.
        lines = [
            "Pixels: " + ", ".join(f"{repr(name)[1:-1]} {share:.3g}%" for name, share in shares)
        ]
        if self.absent:
            lines.append(f"No pixel is labelled {repr(' or '.join(self.absent))[1:-1]}")
        return lines
