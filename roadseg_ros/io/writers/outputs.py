"""Where labels go: a folder of masks, an overlay video or a bag."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from roadseg_ros.classes import Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.paint import overlay
from roadseg_ros.io.bags.files import BAG_SUFFIXES, bag_files
from roadseg_ros.io.frames.base import Frame, Source
from roadseg_ros.io.frames.opening import VIDEO_SUFFIXES
from roadseg_ros.io.frames.pictures import PICTURE_SUFFIXES, list_files
from roadseg_ros.io.writers.staging import scratch_folder

if TYPE_CHECKING:
    from roadseg_ros.segmenter import Segmentation

Write = Callable[[Frame, "Segmentation"], None]


def choose_format(path: Path, source: Source, wanted: str | None = None) -> str:
    """The output's kind: as `wanted`, or by its name, or else a bag for a bag and masks."""
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in (*PICTURE_SUFFIXES, ".bag", ".db3"):
        raise InputError(f"{path}: the output is a folder, a video or an .mcap file")
    named = "video" if suffix in VIDEO_SUFFIXES else "bag" if suffix == ".mcap" else None
    if wanted and named and wanted != named:
        raise InputError(f"{path} is the name of a {named}, but the format is {wanted}")
    if path.is_file() and not named:
        raise InputError(f"{path} is a file, not a folder")
    if not named and path.is_dir() and any(map(path.samefile, _folders_read(source))):
        raise InputError(f"{path} holds the input; choose another output")
    return wanted or named or ("bag" if bag_files(source.path) else "masks")


def _folders_read(source: Source) -> set[Path]:
    """Folders in which new files would become part of the input."""
    return {source.path, source.files[0].parent} if source.path.is_dir() else set()


def files_at_risk(path: Path, kind: str) -> list[Path]:
    """The files that an output of this kind may replace."""
    if not path.is_dir() or kind == "video":
        return [path]
    if kind == "masks":
        return list_files(path, (".png",))
    return [*list_files(path, BAG_SUFFIXES), path / "metadata.yaml"]


def open_output(
    path: Path, kind: str, source: Source, classes: Classes
) -> AbstractContextManager[Write]:
    """A function that takes each frame and its labels. Nothing is in place until the block ends."""
    if kind == "bag":
        from roadseg_ros.io.writers.bag import write_bag  # rosbags takes a while to load

        return write_bag(path, source.rate, classes)
    return _write_video(path, source.rate, classes) if kind == "video" else _write_masks(path)


@contextmanager
def _write_masks(folder: Path) -> Iterator[Write]:
    with scratch_folder(folder) as drafts:

        def write(frame: Frame, result: Segmentation) -> None:
            (drafts / f"{frame.name}.png").write_bytes(cv2.imencode(".png", result.labels)[1])

        yield write
        for draft in drafts.iterdir():
            draft.replace(folder / draft.name)


@contextmanager
def _write_video(path: Path, rate: float, classes: Classes) -> Iterator[Write]:
    from roadseg_ros.io.writers.video import VideoWriter  # FFmpeg takes a while to load

    with VideoWriter(path, rate) as video:

        def write(frame: Frame, result: Segmentation) -> None:
            video.write(overlay(frame.image, result.labels, classes), frame.time_ns)

        yield write
