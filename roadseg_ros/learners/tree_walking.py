"""Walking many trees over many rows, without branches.

A packed node is one word: its feature in the upper half, and `left_child * 256 + 255 - threshold`
in the lower. Adding the feature's value carries into the child index exactly when the value is
above the threshold. A leaf names itself with a threshold of 255, so walking on changes nothing.
"""

from __future__ import annotations

import numpy as np

from roadseg_ros.support.jit import inline, kernel

LANES = 8  # Trees that are walked together.
MAX_NODES = 2**24
_BLOCK = 32  # Rows that take each step together, which hides the latency of each one's loads.


@inline
def _walk(
    nodes: np.ndarray, roots: np.ndarray, depth: int, features: np.ndarray, rows: np.ndarray,
    at: np.ndarray,
) -> None:  # fmt: skip
    for j in range(len(rows)):
        for lane in range(LANES):
            at[j, lane] = roots[lane]
    for _ in range(depth):
        for j in range(len(rows)):
            row, places = features[rows[j]], at[j]
            for lane in range(LANES):
                node = nodes[places[lane]]
                total = np.uint64(np.uint32(node) + row[node >> np.uint64(32)])
                places[lane] = total >> np.uint64(8)


@kernel
def add_votes(
    nodes: np.ndarray, shares: np.ndarray, roots: np.ndarray, depth: int,
    features: np.ndarray, rows: np.ndarray, scale: np.float32, votes: np.ndarray,
) -> int:  # fmt: skip
    """For the given rows, add `scale` times the leaf shares of LANES trees to `votes` (k, n)."""
    # A camera frame pushes the trees out of the cache. Reading them in order brings them back much
    # faster than the walk would; the sum is returned only so that the reads are not dropped.
    first, last = roots[:: LANES - 1].astype(np.int64)
    end, touched = min(first + (last - first) * LANES // (LANES - 1), len(nodes)), 0
    if end - first < 64 * len(rows):
        for i in range(first, end, 8):
            touched += np.int64(nodes[i]) + shares[i, 0]
    at = np.empty((_BLOCK, LANES), np.uint32)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        _walk(nodes, roots, depth, features, block, at)
        for j in range(len(block)):
            for k in range(shares.shape[1]):
                total = 0
                for lane in range(LANES):
                    total += shares[at[j, lane], k]
                votes[k, block[j]] += np.float32(total) * scale
    return touched


@kernel
def find_leaves(
    nodes: np.ndarray, roots: np.ndarray, depth: int, features: np.ndarray
) -> np.ndarray:
    """The packed index of the leaf that each row reaches in each of LANES trees: (n, LANES)."""
    rows = np.arange(len(features)).astype(np.uint32)
    leaves = np.empty((len(features), LANES), np.uint32)
    for start in range(0, len(rows), _BLOCK):
        _walk(nodes, roots, depth, features, rows[start : start + _BLOCK], leaves[start:])
    return leaves
