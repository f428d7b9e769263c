"""The layout images/, labels/ and, if there are any, obstacles/ and classes.csv."""

from __future__ import annotations

import logging
import re
from functools import partial
from pathlib import Path

from roadseg_ros.classes import Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import Legend, read_classes
from roadseg_ros.io.datasets.base import Annotation, Contents, Item
from roadseg_ros.io.datasets.choice import ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.labels import LabelReader
from roadseg_ros.io.datasets.pixels import check_same_size, read_marks
from roadseg_ros.io.datasets.subfolders import Partners, list_files_below
from roadseg_ros.io.frames.pictures import LOSSLESS_SUFFIXES, PICTURE_SUFFIXES

LAYOUT = "the folders images/ and labels/"
# What public data sets and labelling tools add to the names of a picture and of its label image.
_PICTURE_ENDING = re.compile("_(leftimg8bit|windshield_vis|front|camera_left|realsense)$")
_LABEL_ENDINGS = ("", "_gtfine_labelids", "_labelids", "_train_id", "_l", "_gt", "_label", "_mask")
_KITTI_SCENE = re.compile("^(um|umm|uu)_")  # um_000000 has the label um_road_000000.
_OBSTACLE_ENDINGS = ("_obstacles", "_obstacle")

log = logging.getLogger(__name__)


def matches(folder: Folder) -> bool:
    """Whether the folder has this layout, which YOLO and LabelMe share for their text files."""
    entries = _entries(folder.path)
    if not {"images", "labels"} <= entries.keys():
        return False
    suffixes = {path.suffix.lower() for path in entries["labels"].rglob("*")}
    return not suffixes.isdisjoint(LOSSLESS_SUFFIXES) or suffixes.isdisjoint((".txt", ".json"))


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """Pair each picture with its label image and its obstacle image."""
    entries = _entries(folder.path)
    own = read_classes(entries["classes.csv"]) if "classes.csv" in entries else None
    classes, legend = choice.settle(folder.path, own)
    pictures = list_files_below(entries["images"], PICTURE_SUFFIXES)
    if not pictures:
        raise InputError(f"{entries['images']}: no pictures ({', '.join(PICTURE_SUFFIXES)})")
    names = {path: path.relative_to(entries["images"]) for path in pictures}
    labels = pair_labels(names, entries["labels"])
    obstacles = _pair_obstacles(names, entries, set(labels.values()))
    return read_pairs("label images", classes, legend, names, labels, obstacles)


def read_pairs(
    kind: str, classes: Classes, legend: Legend, names: dict[Path, Path],
    labels: dict[Path, Path], obstacles: dict[Path, Path],
) -> Contents:  # fmt: skip
    """The contents of a set whose pictures have these names, label images and obstacle images."""
    reader = LabelReader(legend, classes, list(labels.values()))
    items = [
        Item(
            names[picture].with_suffix("").as_posix(),
            picture,
            label,
            partial(_read_annotation, reader, label, obstacles.get(picture)),
        )
        for picture, label in labels.items()
    ]
    return Contents(kind, classes, items, [picture for picture in names if picture not in labels])


def _entries(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir()}


def _pair(
    names: dict[Path, Path], folder: Path, suffixes: tuple[str, ...], endings: tuple[str, ...]
) -> dict[Path, Path]:
    """For the pictures that have one, the file in `folder` whose name is theirs with an ending."""
    partners, pairs = Partners(folder, suffixes), {}
    for picture, name in names.items():
        stem = name.stem.casefold()
        bases = (stem, _PICTURE_ENDING.sub("", stem), _KITTI_SCENE.sub(r"\1_road_", stem))
        stems = (base + ending for base in bases for ending in endings)
        if partner := partners.find(picture, name.parent, stems):
            pairs[picture] = partner
    return pairs


def pair_labels(names: dict[Path, Path], folder: Path) -> dict[Path, Path]:
    """The label images in `folder` of those pictures that have one. Not all may lack it."""
    labels = _pair(names, folder, LOSSLESS_SUFFIXES, _LABEL_ENDINGS)
    if names and not labels:
        picture, name = next(iter(names.items()))
        raise InputError(
            f"{picture}: its label image {folder / name.with_suffix('.png')} is missing, "
            "and no other picture has one"
        )
    owners: dict[Path, Path] = {}
    for picture, label in labels.items():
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
