"""CVAT's own XML, "for images" and "for video". `roadseg pick` can write the former."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import cv2
import numpy as np
from PIL import ImageColor

from roadseg_ros.frame.legend import Color
from roadseg_ros.io.datasets.base import Contents
from roadseg_ros.io.datasets.choice import UNLABELLED_NAME, ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.shapes import (
    Drawing,
    Shape,
    as_points,
    box,
    ellipse,
    from_runs,
    gather,
    parsing,
    report_uncorrected,
)

LAYOUT = "CVAT's annotations.xml"
_KINDS = {"polygon": "polygon", "polyline": "line", "points": "points"}
_AREAS = (*_KINDS, "box", "ellipse", "mask")  # Tags, cuboids and skeletons label no pixels.

Page = tuple[str, tuple[int, int], Sequence[Shape]]  # A picture's name, size and shapes.


def matches(folder: Folder) -> bool:
    """Whether any XML file is CVAT's."""
    return any(_files(folder))


def read(folder: Folder, choice: ClassChoice) -> Contents:
    """Strokes are labels too, so what is undrawn is unlabelled."""
    colors: dict[str, Color | None] = {}
    drawings, uncorrected = [], []
    for path in _files(folder):
        with parsing(path):
            root = ElementTree.parse(path).getroot()
            for label in root.iterfind("meta//label"):
                code = label.findtext("color")
                colors[label.findtext("name", "")] = ImageColor.getrgb(code)[:3] if code else None
            for image in filter(_is_uncorrected, root.findall("image")):
                uncorrected.append(f"{path}: {image.attrib['name']}")
                root.remove(image)
            pages = [page for page in (*_images(root), *_frames(root)) if page[2]]
        for name, size, shapes in pages:
            drawings.append(Drawing(folder.picture(path, name), path, size, shapes))
    report_uncorrected(uncorrected, drawings, "in CVAT, or move one corner if they are right")
    return gather("CVAT XML", folder, choice, drawings, colors, UNLABELLED_NAME)


def model_labelled(pages: Iterable[Page]) -> bytes:
    """A model's polygons, to upload to a task. Those of a picture count once any is changed."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    for number, (name, (width, height), polygons) in enumerate(pages):
        size = {"width": str(width), "height": str(height)}
        image = SubElement(root, "image", {"id": str(number), "name": name, **size})
        for layer, polygon in enumerate(polygons):
            points = ";".join(f"{x:g},{y:g}" for x, y in polygon.points)
            about = {"label": polygon.label, "source": "auto", "occluded": "0"}
            SubElement(image, "polygon", about, points=points, z_order=str(layer))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _files(folder: Folder) -> Iterator[Path]:
    for path in folder.files(".xml"):
        if path.name == "annotations.xml" or b"<annotations>" in path.read_bytes():
            yield path


def _is_uncorrected(image: Element) -> bool:
    """Whether these are still `pick`'s outlines, of which the lowest covers the whole picture."""
    # CVAT calls a shape manual or semi-auto once it is changed.
    if not all(each.get("source") in ("auto", "file") for each in image):
        return False
    last = int(image.attrib["width"]) - 1, int(image.attrib["height"]) - 1
    shapes = _stack((each, each.get("label")) for each in image)
    return bool(shapes) and np.array_equal(shapes[0].points, box(np.array([(0, 0), last])))


def _images(root: Element) -> Iterator[Page]:
    for image in root.iterfind("image"):
        size = int(image.attrib["width"]), int(image.attrib["height"])
        yield image.attrib["name"], size, _stack((each, each.get("label")) for each in image)


def _frames(root: Element) -> Iterator[Page]:
    """An export holds each track's shape on every frame, interpolated or drawn."""
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        for each in track.iterfind("*[@frame]"):
            if each.get("outside") != "1":
                frames[int(each.attrib["frame"])].append((each, track.get("label")))
    for frame, elements in frames.items():
        size = {side.tag: side.text or "" for side in root.iterfind("meta//original_size/*")}
        yield f"frame_{frame:06}", (int(size["width"]), int(size["height"])), _stack(elements)


def _stack(elements: Iterable[tuple[Element, str | None]]) -> list[Shape]:
    layers = sorted(elements, key=lambda pair: int(pair[0].get("z_order", 0)))
    return [_shape(element, label) for element, label in layers if label and element.tag in _AREAS]


def _shape(element: Element, label: str) -> Shape:
    def numbers(*names: str) -> np.ndarray:
        return as_points([element.attrib[name] for name in names])

    if element.tag == "mask":
        runs = [int(run) for run in element.attrib["rle"].split(",")]
        rows, columns = int(element.attrib["height"]), int(element.attrib["width"])
        return Shape(label, "mask", numbers("left", "top"), partial(from_runs, runs, rows, columns))
    if element.tag in _KINDS:
        points = as_points(element.attrib["points"].replace(";", ",").split(","))
        return Shape(label, _KINDS[element.tag], points)
    if element.tag == "box":
        outline = box(numbers("xtl", "ytl", "xbr", "ybr"))
    else:
        outline = ellipse(*numbers("cx", "cy", "rx", "ry"))
    clockwise = float(element.get("rotation", 0))
    turn = cv2.getRotationMatrix2D(outline.mean(axis=0).tolist(), -clockwise, 1)
    return Shape(label, "polygon", as_points(outline @ turn[:, :2].T + turn[:, 2]))
