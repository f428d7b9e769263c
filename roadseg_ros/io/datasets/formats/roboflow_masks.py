"""Roboflow's "Semantic Segmentation Masks": NAME.jpg, NAME_mask.png and _classes.csv."""

from __future__ import annotations

from pathlib import Path

from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.base import Contents
from roadseg_ros.io.datasets.choice import ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.masks import gather_masks
from roadseg_ros.support.tables import read_table

LAYOUT = "masks beside _classes.csv (Roboflow)"
_TABLE, _ENDING = "_classes.csv", "_mask.png"


def matches(folder: Folder) -> bool:
    """Whether the folder, or one of its splits, has this layout."""
    return any(path for pattern in (_TABLE, f"*/{_TABLE}") for path in folder.path.glob(pattern))


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """Pair each mask with the picture beside it."""
    first, *others = folder.named(_TABLE)
    names = _read_names(first)
    if odd := [table for table in others if _read_names(table) != names]:
        raise InputError(f"{odd[0]}: its classes differ from those of {first}")
    masks = {
        folder.picture(path, path.name.removesuffix(_ENDING) + ".jpg"): path
        for path in folder.pictures
        if path.name.endswith(_ENDING)
    }
    pictures = [path for path in folder.pictures if not path.name.endswith(_ENDING)]
    return gather_masks("Roboflow masks", folder, choice, masks, pictures, names, {})


def _read_names(table: Path) -> dict[int, str]:
    rows = read_table(table, "pixel value")
    return {row.integer("pixel value", 255): row["class"] for row in rows}
