"""A labelled frame."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Example:
    """A BGR image, its class ids (255 unlabelled) and, if known, where obstacles are (bool)."""

    image: np.ndarray
    labels: np.ndarray
    obstacles: np.ndarray | None = None
    name: str = ""

    @property
    def obstacle_mask(self) -> np.ndarray:
        """`obstacles`, or none at all if they are not known."""
        return np.zeros(self.labels.shape, bool) if self.obstacles is None else self.obstacles


class Chain(Sequence[Example]):
    """Several sets of examples as one, still read on access."""

    def __init__(self, sets: Sequence[Sequence[Example]]) -> None:
        self._places = [(examples, i) for examples in sets for i in range(len(examples))]

    def without(self, indices: Iterable[int]) -> Chain:
        """The others."""
        rest, dropped = Chain([]), set(indices)
        rest._places = [place for i, place in enumerate(self._places) if i not in dropped]
        return rest

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        examples, i = self._places[index]
        return examples[i]
