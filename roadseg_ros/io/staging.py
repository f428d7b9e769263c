"""Results that appear whole or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, from which a rename puts a finished file in its place."""
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".roadseg-", dir=parent.resolve()) as folder:
        yield Path(folder)
