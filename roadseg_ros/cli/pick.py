"""Save the frames of a recording that are most worth labelling, with a model's outlines to correct.

No file is ever replaced. Pictures that are in the folder already count as labelled, so a second
run adds what they lack.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from roadseg_ros.cli.options import add_group, progress, read_group
from roadseg_ros.errors import InputError
from roadseg_ros.settings import ViewSettings

if TYPE_CHECKING:
    import numpy as np

    from roadseg_ros.io.datasets.formats.cvat import Page
    from roadseg_ros.io.frames.base import Frame, Source
    from roadseg_ros.segmenter import Segmenter

_MOST_PICKED, _CANDIDATES = 200, 400
_LEAST_RATE, _LEAST_CHOICE = 2, 10  # Frames to look at: in each second, and for each one picked.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="Folder of pictures, video or bag")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("-n", "--count", type=int, default=8, metavar="N", help="Frames to pick (default: 8)")
    add("--topic", help="The bag's camera topic (default: its only one)")
    add("--model", default="general", metavar="M", help="general (default), offroad or a file")
    add(
        "--format",
        choices=("labelme", "cvat"),
        default="labelme",
        help="A JSON file beside each picture (default), or one annotations.xml",
    )
    add_group(parser, ViewSettings)


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.io.datasets.formats import cvat, labelme
    from roadseg_ros.io.frames.folder import FolderSource
    from roadseg_ros.io.frames.opening import open_source
    from roadseg_ros.segmenter import Segmenter

    if not 1 <= args.count <= _MOST_PICKED:
        raise InputError(f"-n must be from 1 to {_MOST_PICKED}, not {args.count}")
    xml = args.output / "annotations.xml"
    if args.format == "cvat" and xml.exists():
        raise InputError(f"{xml} exists and may hold your corrections; choose another folder")
    view = read_group(args, ViewSettings)
    segmenter, pages = Segmenter.load(args.model, view=view), []
    with open_source(args.input, args.topic) as source:
        if (
            isinstance(source, FolderSource)
            and args.output.resolve() == source.files[0].parent.resolve()
        ):
            raise InputError(f"{args.output} holds the input; choose another folder")
        args.output.mkdir(parents=True, exist_ok=True)
        waiting = _choose(source, segmenter, args.output, args.count)
        chosen = islice(source.select(waiting.__contains__), len(waiting))
        for _, frame in progress(chosen, "Saving", len(waiting)):
            path = args.output / f"{_stem(source, frame)}.png"
            pages.append(page := _save(frame.image, path, segmenter, view.rotation))
            if args.format == "labelme":
                _create(path.with_suffix(".json"), labelme.model_labelled(*page))
    print(f"Wrote {len(pages)} pictures with model-labelled outlines to {args.output}")
    if len(pages) < args.count:
        print("The other frames are unusable, repeat these, or are in the folder already")
    if args.format == "cvat":
        _create(xml, cvat.model_labelled(pages))
        labels = ", ".join(sorted({shape.label for *_, shapes in pages for shape in shapes}))
        print(f"In CVAT, give the task the labels {labels!r}, and upload {xml} as CVAT 1.1")
        print("A picture counts once you change or add a shape")
    else:
        print("Correct them in LabelMe. A file counts once you change it or tick 'checked'")


def _stem(source: Source, frame: Frame) -> str:
    """Frames of several recordings may share a folder."""
    return f"{source.path.resolve().stem.lstrip('.')}_{frame.name}"


def _stride(source: Source, count: int) -> int:
    """One frame in so many is looked at. Those between show the same, and are not decoded."""
    from roadseg_ros.io.frames.folder import FolderSource

    least = _LEAST_CHOICE * count
    if isinstance(source, FolderSource):  # Its pictures may have nothing to do with each other.
        least = max(least, _CANDIDATES // 2)
    return max(min(source.count // least, int(source.rate / _LEAST_RATE)), 1)


def _choose(source: Source, segmenter: Segmenter, folder: Path, count: int) -> set[int]:
    """The numbers of the frames to label."""
    from roadseg_ros.adaptation.keyframes import NoveltyGate
    from roadseg_ros.frame.picture import Picture, shrink
    from roadseg_ros.io.frames.pictures import PICTURE_SUFFIXES, list_files, read_picture
    from roadseg_ros.io.pipeline import read_ahead
    from roadseg_ros.support.sampling import thin_out
    from roadseg_ros.training.picking import Candidate, pick_frames

    taken, gate = {path.stem.casefold() for path in folder.iterdir()}, NoveltyGate()
    predictor, stride = segmenter.predictor, _stride(source, count)

    def fresh(frames: Iterable[tuple[int, Frame]]) -> Iterator[tuple[int, Candidate]]:
        for number, frame in progress(frames, "Reading", math.ceil(source.count / stride) or None):
            picture = Picture(segmenter.keyframe(frame.image).bgr)
            is_new = gate.admit(picture) and _stem(source, frame).casefold() not in taken
            if is_new and (candidate := Candidate.of(predictor, picture)).usable:
                yield number, candidate

    with closing(read_ahead(source.select(lambda number: number % stride == 0))) as frames:
        kept = thin_out(fresh(frames), _CANDIDATES)
    if not kept:
        raise InputError(f"{source.path} has no usable frame that is not in {folder} already")
    pictures = (Picture(shrink(read_picture(p))) for p in list_files(folder, PICTURE_SUFFIXES))
    labelled = [Candidate.of(predictor, picture) for picture in pictures]
    numbers, candidates = zip(*kept)
    return {numbers[i] for i in pick_frames(candidates, count, labelled)}


def _save(frame: np.ndarray, path: Path, segmenter: Segmenter, rotation: int) -> Page:
    """Write the scene cropped and upright, as the model sees it, and outline it."""
    import cv2
    import numpy as np

    from roadseg_ros.io.datasets.outlines import trace_outlines

    area = segmenter.window(frame).area
    image, labels = (
        np.ascontiguousarray(np.rot90(each[area], -rotation // 90))
        for each in (frame, segmenter.segment(frame).labels)
    )
    _create(path, cv2.imencode(".png", image)[1].tobytes())
    return path.name, (image.shape[1], image.shape[0]), trace_outlines(labels, segmenter.classes)


def _create(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
