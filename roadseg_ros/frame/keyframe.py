"""A frame that is kept to learn from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.frame.picture import HEIGHT, WIDTH


@dataclass(frozen=True, eq=False)
class Keyframe:
    """The small, upright picture of a frame, and when it was taken."""

    bgr: np.ndarray  # uint8 (HEIGHT, WIDTH, 3)
    valid: np.ndarray  # bool (HEIGHT, WIDTH): the pixels that are not masked.
    stamp_ns: int | None = None

    def to_bgra(self) -> np.ndarray:
        """The picture, with alpha 0 where it is masked."""
        return np.dstack([self.bgr, self.valid * np.uint8(255)])

    @classmethod
    def from_bgra(cls, bgra: np.ndarray, stamp_ns: int | None = None) -> Keyframe:
        """The inverse of `to_bgra`. Raises InputError for any other array."""
        if bgra.shape != (HEIGHT, WIDTH, 4) or bgra.dtype != np.uint8:
            raise InputError(
                f"a keyframe must be uint8 {(HEIGHT, WIDTH, 4)}, not {bgra.dtype} {bgra.shape}"
            )
        return cls(bgra[..., :3].copy(), bgra[..., 3] > 0, stamp_ns)
