"""Walking many trees at once, without branches.

A packed node is two words: its feature, and `left_child * 256 + 255 - threshold`. Adding the
feature's value to the second word carries into the child index exactly when the value is above the
threshold. A leaf names itself with a threshold of 255, so walking on from it changes nothing.
"""

from __future__ import annotations

import numpy as np

from roadseg_ros.jit import inline, kernel

LANES = 8  # Trees walked side by side, which hides the latency of each one's loads.
MAX_NODES = 2**24


@inline
def _step(nodes: np.ndarray, row: np.ndarray, node: np.uint64) -> np.uint64:
    return (np.uint64(nodes[node, 1]) + np.uint64(row[nodes[node, 0]])) >> np.uint64(8)


@inline
def _walk(nodes: np.ndarray, roots: np.ndarray, depth: int, row: np.ndarray) -> tuple:
    a, b, c, d, e, f, g, h = (
        roots[0], roots[1], roots[2], roots[3], roots[4], roots[5], roots[6], roots[7]
    )  # fmt: skip
    for _ in range(depth):
        a, b = _step(nodes, row, a), _step(nodes, row, b)
        c, d = _step(nodes, row, c), _step(nodes, row, d)
        e, f = _step(nodes, row, e), _step(nodes, row, f)
        g, h = _step(nodes, row, g), _step(nodes, row, h)
    return a, b, c, d, e, f, g, h


@kernel
def add_votes(
    nodes: np.ndarray, shares: np.ndarray, roots: np.ndarray, depth: int,
    features: np.ndarray, rows: np.ndarray, scale: np.float32, votes: np.ndarray,
) -> None:  # fmt: skip
    """For the given rows, add `scale` times the leaf shares of LANES trees to `votes` (k, n)."""
    for i in rows:
        a, b, c, d, e, f, g, h = _walk(nodes, roots, depth, features[i])
        for k in range(shares.shape[1]):
            total = shares[a, k] + shares[b, k] + shares[c, k] + shares[d, k]
            total += shares[e, k] + shares[f, k] + shares[g, k] + shares[h, k]
            votes[k, i] += np.float32(np.int32(total)) * scale


@kernel
def find_leaves(
    nodes: np.ndarray, roots: np.ndarray, depth: int, features: np.ndarray
) -> np.ndarray:
    """The packed index of the leaf that each row reaches in each of LANES trees: (n, LANES)."""
    leaves = np.empty((len(features), LANES), np.uint32)
    for i in range(len(features)):
        reached = _walk(nodes, roots, depth, features[i])
        for lane in range(LANES):
            leaves[i, lane] = reached[lane]
    return leaves
