"""What a format of data set gives to `Dataset`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.io.datasets.choice import ClassChoice
from roadseg_ros.io.datasets.folder import Folder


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
    embedded: bytes | None = None  # The picture's data, if only the label file has it.


@dataclass(frozen=True)
class Contents:
    """At least one item, in name order, and the classes that their ids stand for."""

    kind: str  # The format's name, for the user.
    classes: Classes
    items: list[Item]
    unlabelled: Sequence[Path]  # The pictures without labels.
    undrawn: str = ""  # What an area without a shape counts as, if the format has such areas.


class Format(Protocol):
    """A module that reads one layout of labelled pictures."""

    LAYOUT: str  # What it looks for, for the message about a folder that no format knows.

    def matches(self, folder: Folder) -> bool:
        """Whether the folder has this layout."""

    def read(self, folder: Folder, choice: ClassChoice) -> Contents:
        """List what the folder holds. Labels are drawn or decoded later, when they are needed."""
