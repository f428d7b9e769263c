"""Writing a file so that a crash or a power cut leaves the old one or the new one."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

SHEET_ENDING = ".sheet.jpg"  # Of the contact sheet beside a model. It is no frame of a data set.


def write_atomically(path: str | Path, data: bytes) -> None:
    """Replace `path` by `data`. A killed writer may leave a `.NAME.*.tmp` file beside it."""
    path = Path(path)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
