"""LabelMe's JSON files, one a picture. `roadseg pick` writes them too."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.base import Contents
from roadseg_ros.io.datasets.choice import UNLABELLED_NAME, ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.shapes import (
    Drawing,
    Shape,
    as_points,
    box,
    ellipse,
    gather,
    parsing,
    report_uncorrected,
)
from roadseg_ros.io.frames.pictures import decode_picture, open_picture, read_picture

LAYOUT = "LabelMe's JSON files"
_KINDS = {
    "polygon": "polygon",
    "oriented_rectangle": "polygon",
    "rectangle": "polygon",
    "line": "line",
    "linestrip": "line",
    "point": "points",
    "points": "points",
}
# LabelMe keeps both when it saves: a digest of the model's outlines, and a box to tick.
_DIGEST, _CHECKED = "roadsegModelLabelled", "checked"


def matches(folder: Folder) -> bool:
    """Whether any JSON file is LabelMe's."""
    return any(b'"shapes"' in path.read_bytes() for path in folder.files(".json"))


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """Strokes are labels too, so what is undrawn is unlabelled."""
    drawings, unchecked = [], []
    for path, document in _documents(folder):
        with parsing(path):
            shapes = [_shape(entry) for entry in document["shapes"]]
            is_checked = (document.get("flags") or {}).get(_CHECKED)
        if document.get(_DIGEST) == _digest(shapes) and not is_checked:
            unchecked.append(str(path))
        elif shapes:
            drawings.append(_drawing(folder, path, document, shapes))
    cure = f"in LabelMe, or tick the flag {_CHECKED!r} if they are right"
    report_uncorrected(unchecked, drawings, cure)
    return gather("LabelMe", folder, choice, drawings, {}, UNLABELLED_NAME)


def model_labelled(picture: str, size: tuple[int, int], polygons: Sequence[Shape]) -> bytes:
    """A file of a model's outlines, which counts as labels only once it is changed or checked."""
    document = {
        "version": "5.0.0",
        "flags": {_CHECKED: False},
        "shapes": [
            {
                "label": polygon.label,
                "points": polygon.points.tolist(),
                "group_id": None,
                "description": "model-labelled",
                "shape_type": "polygon",
                "flags": {},
            }
            for polygon in polygons
        ],
        "imagePath": picture,
        "imageData": None,
        "imageHeight": size[1],
        "imageWidth": size[0],
        _DIGEST: _digest(polygons),
    }
    return json.dumps(document, indent=1).encode()


def _digest(shapes: Sequence[Shape]) -> str:
    content = [(shape.label, shape.points.astype(float).round(2).tolist()) for shape in shapes]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _documents(folder: Folder) -> Iterator[tuple[Path, dict[str, Any]]]:
    """LabelMe's files among the JSON files. One that is cut short is known by its picture."""
    stems = {picture.with_suffix("") for picture in folder.pictures}
    for path in folder.files(".json"):
        with parsing(path):
            data = path.read_bytes()
            if b'"shapes"' not in data and path.with_suffix("") not in stems:
                continue
            document = json.loads(data)
        if isinstance(document, dict) and document.keys() & {"shapes", "imagePath"}:
            yield path, document


def _drawing(folder: Folder, path: Path, document: dict[str, Any], shapes: list[Shape]) -> Drawing:
    # LabelMe pairs files by their names, and a renamed file still holds the old one.
    with parsing(path):
        name, data = str(document["imagePath"]), document.get("imageData")
        width, height = document.get("imageWidth"), document.get("imageHeight")
    beside = folder.find_picture(path, path.stem + Path(name).suffix)
    picture = beside if beside and beside.parent == path.parent else folder.find_picture(path, name)
    if not (picture or data):
        picture = beside or folder.picture(path, name)
    with parsing(path):
        embedded = None if picture else base64.b64decode(data or "")
        if not (width and height):  # Before version 3.6.
            image = read_picture(picture) if picture else decode_picture(embedded or b"")
            height, width = image.shape[:2]
        return Drawing(picture or path, path, (int(width), int(height)), shapes, True, embedded)


def _shape(entry: dict[str, Any]) -> Shape:
    label, kind = str(entry["label"]), entry.get("shape_type") or "polygon"
    points = as_points(entry["points"])
    if kind == "mask":
        return Shape(label, kind, points[:1], partial(_decode_mask, entry["mask"]))
    if kind == "circle":
        return Shape(label, "polygon", ellipse(points[0], np.hypot(*(points[1] - points[0]))))
    if kind not in _KINDS:
        raise InputError(f"the shape type {kind!r} is unknown")
    # Some of LabelMe's forks save all four corners of a rectangle.
    is_box = kind == "rectangle" and len(points) == 2
    return Shape(label, _KINDS[kind], box(points) if is_box else points)


def _decode_mask(text: str) -> np.ndarray:
    return np.asarray(open_picture(base64.b64decode(text)).convert("L")) > 0
