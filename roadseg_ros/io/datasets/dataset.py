"""A folder of labelled pictures: images/, labels/ and, if there are any, obstacles/."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import overload

import numpy as np

from roadseg_ros.classes import ROAD_SCENE, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.example import Example
from roadseg_ros.io.datasets.labels import LabelReader
from roadseg_ros.io.datasets.legend import Legend, read_classes, read_mapping
from roadseg_ros.io.frames.pictures import (
    LOSSLESS_SUFFIXES,
    PICTURE_SUFFIXES,
    list_files,
    naming,
    open_picture,
    read_picture,
)

# What Cityscapes, CamVid, MSRC and labelling tools add to the name of a picture's label image.
_LABEL_ENDINGS = ("", "_gtfine_labelids", "_l", "_gt", "_label", "_mask")


class Dataset(Sequence[Example]):
    """Examples in file-name order, each read when it is asked for.

    `classes` (or a file of them) defaults to the folder's classes.csv, and to the road scene if
    there is none or if a `mapping` file is given.
    """

    def __init__(
        self,
        folder: Path | str,
        classes: Classes | Path | str | None = None,
        mapping: Path | str | None = None,
    ) -> None:
        folder = Path(folder)
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        entries = {path.name.lower(): path for path in folder.iterdir()}
        if not {"images", "labels"} <= entries.keys():
            raise InputError(f"{folder}: a data set needs the folders images/ and labels/")
        self.classes, legend = _read_legend(folder, entries.get("classes.csv"), classes, mapping)
        self._reader = LabelReader(legend)
        self._images = entries["images"]
        pictures = list_files(self._images, PICTURE_SUFFIXES, "**/*")
        if not pictures:
            raise InputError(f"{self._images}: no pictures ({', '.join(PICTURE_SUFFIXES)})")
        labels, obstacles = _by_name(entries["labels"]), _by_name(entries.get("obstacles"))
        self._files: list[tuple[Path, Path, Path | None]] = []
        owners: dict[Path, Path] = {}
        for picture in pictures:
            label = self._partner(picture, labels)
            if label is None:
                expected = entries["labels"] / f"{_name(picture, self._images)}.png"
                raise InputError(f"{picture}: its label image {expected} is missing")
            if owners.setdefault(label, picture) != picture:
                raise InputError(f"{label}: it could label both {owners[label]} and {picture}")
            self._files.append((picture, label, self._partner(picture, obstacles)))

    def _partner(self, picture: Path, files: dict[str, list[Path]]) -> Path | None:
        name = _name(picture, self._images).casefold()
        for stem in (name, re.sub("_leftimg8bit$", "", name)):
            for ending in _LABEL_ENDINGS:
                found = files.get(stem + ending, [])
                if len(found) > 1:
                    raise InputError(f"{picture}: both {found[0]} and {found[1]} could label it")
                if found:
                    return found[0]
        return None

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[Example]:
        return (self._read(*files) for files in self._files)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> list[Example]: ...
    def __getitem__(self, index: int | slice) -> Example | list[Example]:
        if isinstance(index, slice):
            return [self._read(*files) for files in self._files[index]]
        return self._read(*self._files[index])

    def _read(self, picture: Path, label: Path, obstacle: Path | None) -> Example:
        image = read_picture(picture)
        if image.ndim == 2:
            image = np.dstack([image] * 3)
        labels, obstacles = self._reader.read(label)
        _check_same_size(label, labels, picture, image)
        if obstacle is not None:
            marked = _read_marks(obstacle)
            _check_same_size(obstacle, marked, picture, image)
            obstacles = marked if obstacles is None else obstacles | marked
        return Example(image, labels, obstacles, _name(picture, self._images))


def _read_legend(
    folder: Path,
    own_file: Path | None,
    classes: Classes | Path | str | None,
    mapping: Path | str | None,
) -> tuple[Classes, Legend]:
    own = read_classes(own_file) if own_file else None
    if isinstance(classes, (Path, str)):
        classes = read_classes(Path(classes))
    if mapping:
        classes = classes or ROAD_SCENE
        return classes, read_mapping(Path(mapping), classes, own)
    if own and classes and own.names != classes.names:
        raise InputError(
            f"{folder}: its classes ({', '.join(own.names)}) are not the ones in use "
            f"({', '.join(classes.names)}); give a mapping"
        )
    classes = classes or own or ROAD_SCENE
    return classes, Legend.of(own or classes, other_colors_unlabelled=own is not None)


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()


def _by_name(folder: Path | None) -> dict[str, list[Path]]:
    files = defaultdict(list)
    if folder is not None:
        for path in list_files(folder, LOSSLESS_SUFFIXES, "**/*"):
            files[_name(path, folder).casefold()].append(path)
    return files


def _read_marks(path: Path) -> np.ndarray:
    """True wherever the image is neither black nor transparent."""
    with naming(path):
        picture = open_picture(path.read_bytes())
        if picture.mode in ("1", "L"):
            return np.asarray(picture) != 0
        pixels = np.asarray(picture.convert("RGBA"))
    return pixels[..., :3].any(axis=2) & (pixels[..., 3] > 0)


def _check_same_size(path: Path, marks: np.ndarray, picture: Path, image: np.ndarray) -> None:
    if marks.shape != image.shape[:2]:
        raise InputError(
            f"{path}: its size {marks.shape[1]}×{marks.shape[0]} differs from the "
            f"{image.shape[1]}×{image.shape[0]} of {picture}"
        )
