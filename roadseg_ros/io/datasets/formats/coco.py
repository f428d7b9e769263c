"""COCO's JSON, as CVAT, Roboflow and Label Studio export it: polygons and run-length masks."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.base import Contents
from roadseg_ros.io.datasets.choice import BACKGROUND_NAME, ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.shapes import (
    Drawing,
    Shape,
    as_points,
    box,
    from_runs,
    gather,
    parsing,
)

LAYOUT = "COCO's JSON"
_KEYS = (b'"images"', b'"annotations"', b'"categories"')


def matches(folder: Folder) -> bool:
    """Whether any JSON file is COCO's."""
    return any(_files(folder))


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """COCO outlines every instance of a class, so what is undrawn is background."""
    names: list[str] = []
    drawings: dict[Path, Drawing] = {}
    for path in _files(folder):
        with parsing(path):
            document = json.loads(path.read_bytes())
            if not any(entry.get("segmentation") for entry in document["annotations"]):
                continue  # Captions, boxes, or a split that is not labelled.
            categories = {entry["id"]: str(entry["name"]) for entry in document["categories"]}
            images = list(_images(document, categories))
        names += categories.values()
        for name, size, shapes in images:
            picture = folder.picture(path, name)
            # Things and stuff come in a file each.
            earlier = drawings.get(picture) or Drawing(picture, path, size, [], stacked=False)
            drawings[picture] = replace(earlier, shapes=[*earlier.shapes, *shapes])
    if not names:
        raise InputError(
            f"{next(_files(folder))}: it has no polygons or masks; export for instance segmentation"
        )
    return gather("COCO", folder, choice, drawings.values(), dict.fromkeys(names), BACKGROUND_NAME)


def _files(folder: Folder) -> Iterator[Path]:
    """Two of the three keys, or the usual name, also tell a file that is cut short."""
    for path in folder.files(".json"):
        data = path.read_bytes()
        is_named = path.name.endswith(".coco.json") or path.name.startswith("instances_")
        if is_named or sum(key in data for key in _KEYS) >= 2:
            yield path


def _images(
    document: dict[str, Any], categories: dict[int, str]
) -> Iterator[tuple[str, tuple[int, int], list[Shape]]]:
    """The name, size and shapes of each picture that has any."""
    sizes = {i["id"]: (int(i["width"]), int(i["height"])) for i in document["images"]}
    shapes: dict[int, list[Shape]] = {key: [] for key in sizes}
    for entry in document["annotations"]:
        for key, known in (("image_id", sizes), ("category_id", categories)):
            if entry[key] not in known:
                raise InputError(f"an annotation has the {key} {entry[key]!r}, which is not listed")
        image = entry["image_id"]
        shapes[image] += _shapes(entry, categories[entry["category_id"]], sizes[image])
    for image in document["images"]:
        if shapes[image["id"]]:
            yield str(image["file_name"]), sizes[image["id"]], shapes[image["id"]]


def _shapes(entry: dict[str, Any], label: str, size: tuple[int, int]) -> list[Shape]:
    outline = entry.get("segmentation")
    if isinstance(outline, dict):
        if tuple(outline["size"]) != size[::-1]:
            raise InputError(f"a mask has the size {outline['size']}, its picture {[*size[::-1]]}")
        return [Shape(label, "mask", np.zeros((1, 2)), partial(_decode, outline["counts"], size))]
    if outline:
        return [Shape(label, "polygon", as_points(part)) for part in outline if part]
    corner, extent = as_points(entry["bbox"])
    return [Shape(label, "polygon", box(np.array([corner, corner + extent])))]


def _decode(counts: str | list[int], size: tuple[int, int]) -> np.ndarray:
    """The runs go down the columns."""
    return from_runs(_unpack(counts) if isinstance(counts, str) else counts, *size).T


def _unpack(text: str) -> list[int]:
    """Signed numbers at five bits a character; from the fourth on, added to the last but one.

    pycocotools does this too, but fills a mask whose runs are cut short with stray memory.
    """
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 35:
            raise InputError("a mask's runs are damaged")
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
