"""The training frames at the picture's size, each in several variations, made on access."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import HEIGHT, WIDTH, shrink
from roadseg_ros.settings import TrainSettings
from roadseg_ros.support.progress import Progress
from roadseg_ros.support.sampling import spread_over
from roadseg_ros.training.augment import augment, augment_gently
from roadseg_ros.training.occluders import cut_obstacles

_KEPT_FRAMES = 1000  # At 0.4 MB each. Further frames are read again when needed.
_WANTED_VARIATIONS = 4000
_MOST_PER_FRAME = 16
_UNCHANGED_SHARE = 0.2


class Variations(Sequence[Example]):
    """`kept` holds an even selection of the frames, unchanged.

    A `gentle` share of the variations leaves the scene as it is. A frame has at most `most`.
    """

    def __init__(
        self, examples: Sequence[Example], classes: Classes, settings: TrainSettings,
        progress: Progress, gentle: float = 0.0, most: int = _MOST_PER_FRAME,
    ) -> None:  # fmt: skip
        self._examples, self._classes, self._settings = examples, classes, settings
        self._gentle = gentle
        chosen = spread_over(len(examples), _KEPT_FRAMES)
        self._kept = {i: self._read(i) for i in progress(chosen, "Reading")}
        self.kept = list(self._kept.values())
        # Nights, verges and traffic suit a vehicle's view, not photographs that seldom show a road.
        roads = [
            classes.where(Role.DRIVABLE, example.labels[::4, ::4]).any() for example in self.kept
        ]
        if np.mean(roads) < 0.5:
            self._classes = classes.with_drivable([])
        self._cutouts = [cutout for example in self.kept for cutout in cut_obstacles(example)]
        per_frame = min(math.ceil(_WANTED_VARIATIONS / len(examples)), most)
        self._per_frame = per_frame if settings.augment else 1

    def __len__(self) -> int:
        return len(self._examples) * self._per_frame

    def __getitem__(self, index: Any) -> Any:
        return self._vary(range(len(self))[index], self._settings.seed)

    def others(self, count: int) -> Iterator[Example]:
        """At most `count` variations that are not among those of the sequence."""
        return (self._vary(i, self._settings.seed + 1) for i in spread_over(len(self), count))

    def _vary(self, index: int, seed: int) -> Example:
        frame = index // self._per_frame
        example = self._kept.get(frame) or self._read(frame)
        rng = np.random.default_rng([seed, index])
        if self._settings.augment and rng.random() > _UNCHANGED_SHARE:
            vary = augment_gently if self._gentle and rng.random() < self._gentle else augment
            return vary(example, self._classes, self._cutouts, rng)
        return example

    def few(self) -> list[Example]:
        """Some frames as they are and a few variations, for a learner that is slow but robust."""
        unchanged = [self.kept[i] for i in spread_over(len(self.kept), 300)]
        return unchanged + [self[i] for i in spread_over(len(self), len(unchanged) // 8 + 1)]

    def _read(self, frame: int) -> Example:
        example = self._examples[frame]
        name = example.name or f"frame {frame}"
        if example.labels.shape != example.image.shape[:2]:
            raise InputError(f"{name}: the labels and the image differ in size")
        small = shrunk(example)
        strays = small.labels[(small.labels >= len(self._classes)) & (small.labels != UNKNOWN)]
        if len(strays):
            raise InputError(f"{name}: label {strays[0]} names no class")
        return small


def shrunk(example: Example) -> Example:
    """The example at the picture's size."""
    obstacles = None if example.obstacles is None else _shrink_mask(example.obstacles) > 0
    return Example(shrink(example.image), _shrink_mask(example.labels), obstacles, example.name)


def _shrink_mask(mask: np.ndarray) -> np.ndarray:
    exact = cv2.INTER_NEAREST_EXACT
    return cv2.resize(mask.astype(np.uint8), (WIDTH, HEIGHT), interpolation=exact)
