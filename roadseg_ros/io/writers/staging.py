"""Results that appear whole or not at all, and never in place of an input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from roadseg_ros.errors import InputError


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, from which a rename puts a finished file in its place."""
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".roadseg-", dir=parent.resolve()) as folder:
        yield Path(folder)


def check_replaceable(old: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace those of the files `old` that exist, unless asked; inputs, never."""
    # Compared by inode, which sees through links and file systems that ignore letter case.
    kept = {_identity(path) for path in inputs if path.exists()}
    existing = [path for path in old if path.exists()]
    for path in existing:
        if _identity(path) in kept:
            raise InputError(f"{path} is an input; choose another output")
        if path.is_dir():
            raise InputError(f"{path} is a folder; choose another output")
    if existing and not overwrite:
        raise InputError(f"{existing[0]} exists; choose another output, or add --overwrite")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
