"""Public data sets as their archives unpack. GOOSE has the layout of `image_folders`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.base import Contents
from roadseg_ros.io.datasets.choice import ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.formats.image_folders import pair_labels, read_pairs
from roadseg_ros.io.datasets.subfolders import list_files_below
from roadseg_ros.io.frames.pictures import PICTURE_SUFFIXES, in_name_order

LAYOUT = "a public data set's own folders"


class _Layout(NamedTuple):
    """Two folders side by side, and the file in config/mappings/ that suits the labels."""

    kind: str
    pictures: str
    labels: str
    mapping: str


_LAYOUTS = (
    _Layout("KITTI road", "image_2", "gt_image_2", "kitti_road"),
    _Layout("KITTI semantics", "image_2", "semantic", "cityscapes"),
    _Layout("RELLIS-3D", "pylon_camera_node", "pylon_camera_node_label_id", "rellis3d"),
    _Layout("RUGD", "RUGD_frames-with-annotations", "RUGD_annotations", "rugd"),
    _Layout("BDD100K", "images/10k", "labels/sem_seg/masks", "bdd100k"),
    _Layout("Cityscapes", "leftImg8bit", "gtFine", "cityscapes"),
    _Layout("CamVid", "701_StillsRaw_full", "LabeledApproved_full", "camvid"),
)


def matches(folder: Folder) -> bool:
    """Whether the folder holds such a set, or is a part of one's pictures."""
    return any(any(_find(folder.path, layout)) for layout in _LAYOUTS)


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """Pair the pictures of every sequence and split below the folder with their labels."""
    layout = next(layout for layout in _LAYOUTS if any(_find(folder.path, layout)))
    if not choice.mapping:
        raise InputError(
            f"{folder.path}: {layout.kind} needs a mapping of its labels to your classes, such as "
            f"config/mappings/{layout.mapping}.csv"
        )
    names: dict[Path, Path] = {}
    labels: dict[Path, Path] = {}
    for pictures, label_folder in _find(folder.path, layout):
        files = list_files_below(pictures, PICTURE_SUFFIXES)
        labels |= pair_labels({path: path.relative_to(pictures) for path in files}, label_folder)
        names |= {path: path.relative_to(folder.path.absolute()) for path in files}
    return read_pairs(layout.kind, *choice.settle(folder.path, None), names, labels, {})


def _find(folder: Path, layout: _Layout) -> Iterator[tuple[Path, Path]]:
    """Each folder of pictures at or below `folder`, with the folder of its labels."""
    folder = folder.absolute()
    for root in folder.parents:
        if folder.is_relative_to(root / layout.pictures):
            labels = root / layout.labels / folder.relative_to(root / layout.pictures)
            if labels.is_dir():
                yield folder, labels
    for depth in ("", "*/", "*/*/"):  # An archive's own folder, then its splits or sequences.
        for pictures in in_name_order(folder.glob(depth + layout.pictures)):
            labels = pictures.parents[layout.pictures.count("/")] / layout.labels
            if labels.is_dir():
                yield pictures, labels
