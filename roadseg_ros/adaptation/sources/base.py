"""What an update asks of a source of labels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.support.arrays import Arrays


class Origin(Enum):
    """Where evidence comes from, which decides how far it is believed."""

    MODEL = auto()  # Worked out from the model's own votes, so it cannot judge the model.
    TEACHER = auto()  # Another model's opinion. The guard judges by it.
    SENSOR = auto()  # Measured: it overrules the model, on whether a cell is drivable.


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one source says of a batch.

    `odds` is float32 (frames, classes, ROWS, COLUMNS) and positive. Only the ratios within a cell
    count, so equal odds say nothing.
    """

    odds: np.ndarray
    memory: Arrays = field(default_factory=dict)  # Handed back with the next batch.


class LabelSource(ABC):
    """A source keeps nothing between batches but `Evidence.memory`, which is saved and undone."""

    name: ClassVar[str]
    origin: ClassVar[Origin] = Origin.MODEL

    @abstractmethod
    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        """`votes` are the frozen model's class probabilities, in the shape of `Evidence.odds`."""

    def check_memory(self, memory: Arrays) -> None:  # noqa: B027
        """Raise ModelError for a stored memory that `evidence` could trip on."""
