"""Picks the reader for an input."""

from __future__ import annotations

from pathlib import Path

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.base import Frame, Source
from roadseg_ros.io.frames.folder import FolderSource
from roadseg_ros.io.frames.pictures import PICTURE_SUFFIXES, list_files
from roadseg_ros.io.frames.video import VIDEO_SUFFIXES, VideoSource

__all__ = ["BAG_SUFFIXES", "Frame", "Source", "bag_files", "open_source"]

BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd")


def bag_files(path: Path) -> list[Path]:
    """The storage files of the bag at `path`; none if it is no bag."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in BAG_SUFFIXES else []
    if (path / "metadata.yaml").exists() or not list_files(path, PICTURE_SUFFIXES):
        return list_files(path, BAG_SUFFIXES)
    return []


def open_source(path: Path | str, topic: str | None = None) -> Source:
    """A folder of pictures, one picture, a video or a bag. `topic` chooses a bag's camera."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if files := bag_files(path):
        from roadseg_ros.io.frames.bag import BagSource  # rosbags takes a while to load

        return BagSource(path, files, topic)
    if topic:
        raise InputError(f"{path} is no bag, so it has no topic {topic}")
    if path.is_dir():
        for folder in (path, path / "images"):
            if files := list_files(folder, PICTURE_SUFFIXES):
                return FolderSource(path, files)
        raise InputError(f"{path} holds no bag and no pictures ({', '.join(PICTURE_SUFFIXES)})")
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return FolderSource(path, [path])
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return VideoSource(path)
    known = ", ".join((*PICTURE_SUFFIXES, *VIDEO_SUFFIXES, *BAG_SUFFIXES[:3]))
    raise InputError(f"{path} is no picture, video or bag ({known})")
