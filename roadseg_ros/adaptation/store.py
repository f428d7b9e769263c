"""Adaptation state and snapshots on disk: one folder a namespace, one state a base model."""

from __future__ import annotations

import fcntl
import os
import time
from pathlib import Path
from urllib.parse import quote

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.errors import InputError, ModelError
from roadseg_ros.support.files import write_atomically
from roadseg_ros.support.limits import MAX_MODEL_BYTES


class Store:
    """Keeps the state of `adapter`. Methods raise OSError where the disk refuses."""

    def __init__(self, adapter: Adapter, root: str, namespace: str) -> None:
        default = Path(os.environ.get("ROS_HOME") or "~/.ros", "roadseg_ros")
        try:
            self.folder = Path(root or default).expanduser().absolute() / namespace.strip("/")
        except RuntimeError as error:
            raise InputError(f"state_dir: {root or default}: {error}") from error
        # Named after the base model, so that trying another model costs nothing that was learned.
        self.path = self.folder / f"{quote(adapter.predictor.base_id, safe='')}.state"
        self._adapter = adapter
        self._lock: int | None = None

    def restore(self) -> bool:
        """Resume the saved state, if any. An unusable one is set aside, with a ModelError."""
        if not self.path.exists():
            return False
        try:
            with self.path.open("rb") as file:
                self._adapter.restore(file.read(min(self.path.stat().st_size, MAX_MODEL_BYTES)))
        except ModelError as error:
            aside = self.path.with_suffix(f".{time.time_ns()}.refused")
            self.path.replace(aside)
            raise ModelError(f"{error}; it is kept as {aside}") from error
        return True

    @property
    def foreign_states(self) -> list[Path]:
        """States of other base models, such as an earlier release's. They are never touched."""
        return [path for path in sorted(self.folder.glob("*.state")) if path != self.path]

    def save(self) -> None:
        self._claim()
        for left_by_a_crash in self.folder.glob(f".{self.path.name}.*.tmp"):
            left_by_a_crash.unlink()
        write_atomically(self.path, self._adapter.state_bytes())

    def discard(self) -> None:
        """Remove the saved state. Unlike saving, this works on a full disk."""
        if self.path.exists():
            lock = self._claim()
            self.path.unlink()
            os.fsync(lock)

    def save_snapshot(self) -> Path:
        """Write the adapted model under a new name, and return that. Raises InputError if none."""
        if reason := self._adapter.why_unadapted:
            raise InputError(f"there is no adapted model to save: {reason}")
        self._claim()
        # Numbered, because a vehicle's clock may start from the same date at every boot.
        number = 1
        while (path := self.folder / f"snapshot-{number:03}.roadseg").exists():
            number += 1
        self._adapter.snapshot().save(path)
        return path

    def release(self) -> None:
        """Let another adapter write in the folder."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _claim(self) -> int:
        """Become the folder's only writer, until `release` or the end of the process."""
        self.folder.mkdir(parents=True, exist_ok=True)
        folder = os.open(self.folder, os.O_RDONLY)
        # The folder may have been deleted and made again since it was locked.
        self.release()
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            os.close(folder)
            raise OSError("another adapter writes there: give each its own state_dir") from error
        self._lock = folder
        return folder
