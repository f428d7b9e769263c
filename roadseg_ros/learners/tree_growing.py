"""Growing one decision tree on uint8 features, from histograms."""

from __future__ import annotations

import numpy as np

from roadseg_ros.support.jit import kernel

LEAF = 65535  # In place of a feature index.
_BINS = 32
_PURE = 0.99  # Splitting on would change no decision, and small trees stay in the cache.
_SEARCH_ROWS = 384  # A split is chosen on this many of a node's rows, then applied to all.


@kernel
def _best_threshold(
    values: np.ndarray, labels: np.ndarray, totals: np.ndarray,
    histogram: np.ndarray, left: np.ndarray,
) -> tuple[float, int]:  # fmt: skip
    """The best Gini score of `value <= threshold`, over bins that span the values' range."""
    low, high = np.uint8(255), np.uint8(0)
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    span = np.int64(high) - np.int64(low)
    shift = 0
    while span >> shift >= min(_BINS, max(8, len(values) // 2)):
        shift += 1
    last = span >> shift
    histogram[: last + 1] = 0
    for i in range(len(values)):
        histogram[np.uint8((values[i] - low) >> shift), labels[i]] += 1
    left[:] = 0
    best, first_bin, last_bin = np.float32(0), 0, 0
    tiny = np.float32(1e-3)
    for b in range(last):
        n_left, n_right, squares_left, squares_right = tiny, tiny, np.float32(0), np.float32(0)
        for k in range(len(totals)):
            left[k] += np.float32(histogram[b, k])
            right = totals[k] - left[k]
            n_left += left[k]
            n_right += right
            squares_left += left[k] * left[k]
            squares_right += right * right
        score = squares_left / n_left + squares_right / max(n_right, tiny)
        if score > best:
            best, first_bin, last_bin = score, b, b
        elif score == best:
            last_bin = b
    # Cut in the middle of a gap between the classes.
    return float(best), int(low) + (((first_bin + last_bin + 2) << shift) >> 1) - 1


@kernel
def _partition(column: np.ndarray, rows: np.ndarray, threshold: int, spare: np.ndarray) -> int:
    """Move the rows with `value <= threshold` to the front, keeping order; return their count."""
    n_left, n_right = np.uint32(0), np.uint32(0)
    for i in range(len(rows)):
        row = rows[i]
        goes_right = np.uint32(column[row] > threshold)
        rows[n_left] = row
        spare[n_right] = row
        n_right = np.uint32(n_right + goes_right)
        n_left = np.uint32(n_left + np.uint32(1) - goes_right)
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return len(rows) - int(n_right)


@kernel
def grow(
    features: np.ndarray, labels: np.ndarray, n_classes: int,
    depth: int, min_leaf: int, candidates: int, seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Grow a tree; return each node's feature, threshold and class shares (of 255).

    `labels` is (n, p): each split is scored on a random one of the p columns, and the shares are
    those of the middle column. Nodes are in breadth-first order, so the children of the i-th split
    are nodes 2i + 1 and 2i + 2. Splits hold zero shares.
    """
    np.random.seed(seed)
    n, n_features = features.shape
    capacity = 2 * min(n // min_leaf + 1, 1 << depth)
    feature = np.full(capacity, LEAF, np.uint16)
    threshold = np.zeros(capacity, np.uint8)
    shares = np.zeros((capacity, n_classes), np.uint8)
    extent = np.zeros((capacity, 3), np.int64)  # First row, end row, level.
    rows, spare = np.arange(n).astype(np.uint32), np.empty(n, np.uint32)
    order = np.arange(n_features).astype(np.uint32)
    values = np.empty((candidates, _SEARCH_ROWS), np.uint8)
    some_labels = np.empty(_SEARCH_ROWS, np.uint8)
    histogram = np.empty((_BINS, n_classes), np.int32)
    totals, left = np.empty(n_classes, np.float32), np.empty(n_classes, np.float32)

    extent[0, 1] = n
    node, n_nodes = 0, 1
    while node < n_nodes:
        start, end, level = extent[node, 0], extent[node, 1], extent[node, 2]
        size, n_left = end - start, 0
        if level < depth and size >= 2 * min_leaf:
            for c in range(candidates):
                other = np.random.randint(c, n_features)
                order[c], order[other] = order[other], order[c]
            column, m = np.random.randint(labels.shape[1]), min(size, _SEARCH_ROWS)
            stride = (size << 16) // m
            totals[:] = 0
            for i in range(m):
                row = rows[start + ((i * stride) >> 16)]
                some_labels[i] = labels[row, column]
                totals[some_labels[i]] += 1
                for c in range(candidates):
                    values[c, i] = features[row, order[c]]
            best, best_feature, best_threshold = 0.0, -1, 0
            if totals.max() < _PURE * m:
                for c in range(candidates):
                    score, cut = _best_threshold(
                        values[c, :m], some_labels, totals, histogram, left
                    )
                    if score > best:
                        best, best_feature, best_threshold = score, order[c], cut
            if best_feature >= 0:
                n_left = _partition(
                    features[:, best_feature], rows[start:end], best_threshold, spare
                )
        if n_left > 0 and n_left < size and n_nodes + 2 <= capacity:
            feature[node], threshold[node] = best_feature, best_threshold
            extent[n_nodes, 0], extent[n_nodes, 1] = start, start + n_left
            extent[n_nodes + 1, 0], extent[n_nodes + 1, 1] = start + n_left, end
            extent[n_nodes, 2] = extent[n_nodes + 1, 2] = level + 1
            n_nodes += 2
        else:
            totals[:] = 0
            for i in range(start, end):
                totals[labels[rows[i], labels.shape[1] // 2]] += 1
            for k in range(n_classes):
                shares[node, k] = totals[k] * 255 / size + 0.5
        node += 1
    return feature[:n_nodes].copy(), threshold[:n_nodes].copy(), shares[:n_nodes].copy()
