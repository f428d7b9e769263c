"""The adapter with its state on disk, as the adapter node's worker thread uses it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.store import Store
from roadseg_ros.errors import InputError, ModelError
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes.tuning import return_free_memory, returning_memory


class Learner:
    """Methods are for one thread at a time; any thread may read the attributes."""

    def __init__(
        self, adapter: Adapter, store: Store, persist: bool, publish: Callable[[Predictor], None]
    ) -> None:
        self.adapter, self._store, self.persists, self._publish = adapter, store, persist, publish
        self.status = adapter.status
        self.unsaved = self._saved_is_discarded = self._replaying = False
        self._saved_generation = 0
        self.disk_trouble = ""
        self.saved_at = -math.inf
        self.published_at = time.monotonic()

    def restore(self) -> str:
        """Start over, from the saved state if there is one, and say what happened."""
        self.adapter.reset()
        self.unsaved = self._saved_is_discarded = False
        if not self.persists:
            return "starting from the base model; the state is not saved"
        try:
            resumed = self._store.restore()
        except (ModelError, OSError) as error:
            self.disk_trouble = f"cannot resume the saved state: {error}"
            resumed = False
        self.status = self.adapter.status
        self._saved_generation = self.status.generation
        start = f"resuming generation {self.status.generation}" if resumed else "starting afresh"
        if not resumed and (others := self._store.foreign_states):
            start += (
                f", since {', '.join(path.name for path in others)} belongs to another base model;"
                " it is left alone, and can be given as the model to label as before"
            )
        return f"{start}; the state is kept in {self._store.path}"

    def start_replay(self) -> str:
        """Save what the vehicle has learned, and from now on leave that as it is."""
        self.save()
        self._replaying, self.unsaved = True, False
        return "a recording is being played: what it teaches is not saved"

    def end_replay(self) -> str:
        """Forget what the recording taught."""
        self._replaying, news = False, self.restore()
        self.announce()
        return f"the camera is live: {news}"

    def announce(self) -> None:
        self.status, self.published_at = self.adapter.status, time.monotonic()
        self._publish(self.adapter.predictor)

    def learn(self, keyframe: Keyframe) -> None:
        if self.adapter.learn(keyframe) is not None:
            self._changed()
            return_free_memory()  # Trees and samples come and go, and leave ever more gaps.
        self.status = self.adapter.status

    def save(self) -> None:
        """Save what is new. A full or read-only disk stops nothing, and is tried again later."""
        if not self.unsaved:
            return
        self.saved_at = time.monotonic()
        try:
            # First, because on a full disk the new state may fit only in the old one's place.
            if self._saved_is_discarded:
                self._store.discard()
                self._saved_is_discarded, self._saved_generation = False, 0
            with returning_memory():
                self._store.save()
        except OSError as error:
            self.disk_trouble = f"cannot save the state in {self._store.folder}: {error}"
        else:
            self.disk_trouble, self.unsaved = "", False
            self._saved_generation = self.adapter.status.generation

    def leave_disk(self) -> None:
        """Save, and make way for another adapter."""
        try:
            self.save()
        finally:
            self._store.release()

    def reset(self) -> str:
        self.adapter.reset()
        return self._went_back()

    def roll_back(self, unwanted: int) -> str:
        """Go back to before generation `unwanted`, which an update may have followed since."""
        self.adapter.roll_back()
        with suppress(InputError):  # No earlier one is kept. The answer names the generation.
            while self.adapter.status.generation >= unwanted:
                self.adapter.roll_back()
        return self._went_back()

    def save_snapshot(self) -> str:
        with returning_memory():
            return str(self._store.save_snapshot())

    def _changed(self) -> None:
        self.unsaved = self.persists and not self._replaying
        self.announce()

    def _went_back(self) -> str:
        generation = self.adapter.status.generation
        answer = f"now at generation {generation}"
        self._changed()
        if self._replaying:
            return f"{answer}; a replay leaves the saved state alone"
        self._saved_is_discarded |= self._saved_generation > generation
        self.save()  # At once: a power cut must not bring back the model that was thrown out.
        if self._saved_is_discarded:
            raise OSError(f"{answer}, but the next start will undo that: {self.disk_trouble}")
        return f"{answer}, but {self.disk_trouble}" if self.unsaved else answer
