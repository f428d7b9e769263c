"""What a format of data set gives to `Dataset`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.io.datasets.legend import ClassChoice


class Annotation(NamedTuple):
    """Class ids (uint8, 255 unlabelled) and, if the set marks any, obstacle pixels (bool)."""

    labels: np.ndarray
    obstacles: np.ndarray | None


@dataclass(frozen=True)
class Item:
    """A picture, the file that labels it, and how to read that file."""

    name: str
    picture: Path
    label_file: Path
    read: Callable[[], Annotation]


class Format(Protocol):
    """A module that reads one layout of labelled pictures."""

    LAYOUT: str  # What it looks for, for the message about a folder that no format knows.

    def matches(self, folder: Path) -> bool:
        """Whether the folder has this layout."""

    def read(self, folder: Path, choice: ClassChoice) -> tuple[Classes, list[Item]]:
        """The classes that the ids stand for, and at least one item, in name order."""
