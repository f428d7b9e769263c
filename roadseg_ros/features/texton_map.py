"""Textons: clusters of the responses to the 17 filters of Winn, Criminisi and Minka (2005)."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from roadseg_ros.support.jit import kernel

N_FILTERS, N_TEXTONS = 17, 400
STEP = 2  # Pixels between the places that are given a texton.
SCALE = 0.7  # The thesis's k, in pixels.
_BLOCK = 160


def filter_responses(bgr: np.ndarray) -> np.ndarray:
    """float32 (N_FILTERS, height / STEP, width / STEP)."""
    lab = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab).astype(np.float32))
    lightness = [cv2.GaussianBlur(lab[0], (0, 0), SCALE * k) for k in (1, 2, 4, 8)]
    colors = [cv2.GaussianBlur(c, (0, 0), SCALE * k) for c in lab[1:] for k in (1, 2, 4)]
    slopes = [
        cv2.Sobel(plane, -1, *order, ksize=1)
        for plane in lightness[1:3]
        for order in ((1, 0), (0, 1))
    ]
    blobs = [cv2.Laplacian(plane, -1) for plane in lightness]
    return np.array([r[::STEP, ::STEP] for r in (*lightness[:3], *colors, *slopes, *blobs)])


@kernel
def _nearest(responses: np.ndarray, directions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each column of `responses`, the index of the greatest `direction @ column + offset`."""
    nearest = np.empty(responses.shape[1], np.int32)
    block = np.zeros(N_FILTERS * _BLOCK, np.float32)
    best, winner = np.empty(_BLOCK, np.float32), np.zeros(_BLOCK, np.int32)
    scores = np.empty(_BLOCK, np.float32)
    for start in range(0, len(nearest), _BLOCK):
        count = min(_BLOCK, len(nearest) - start)
        for f in range(N_FILTERS):
            for i in range(count):
                block[f * _BLOCK + i] = responses[f, start + i]
        best[:] = -1e30
        for t in range(len(offsets)):
            direction, offset = directions[t], offsets[t]
            for i in range(_BLOCK):
                score = offset
                for f in range(N_FILTERS):
                    score += direction[f] * block[f * _BLOCK + i]
                scores[i] = score
            for i in range(_BLOCK):
                winner[i] = np.int32(t) if scores[i] > best[i] else winner[i]
                best[i] = max(best[i], scores[i])
        for i in range(count):
            nearest[start + i] = winner[i]
    return nearest


def k_means(
    points: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and each point's cluster."""
    from sklearn.cluster import MiniBatchKMeans  # Slow to import, and only training needs it.

    seed = int(rng.integers(2**31))
    found = MiniBatchKMeans(count, n_init=1, batch_size=4096, max_iter=20, random_state=seed)
    found.fit(points)
    return found.cluster_centers_.astype(np.float32), found.labels_


@dataclass(frozen=True, eq=False)
class Textons:
    """Scaling and the search for the nearest centre, folded into one affine score a texton."""

    directions: np.ndarray
    offsets: np.ndarray

    @classmethod
    def cluster(cls, responses: np.ndarray, rng: np.random.Generator) -> Textons:
        """Give each of (n, N_FILTERS) responses unit variance, and find the centres."""
        # The constant keeps a filter with no variance, such as colour in grey frames, finite.
        mean, spread = responses.mean(axis=0), responses.std(axis=0) + np.float32(0.01)
        centres, _ = k_means((responses - mean) / spread, N_TEXTONS, rng)
        directions = centres / spread
        return cls(directions, -directions @ mean - (centres * centres).sum(axis=1) / 2)

    def assign(self, responses: np.ndarray) -> np.ndarray:
        """The texton of each place in (N_FILTERS, ...) responses."""
        flat = np.ascontiguousarray(responses).reshape(N_FILTERS, -1)
        return _nearest(flat, self.directions, self.offsets).reshape(responses.shape[1:])
