"""Adaptation state and snapshots on disk: one folder a namespace, one state a base model."""

from __future__ import annotations

import os
import time
from pathlib import Path
from urllib.parse import quote

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.errors import ModelError
from roadseg_ros.support.files import write_atomically
from roadseg_ros.support.limits import MAX_MODEL_BYTES


class Store:
    """Keeps the state of `adapter`. Methods raise OSError where the disk refuses."""

    def __init__(self, adapter: Adapter, root: str, namespace: str) -> None:
        default = Path(os.environ.get("ROS_HOME") or "~/.ros", "roadseg_ros")
        self.folder = Path(root or default).expanduser().absolute() / namespace.strip("/")
        # Named after the base model, so that trying another model costs nothing that was learned.
        self.path = self.folder / f"{quote(adapter.predictor.base_id, safe='')}.state"
        self._adapter = adapter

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

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for left_by_a_crash in self.folder.glob(f".{self.path.name}.*.tmp"):
            left_by_a_crash.unlink()
        write_atomically(self.path, self._adapter.state_bytes())

    def save_snapshot(self) -> Path:
        """Write the adapted model under a new name, and return that."""
        self.folder.mkdir(parents=True, exist_ok=True)
        # Numbered, because a vehicle's clock may start from the same date at every boot.
        number = 1
        while (path := self.folder / f"snapshot-{number:03}.roadseg").exists():
            number += 1
        self._adapter.snapshot().save(path)
        return path
