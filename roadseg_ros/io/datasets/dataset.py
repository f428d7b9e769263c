"""A folder of labelled pictures, in any of the formats that we read."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import overload

import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.legend import read_classes
from roadseg_ros.io.datasets.base import Format, Item
from roadseg_ros.io.datasets.choice import BACKGROUND_NAME, UNLABELLED_NAME, ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.formats import (
    coco,
    cvat,
    image_folders,
    labelme,
    published,
    roboflow_masks,
    voc_masks,
    yolo,
)
from roadseg_ros.io.datasets.pixels import check_same_size
from roadseg_ros.io.frames.pictures import decode_picture, naming, read_picture

_OUTLINES: tuple[Format, ...] = (labelme, cvat, coco, yolo)
# The first that matches a folder reads it.
FORMATS: tuple[Format, ...] = (published, image_folders, voc_masks, roboflow_masks, *_OUTLINES)


class Dataset(Sequence[Example]):
    """The labelled pictures of a folder or a zip file in name order, each read when asked for.

    `classes` (or a file of them) defaults to those that the set names, and to the road scene if it
    names none or if a `mapping` file is given. If they `may_grow`, an export's other classes are
    added to them. `drivable` names the only drivable classes. `undrawn` is "background" or
    "unlabelled", and overrules the format's custom for areas that no shape covers.
    """

    def __init__(
        self,
        folder: Path | str,
        classes: Classes | Path | str | None = None,
        mapping: Path | str | None = None,
        drivable: Collection[str] = (),
        undrawn: str | None = None,
        may_grow: bool = False,
    ) -> None:
        if undrawn not in (None, BACKGROUND_NAME, UNLABELLED_NAME):
            raise InputError(f"undrawn must be background or unlabelled, not {undrawn!r}")
        self._path, self._folder = Path(folder), Folder(Path(folder))
        layout = _recognise(self._folder)
        if isinstance(classes, (Path, str)):
            classes = read_classes(Path(classes))
        table = Path(mapping) if mapping else None
        choice = ClassChoice(classes, table, drivable, undrawn, may_grow)
        self._contents = layout.read(self._folder, choice)
        self.classes, self._items = self._contents.classes, self._contents.items
        self.unlabelled = self._contents.unlabelled  # The pictures that have no labels.

    def describe(self) -> str:
        """For the user: how the folder was read."""
        text = f"{self._path}: {self._contents.kind}, {len(self)} labelled pictures"
        if self.unlabelled:
            text += f", {len(self.unlabelled)} unlabelled (such as {self.unlabelled[0].name!r})"
        if undrawn := self._contents.undrawn:
            text += f"; undrawn areas are {repr(undrawn)[1:-1]} (see --undrawn)"
        return text

    def count_pixels(self) -> np.ndarray:
        """How many pixels have each label, from 0 to 255."""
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
        if item.embedded:
            with naming(item.label_file):
                image = decode_picture(item.embedded)
        else:
            image = read_picture(item.picture)
        if image.ndim == 2:
            image = np.dstack([image] * 3)
        labels, obstacles = item.read()
        check_same_size(item.label_file, labels, item.picture, image)
        if self.classes.ids(Role.OBSTACLE):
            by_role = self.classes.where(Role.OBSTACLE, labels)
            obstacles = by_role if obstacles is None else obstacles | by_role
        return Example(image, labels, obstacles, item.name)


def _recognise(folder: Folder) -> Format:
    layout = next((each for each in FORMATS if each.matches(folder)), None)
    if layout is None:
        known = "".join(f"\n  {each.LAYOUT}" for each in FORMATS)
        raise InputError(f"{folder.path}: no labels found. A data set has one of these:{known}")
    if layout in _OUTLINES:
        # One of two exports is out of date, and nothing tells which.
        for other in _OUTLINES[_OUTLINES.index(layout) + 1 :]:
            if other.matches(folder):
                raise InputError(
                    f"{folder.path} holds both {layout.LAYOUT} and {other.LAYOUT}; "
                    "give each export a folder of its own"
                )
    return layout
