"""Picks the reader for an input."""

from __future__ import annotations

from pathlib import Path

from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.files import BAG_SUFFIXES, bag_files
from roadseg_ros.io.frames.base import Source
from roadseg_ros.io.frames.folder import FolderSource
from roadseg_ros.io.frames.pictures import PICTURE_SUFFIXES, list_files

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".wmv", ".flv", ".ogv", ".3gp", ".h264", ".h265", ".hevc", ".mjpg", ".mjpeg"),
)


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
        from roadseg_ros.io.frames.video import VideoSource  # and so does FFmpeg

        return VideoSource(path)
    known = ", ".join((*PICTURE_SUFFIXES, *VIDEO_SUFFIXES, *BAG_SUFFIXES[:3]))
    raise InputError(f"{path} is no picture, video or bag ({known})")
