"""A folder of labelled pictures, in any of the formats that we read."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import overload

import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError
from roadseg_ros.frame.example import Example
from roadseg_ros.io.datasets import image_folders
from roadseg_ros.io.datasets.base import Format, Item
from roadseg_ros.io.datasets.legend import ClassChoice, read_classes
from roadseg_ros.io.datasets.pixels import check_same_size
from roadseg_ros.io.frames.pictures import read_picture

FORMATS: tuple[Format, ...] = (image_folders,)  # The first that matches a folder reads it.


class Dataset(Sequence[Example]):
    """Examples in file-name order, each read when it is asked for.

    `classes` (or a file of them) defaults to the folder's classes.csv, and to the road scene if
    there is none or if a `mapping` file is given. `drivable` names the only drivable classes.
    """

    def __init__(
        self,
        folder: Path | str,
        classes: Classes | Path | str | None = None,
        mapping: Path | str | None = None,
        drivable: Collection[str] = (),
    ) -> None:
        folder = Path(folder)
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        layout = next((each for each in FORMATS if each.matches(folder)), None)
        if layout is None:
            raise InputError(
                f"{folder}: a data set needs {', or '.join(f.LAYOUT for f in FORMATS)}"
            )
        if isinstance(classes, (Path, str)):
            classes = read_classes(Path(classes))
        choice = ClassChoice(classes, Path(mapping) if mapping else None, drivable)
        self.classes, self._items = layout.read(folder, choice)

    def count_pixels(self) -> np.ndarray:
        """How many pixels have each label, from 0 to 255. It reads the labels, but no picture."""
        counts = np.zeros(UNKNOWN + 1, np.int64)
        for item in self._items:
            counts += np.bincount(item.read().labels.ravel(), minlength=len(counts))
        return counts

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Example]:
        return map(self._read, self._items)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> list[Example]: ...
    def __getitem__(self, index: int | slice) -> Example | list[Example]:
        if isinstance(index, slice):
            return [self._read(item) for item in self._items[index]]
        return self._read(self._items[index])

    def _read(self, item: Item) -> Example:
        image = read_picture(item.picture)
        if image.ndim == 2:
            image = np.dstack([image] * 3)
        labels, obstacles = item.read()
        check_same_size(item.label_file, labels, item.picture, image)
        if self.classes.ids(Role.OBSTACLE):
            by_role = self.classes.where(Role.OBSTACLE, labels)
            obstacles = by_role if obstacles is None else obstacles | by_role
        return Example(image, labels, obstacles, item.name)
