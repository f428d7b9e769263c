"""Four interleaved lattices of cells, for asking fewer trees about fewer cells."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from roadseg_ros.support.jit import kernel

_SURE = np.float32(0.88)


@lru_cache(maxsize=8)
def first_lattice(height: int, width: int) -> np.ndarray:
    """The flat indices of every other cell of every other row."""
    return np.arange(height * width, dtype=np.uint32).reshape(height, width)[::2, ::2].ravel()


@kernel
def fill_where_sure(votes: np.ndarray) -> np.ndarray:
    """Copy the first lattice's votes into each 2x2 block whose corners are all sure of one class.

    Returns the other three lattices' cells that still need votes: (3, blocks).
    """
    n_classes, height, width = votes.shape
    open_cells, count = np.empty((3, height * width // 4), np.uint32), 0
    for y in range(0, height, 2):
        below = min(y + 2, height - 2)
        for x in range(0, width, 2):
            right, sure = min(x + 2, width - 2), False
            for k in range(n_classes):
                upper = min(votes[k, y, x], votes[k, y, right])
                sure |= min(upper, min(votes[k, below, x], votes[k, below, right])) > _SURE
            if sure:
                for k in range(n_classes):
                    votes[k, y, x + 1] = votes[k, y + 1, x] = votes[k, y, x]
                    votes[k, y + 1, x + 1] = votes[k, y, x]
            else:
                cell = y * width + x
                open_cells[0, count], open_cells[1, count] = cell + 1, cell + width
                open_cells[2, count] = cell + width + 1
                count += 1
    return open_cells[:, :count].copy()
