"""Which files make up a bag."""

from __future__ import annotations

import re
from pathlib import Path, PurePath

from roadseg_ros.io.frames.pictures import PICTURE_SUFFIXES, in_name_order, list_files

# ROS 1 records to NAME.bag.active, and rosbag2 may pack a finished file as NAME.mcap.zstd.
BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".active")


def bag_files(path: Path) -> list[Path]:
    """The storage files at `path`, strays included; none if it is no bag."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in BAG_SUFFIXES else []
    if (path / "metadata.yaml").exists() or not list_files(path, PICTURE_SUFFIXES):
        return list_files(path, BAG_SUFFIXES)
    return []


def plain_name(file: PurePath) -> PurePath:
    """The name of a storage file that is finished and not packed."""
    return PurePath(file.stem if file.suffix.lower() in (".zstd", ".active") else file.name)


def without_copies(files: list[Path]) -> list[Path]:
    """Each part once: not the .zstd that was being made of it, nor `rosbag reindex`'s backup."""
    parts: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: len(file.name)):
        parts.setdefault(re.sub(r"\.orig(?=\.bag$)", "", plain_name(file).name), file)
    return in_name_order(parts.values())


def listed_parts(folder: Path, files: list[Path]) -> tuple[list[Path], list[str]]:
    """Those of `files` that metadata.yaml vouches for, and the names of the parts that are gone.

    Nothing else is taken from it: the storage files say it all, and it is written last, if ever.
    """
    import yaml

    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        listed = [plain_name(PurePath(path)).name for path in paths]
    except (OSError, KeyError, TypeError, ValueError, yaml.YAMLError):
        return [], []
    present = {plain_name(file).name: file for file in files}
    parts = [present[name] for name in dict.fromkeys(listed) if name in present]
    # A list that was written before the recording ended lacks the later parts of its series.
    series = {_series(name) for name in listed}
    later = [f for name, f in present.items() if name not in listed and _series(name) in series]
    return parts + later, [name for name in listed if name not in present] if parts else []


def _series(name: str) -> str:
    return re.sub(r"_\d+(?=\.\w+$)", "_#", name)
