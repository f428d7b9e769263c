"""Finding a data set's files below a folder, through symbolic links too."""

from __future__ import annotations

import logging
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from pathlib import Path

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.pictures import in_name_order, list_files

log = logging.getLogger(__name__)


def list_files_below(root: Path, suffixes: Collection[str]) -> list[Path]:
    """`list_files` for `root` and each folder below it, once however many links lead there."""
    files: list[Path] = []
    seen: set[Path] = set()
    # A link back up, to the data set or above it, would bring in its labels as pictures.
    above = {*root.resolve().parents, root.parent.resolve(), *root.parent.resolve().parents}
    waiting = deque([root])
    while waiting:
        folder = waiting.popleft()
        real = folder.resolve()
        if real in seen or (real in above and folder != root):
            continue
        seen.add(real)
        above.update(real.parents if folder.is_symlink() else ())
        files += list_files(folder, suffixes)
        for path in in_name_order(p for p in folder.iterdir() if not p.name.startswith(".")):
            if path.is_dir():
                # Links wait, so that a folder keeps its own name beside a link such as `latest`.
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            elif not path.exists():
                log.warning("%s: this link leads nowhere", path)
    return in_name_order(files)


class Partners:
    """The files below one folder that belong to the pictures below another, in any letter case."""

    def __init__(self, root: Path, suffixes: Collection[str]) -> None:
        self._suffixes = suffixes
        self._folders: dict[tuple[str, ...], list[Path]] = {(): [root]}
        self._files: dict[tuple[str, ...], dict[str, list[Path]]] = {}

    def find(self, picture: Path, subfolder: Path, stems: Iterable[str]) -> Path | None:
        """The file in `subfolder` that has the first of the lower-case `stems` to exist."""
        place = tuple(part.casefold() for part in subfolder.parts)
        if place not in self._files:
            self._files[place] = defaultdict(list)
            for folder in self._folders_at(place):
                for path in list_files(folder, self._suffixes):
                    self._files[place][path.stem.casefold()].append(path)
        found = next(filter(None, map(self._files[place].get, stems)), [None])
        if len(found) > 1:
            raise InputError(f"{picture}: both {found[0]} and {found[1]} could label it")
        return found[0]

    def _folders_at(self, place: tuple[str, ...]) -> list[Path]:
        if place not in self._folders:
            self._folders[place] = [
                path
                for parent in self._folders_at(place[:-1])
                for path in parent.iterdir()
                if path.name.casefold() == place[-1] and path.is_dir()
            ]
        return self._folders[place]
