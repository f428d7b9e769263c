"""The layout images/, labels/ and, if there are any, obstacles/ and classes.csv."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path

from roadseg_ros.classes import Classes
from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.base import Annotation, Item
from roadseg_ros.io.datasets.labels import LabelReader
from roadseg_ros.io.datasets.legend import ClassChoice, read_classes
from roadseg_ros.io.datasets.pixels import check_same_size, read_marks
from roadseg_ros.io.datasets.subfolders import Partners, list_files_below
from roadseg_ros.io.frames.pictures import LOSSLESS_SUFFIXES, PICTURE_SUFFIXES

LAYOUT = "the folders images/ and labels/"
# What Cityscapes, CamVid, MSRC and labelling tools add to the name of a picture's label image.
_LABEL_ENDINGS = ("", "_gtfine_labelids", "_l", "_gt", "_label", "_mask")
_OBSTACLE_ENDINGS = ("_obstacles", "_obstacle")

log = logging.getLogger(__name__)


def matches(folder: Path) -> bool:
    """Whether the folder has this layout."""
    return {"images", "labels"} <= _entries(folder).keys()


def read(folder: Path, choice: ClassChoice) -> tuple[Classes, list[Item]]:
    """Pair each picture with its label image and its obstacle image."""
    entries = _entries(folder)
    own = read_classes(entries["classes.csv"]) if "classes.csv" in entries else None
    classes, legend = choice.settle(folder, own)
    pictures = list_files_below(entries["images"], PICTURE_SUFFIXES)
    if not pictures:
        raise InputError(f"{entries['images']}: no pictures ({', '.join(PICTURE_SUFFIXES)})")
    names = {path: path.relative_to(entries["images"]) for path in pictures}
    labels = _pair_labels(names, entries["labels"])
    obstacles = _pair_obstacles(names, entries, set(labels.values()))
    reader = LabelReader(legend, classes, list(labels.values()))
    return classes, [
        Item(
            name.with_suffix("").as_posix(),
            picture,
            labels[picture],
            partial(_read_annotation, reader, labels[picture], obstacles.get(picture)),
        )
        for picture, name in names.items()
    ]


def _entries(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir()}


def _pair(
    names: dict[Path, Path], folder: Path, suffixes: tuple[str, ...], endings: tuple[str, ...]
) -> dict[Path, Path]:
    """For the pictures that have one, the file in `folder` whose name is theirs with an ending."""
    partners, pairs = Partners(folder, suffixes), {}
    for picture, name in names.items():
        stem = name.stem.casefold()
        stems = (s + end for s in (stem, stem.removesuffix("_leftimg8bit")) for end in endings)
        if partner := partners.find(picture, name.parent, stems):
            pairs[picture] = partner
    return pairs


def _pair_labels(names: dict[Path, Path], folder: Path) -> dict[Path, Path]:
    labels = _pair(names, folder, LOSSLESS_SUFFIXES, _LABEL_ENDINGS)
    owners: dict[Path, Path] = {}
    for picture, name in names.items():
        if picture not in labels:
            expected = folder / name.with_suffix(".png")
            raise InputError(f"{picture}: its label image {expected} is missing")
        label = labels[picture]
        if owners.setdefault(label, picture) != picture:
            raise InputError(f"{label}: it could label both {owners[label]} and {picture}")
    return labels


def _pair_obstacles(
    names: dict[Path, Path], entries: dict[str, Path], labels: set[Path]
) -> dict[Path, Path]:
    beside_labels = _pair(names, entries["labels"], PICTURE_SUFFIXES, _OBSTACLE_ENDINGS)
    pairs = {picture: path for picture, path in beside_labels.items() if path not in labels}
    if folder := entries.get("obstacles"):
        pairs |= _pair(names, folder, PICTURE_SUFFIXES, _LABEL_ENDINGS + _OBSTACLE_ENDINGS)
        # A picture needs no obstacle image, so nothing else would tell of a misnamed one.
        used = {path.resolve() for path in pairs.values()}
        files = list_files_below(folder, PICTURE_SUFFIXES)
        if strays := [path for path in files if path.resolve() not in used]:
            log.warning("%s is no picture's obstacle image (%d such files)", strays[0], len(strays))
    return pairs


def _read_annotation(reader: LabelReader, label_file: Path, marks_file: Path | None) -> Annotation:
    labels, obstacles = reader.read(label_file)
    if marks_file is not None:
        marks = read_marks(marks_file)
        check_same_size(marks_file, marks, label_file, labels)
        obstacles = marks if obstacles is None else obstacles | marks
    return Annotation(labels, obstacles)
