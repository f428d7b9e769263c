"""A folder of pictures as a source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from roadseg_ros.io.frames.base import Decode, Frame, Source
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.pictures import read_picture


class FolderSource(Source):
    """Picture files, each named by its stem, or by its whole name where stems collide."""

    def __init__(self, path: Path, files: list[Path]) -> None:
        super().__init__(path, files)
        self.count = len(files)

    def _read(self) -> Iterator[Decode]:
        stems = Counter(file.stem for file in self.files)
        whole_names = {file.name for file in self.files}
        for file in self.files:
            clear = stems[file.stem] == 1 and file.stem not in whole_names
            yield partial(_decode, file, file.stem if clear else file.name)


def _decode(file: Path, name: str, scaler: BitScaler) -> Frame:
    return Frame(read_picture(file, scaler), name)
