"""YOLO's segmentation format: a text file of polygons a picture, and data.yaml with the names."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import yaml

from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.base import Contents
from roadseg_ros.io.datasets.choice import BACKGROUND_NAME, ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.shapes import Drawing, Shape, as_points, box, gather, parsing
from roadseg_ros.io.frames.pictures import list_files

LAYOUT = "YOLO's labels/*.txt and data.yaml"


def matches(folder: Folder) -> bool:
    """Whether there are text files in a folder named labels."""
    return bool(_files(folder))


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """YOLO outlines every instance of a class, so what is undrawn is background."""
    names, drawings, has_outlines = _read_names(folder.path), [], False
    for path in _files(folder):
        with parsing(path):
            rows = [line.split() for line in path.read_text(encoding="utf-8-sig").splitlines()]
            shapes = [_shape(row, number, names) for number, row in enumerate(rows, 1) if row]
        has_outlines |= any(len(row) > 5 for row in rows)
        if shapes:
            parts = path.relative_to(folder.path).parts
            name = "/".join("images" if part.lower() == "labels" else part for part in parts)
            drawings.append(Drawing(folder.picture(path, name), path, None, shapes, stacked=False))
    if drawings and not has_outlines:
        raise InputError(f"{drawings[0].label_file}: it has only boxes; export for segmentation")
    return gather("YOLO", folder, choice, drawings, dict.fromkeys(names.values()), BACKGROUND_NAME)


def _files(folder: Folder) -> list[Path]:
    return [
        path
        for path in folder.files(".txt")
        if "labels" in folder.name_of(path).lower().split("/")[:-1] and path.name != "classes.txt"
    ]


def _read_names(folder: Path) -> dict[int, str]:
    """From the folder's YAML file or, if the folder is one split of an export, its parent's."""
    for place in (folder, folder.absolute().parent):
        for path in list_files(place, (".yaml", ".yml")):
            with parsing(path):
                if b"names" not in (data := path.read_bytes()):
                    continue
                if b"kpt_shape" in data:
                    raise InputError("it lists keypoints; export for segmentation")
                try:
                    # Every value stays text, so that a class may be called `no` or `1.0`.
                    names = yaml.load(data, yaml.BaseLoader).get("names")
                except yaml.YAMLError as error:
                    raise InputError(f"the YAML is damaged ({error})") from error
                if names:
                    pairs = enumerate(names) if isinstance(names, list) else names.items()
                    return {int(number): str.strip(name) for number, name in pairs}
    raise InputError(f"{folder}: data.yaml, with the names of YOLO's classes, is missing")


def _shape(row: list[str], line: int, names: dict[int, str]) -> Shape:
    try:
        number, points = float(row[0]), as_points(row[1:])
        if number not in names:
            raise InputError(f"data.yaml names no class {row[0]}")
        if len(points) < 2 or np.abs(points - 0.5).max() > 1:
            raise InputError("it needs a polygon in shares of the picture's size, from 0 to 1")
    except ValueError as error:
        raise InputError(f"line {line}: {error}") from error
    if len(points) == 2:
        centre, extent = points
        points = box(np.array([centre - extent / 2, centre + extent / 2]))
    return Shape(names[int(number)], "polygon", points)
