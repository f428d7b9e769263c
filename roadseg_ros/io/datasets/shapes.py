"""Outlines, strokes and brush masks as labelling tools save them, and the labels that they draw."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import cv2
import numpy as np
from PIL import Image, ImageDraw

from roadseg_ros.classes import UNKNOWN
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import Color
from roadseg_ros.io.datasets.base import Annotation, Contents, Item
from roadseg_ros.io.datasets.choice import ClassChoice, Naming
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.frames.pictures import naming, read_picture
from roadseg_ros.support.limits import MAX_SIDE, check_size

_STROKE = 10  # Pixels across a line or a point, as in LabelMe's own converters.
_SEAM = 0.01  # Of the picture's diagonal. A narrower gap between outlines is no background.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shape:
    """`kind` is polygon, line or points; or mask, whose one point is its top left corner."""

    label: str
    kind: str
    points: np.ndarray  # (n, 2): x and y
    mask: Callable[[], np.ndarray] | None = None

    @property
    def area(self) -> float:
        """How much it covers, in the unit of its points."""
        return self.mask().sum() if self.mask else cv2.contourArea(self.points.astype(np.float32))


@dataclass(frozen=True)
class Drawing:
    """The shapes on one picture. Without a `size`, their points are shares of the picture's."""

    picture: Path
    label_file: Path
    size: tuple[int, int] | None  # Width and height.
    shapes: Sequence[Shape]
    stacked: bool = True  # Later shapes lie on top. Otherwise the smaller ones do.
    embedded: bytes | None = None


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Blame `path` for whatever in it is not as its format says."""
    with naming(path):
        try:
            yield
        except KeyError as error:
            raise InputError(f"the entry {error} is missing") from error
        except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
            raise InputError(f"an entry has the wrong form ({error})") from error
        except ParseError as error:
            raise InputError(f"the XML is damaged ({error})") from error


def as_points(numbers: Any) -> np.ndarray:
    """Pairs, or a flat list of x and y, as (n, 2). Raises InputError."""
    points = np.array(numbers, float)
    if points.size % 2 or not points.size or not (np.abs(points) < 10 * MAX_SIDE).all():
        raise InputError(f"a shape's points are no pairs of pixel coordinates: {numbers!r:.60}")
    return points.reshape(-1, 2)


def box(corners: np.ndarray) -> np.ndarray:
    """The outline of an upright rectangle with these two opposite corners."""
    (left, top), (right, bottom) = corners
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def ellipse(centre: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    """The outline of an upright ellipse."""
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    return centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])


def from_runs(runs: Sequence[int], rows: int, columns: int) -> np.ndarray:
    """A mask from the lengths of its runs along the rows, the first of which is outside."""
    check_size(columns, rows)
    if min(runs, default=0) < 0 or sum(runs) != rows * columns:
        raise InputError(f"a mask's runs cover {sum(runs)} pixels, not its {rows * columns}")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rows, columns)


def report_uncorrected(names: Sequence[str], corrected: Sequence[Drawing], cure: str) -> None:
    """Tell of the pictures that `roadseg pick` outlined and nobody has touched since."""
    if names:
        news = (
            f"{names[0]} holds only the model's own outlines ({len(names)} such files); "
            f"correct them {cure}"
        )
        if not corrected:
            raise InputError(news)
        log.warning("%s. Until then they count as unlabelled", news)


def gather(
    kind: str, folder: Folder, choice: ClassChoice, drawings: Iterable[Drawing],
    listed: Mapping[str, Color | None], undrawn: str,
) -> Contents:  # fmt: skip
    """The contents of an export. Its classes are those drawn, in the order of the `listed` ones."""
    drawn: dict[Path, Drawing] = {}
    for drawing in drawings:
        if drawing.shapes and (first := drawn.setdefault(drawing.picture, drawing)) is not drawing:
            raise InputError(
                f"{drawing.picture}: both {first.label_file} and {drawing.label_file} label it"
            )
    if not drawn:
        raise InputError(f"{folder.path}: nothing is drawn in this {kind} export")
    used = {shape.label for drawing in drawn.values() for shape in drawing.shapes}
    names = [name for name in dict.fromkeys([*listed, *sorted(used)]) if name in used]
    settled = choice.settle_names(folder.path, {name: listed.get(name) for name in names}, undrawn)
    items = [
        Item(folder.name_of(path), path, d.label_file, partial(_draw, d, settled), d.embedded)
        for path in dict.fromkeys([*folder.pictures, *drawn])
        if (d := drawn.get(path))
    ]
    unlabelled = [path for path in folder.pictures if path not in drawn]
    return Contents(kind, settled.classes, items, unlabelled, settled.undrawn_name)


def _draw(drawing: Drawing, settled: Naming) -> Annotation:
    size = drawing.size or read_picture(drawing.picture).shape[1::-1]
    meanings = [settled.undrawn, *dict.fromkeys(settled.meanings.values())]
    with parsing(drawing.label_file):
        check_size(*size)
        canvas = Image.new("I", size)
        shapes = drawing.shapes
        for shape in shapes if drawing.stacked else sorted(shapes, key=lambda shape: -shape.area):
            ink = meanings.index(settled.meanings[shape.label], 1)
            _paint(canvas, shape, shape.points * (1 if drawing.size else size), ink)
    places = np.asarray(canvas)
    labels = np.array([meaning.label for meaning in meanings], np.uint8)[places]
    drop_seams(labels, places == 0)
    marked = np.array([meaning.obstacle for meaning in meanings])
    return Annotation(labels, marked[places] if marked.any() else None)


def drop_seams(labels: np.ndarray, undrawn: np.ndarray) -> None:
    """Leave the slivers between outlines that should have touched unlabelled. Works in place."""
    side = int(_SEAM * math.hypot(*labels.shape)) | 1
    wide = cv2.morphologyEx(undrawn.view(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    labels[undrawn & (wide == 0)] = UNKNOWN


def _paint(canvas: Image.Image, shape: Shape, points: np.ndarray, ink: int) -> None:
    pen, corners = ImageDraw.Draw(canvas), [(x, y) for x, y in points.tolist()]
    if shape.mask:
        left, top = map(int, corners[0])
        canvas.paste(ink, (left, top), Image.fromarray(shape.mask()))
    elif shape.kind == "line":
        pen.line(corners, ink, _STROKE)
    elif shape.kind == "points":
        for point in points:
            pen.ellipse([*(point - _STROKE / 2), *(point + _STROKE / 2)], ink, ink)
    elif len(corners) > 2:  # Tools save a slip of the mouse as a polygon of one or two points.
        pen.polygon(corners, ink, ink)
