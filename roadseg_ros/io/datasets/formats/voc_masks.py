"""PASCAL VOC's layout: CVAT's "Segmentation mask 1.1", and what LabelMe's converter writes."""

from __future__ import annotations

from pathlib import Path

from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import Color
from roadseg_ros.io.datasets.base import Contents
from roadseg_ros.io.datasets.choice import ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.masks import gather_masks
from roadseg_ros.io.datasets.subfolders import list_files_below
from roadseg_ros.io.frames.pictures import LOSSLESS_SUFFIXES, naming

LAYOUT = "SegmentationClass/ and labelmap.txt (CVAT's masks)"
_MASKS = "SegmentationClass"


def matches(folder: Folder) -> bool:
    """Whether the folder has this layout."""
    return (folder.path / _MASKS).is_dir()


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """Pair each mask with the picture of its name."""
    lists = folder.named("labelmap.txt") or folder.named("class_names.txt")
    if not lists:
        raise InputError(f"{folder.path}: labelmap.txt, which names the masks' colours, is missing")
    names, colors = _read_list(lists[0])
    root = folder.path / _MASKS
    masks = {
        folder.picture(mask, str(mask.relative_to(root))): mask
        for mask in list_files_below(root, LOSSLESS_SUFFIXES)
    }
    pictures = [p for p in folder.pictures if not folder.name_of(p).startswith("Segmentation")]
    return gather_masks("VOC masks", folder, choice, masks, pictures, names, colors)


def _read_list(path: Path) -> tuple[dict[int, str], dict[Color, str]]:
    """Lines of `name:r,g,b:parts:actions`, or of a name alone."""
    names: dict[int, str] = {}
    colors: dict[Color, str] = {}
    with naming(path):
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            if not line.strip() or line.startswith("#"):
                continue
            name, *fields = line.strip().rsplit(":", 3)
            names[len(names)] = name
            if fields:
                try:
                    r, g, b = map(int, fields[0].split(","))
                except ValueError:
                    raise InputError(f"line {number} is not name:r,g,b::") from None
                if colors.setdefault((r, g, b), name) != name:
                    raise InputError(f"{colors[r, g, b]!r} and {name!r} have the same colour")
    return names, colors
