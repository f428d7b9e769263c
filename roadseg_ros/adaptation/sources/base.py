"""What an update asks of a source of labels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.support.arrays import Arrays


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one source says of a batch.

    `odds` is float32 (frames, classes, ROWS, COLUMNS) and positive. Only the ratios within a cell
    count, so equal odds say nothing. The odds of all sources are multiplied.
    """

    odds: np.ndarray
    independent: bool = False  # The model had no say in it, so the guard may judge by it.
    steadiness: float = 1.0  # 1 while one road goes on, 0 where the ground keeps changing.
    memory: Arrays = field(default_factory=dict)  # Handed back with the next batch.


class LabelSource(ABC):
    """A source keeps nothing between batches but `Evidence.memory`, which is saved and undone."""

    name: ClassVar[str]

    @abstractmethod
    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        """`votes` are the model's class probabilities, in the shape of `Evidence.odds`."""

    def check_memory(self, memory: Arrays) -> None:  # noqa: B027
        """Raise ModelError for a stored memory that `evidence` could trip on."""
