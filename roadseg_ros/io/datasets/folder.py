"""The files of a data set, and which picture a label file means."""

from __future__ import annotations

import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.subfolders import list_files_below
from roadseg_ros.io.frames.pictures import PICTURE_SUFFIXES
from roadseg_ros.support.files import SHEET_ENDING

_SUFFIXES = (*PICTURE_SUFFIXES, ".json", ".xml", ".txt", ".csv")


class Folder:
    """A folder, or a zip file, which stays unpacked for as long as this object lives."""

    def __init__(self, path: Path) -> None:
        if path.is_file() and path.suffix.lower() == ".zip":
            self._scratch = TemporaryDirectory(prefix="roadseg-")
            path = _unpack(path, Path(self._scratch.name, path.name))
        if path.is_file():
            raise InputError(f"{path} is a file; name the data set's folder or its zip file")
        if not path.is_dir():
            raise InputError(f"{path}: no such folder")
        self.path = path

    def files(self, *suffixes: str) -> list[Path]:
        """The files at any depth that have one of these lower-case suffixes, in name order."""
        return [path for path in self._files if path.suffix.lower() in suffixes]

    def named(self, name: str) -> list[Path]:
        """The files at any depth that have this lower-case name."""
        return [path for path in self._files if path.name.lower() == name]

    @cached_property
    def pictures(self) -> list[Path]:
        """Every picture file."""
        return [p for p in self.files(*PICTURE_SUFFIXES) if not p.name.endswith(SHEET_ENDING)]

    def name_of(self, picture: Path) -> str:
        """What its example is called."""
        return picture.relative_to(self.path).with_suffix("").as_posix()

    def find_picture(self, label_file: Path, name: str) -> Path | None:
        """The picture that `label_file` calls `name`, wherever the tool or the user has put it."""
        wanted = PureWindowsPath(name.casefold())  # It takes both kinds of slash.

        def fit(path: Path) -> tuple[int, int, bool, bool]:
            parts = [part.casefold() for part in path.parts]
            return (
                _shared(parts[-2::-1], wanted.parts[-2::-1]),
                _shared(path.parent.parts, label_file.parent.parts),
                # instances_train.json labels images/train/, and not a tool's previews.
                path.parent.name in label_file.stem or "images" in path.parent.name.lower(),
                parts[-1] == wanted.name,
            )

        # Some formats leave the suffix out, and users convert pictures after labelling them.
        found = self._by_stem.get(wanted.name) or self._by_stem.get(wanted.stem, [])
        found = sorted(found, key=fit, reverse=True)
        if len(found) > 1 and fit(found[0]) == fit(found[1]):
            raise InputError(f"{label_file}: {name!r} could be {found[0]} or {found[1]}")
        return next(iter(found), None)

    def picture(self, label_file: Path, name: str) -> Path:
        """`find_picture`, for one that must be there."""
        if picture := self.find_picture(label_file, name):
            return picture
        raise InputError(
            f"{label_file}: its picture {name!r} is missing; export with the pictures, or copy "
            "them into the export's folder"
        )

    @cached_property
    def _files(self) -> list[Path]:
        return list_files_below(self.path, _SUFFIXES)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.pictures:
            if not path.parent.name.startswith("Segmentation"):  # VOC's masks share the stems.
                index[path.stem.casefold()].append(path)
        return index


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """How many parts both begin with."""
    return [*(a == b for a, b in zip(one, other)), False].index(False)


def _unpack(archive: Path, target: Path) -> Path:
    try:
        with zipfile.ZipFile(archive) as packed:
            size = sum(entry.file_size for entry in packed.infolist())
            if size > shutil.disk_usage(target.parent).free / 2:
                raise InputError(f"{archive} holds {size >> 20} MiB; unpack it where there is room")
            target.mkdir()
            packed.extractall(target, [n for n in packed.namelist() if "__MACOSX" not in n])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive}: it cannot be unpacked ({error})") from error
    inside = list(target.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else target
