"""What the demo plays: the rendered drive, or the user's own frames."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from roadseg_ros.classes import ROAD_SCENE, Classes
from roadseg_ros.demo.scene import CAMERA_HEIGHT, GRASS_TRACK, LENS, LOOKS, Scene, look_at, pose_at
from roadseg_ros.errors import InputError
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.io.frames.folder import FolderSource
from roadseg_ros.io.frames.opening import open_source

_RENDERED_FRAMES, _RENDERED_RATE, _METRES_A_FRAME = 600, 10.0, 0.8
_STRETCHES = (*LOOKS[:2], GRASS_TRACK, GRASS_TRACK, GRASS_TRACK, LOOKS[3])
_PICTURE_RATE = 2.0  # Pictures in a folder are seldom from one moment, so each may be a keyframe.


@dataclass(frozen=True)
class Shot:
    image: np.ndarray
    truth: np.ndarray | None = None  # Only ever scored against.
    stretch: str = ""
    pose: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Drive:
    title: str
    shots: Iterable[Shot]
    count: int | None
    rate: float
    classes: Classes | None = None  # Of the true labels, where there are any.
    lens: Lens | None = None
    camera_height: float = 0.0


def rendered(count: int) -> Drive:
    def shots() -> Iterator[Shot]:
        scene = Scene()
        for number in range(count):
            look = look_at(number / count, _STRETCHES)
            travelled = number * _METRES_A_FRAME
            yield Shot(*scene.render(travelled, look), look.name, pose_at(travelled))

    return Drive("SYNTHETIC drive", shots(), count, _RENDERED_RATE, ROAD_SCENE, LENS, CAMERA_HEIGHT)


@contextmanager
def open_drive(
    path: Path | None, topic: str | None, most: int | None, output: Path
) -> Iterator[Drive]:
    """Up to `most` frames of `path`, with their labels if it is a data set or its images/."""
    if path is None:
        yield rendered(most or _RENDERED_FRAMES)
        return
    path = path.resolve()
    if output.resolve() in (path, path.parent):
        raise InputError(f"the input is in {output}, where it could be overwritten; use --output")
    folder = path.parent if path.name == "images" else path
    if (folder / "images").is_dir() and (folder / "labels").is_dir():
        dataset = Dataset(folder)
        count = min(len(dataset), most or len(dataset))
        shots = (Shot(example.image, example.labels) for example in islice(dataset, count))
        yield Drive(_title(folder), shots, count, _PICTURE_RATE, dataset.classes)
        return
    with open_source(path, topic) as source:
        shots = (Shot(frame.image) for frame in islice(source, most))
        rate = _PICTURE_RATE if isinstance(source, FolderSource) else source.rate
        yield Drive(_title(path), shots, min(source.count, most or source.count) or None, rate)


def _title(path: Path) -> str:
    """The name as text that can be drawn: OpenCV crashes on a name that is not UTF-8."""
    return os.fsencode(path.name).decode(errors="replace")
