"""The rounds of GentleBoost (Friedman, Hastie and Tibshirani, 2000) for one class against all."""

from __future__ import annotations

import numpy as np

from roadseg_ros.support.jit import kernel

SEARCH_ROWS = 1024  # A stump is chosen on this many rows, drawn by weight, then fitted to all.
CANDIDATES = 32  # Features that a round tries.
_BLOCK = 64
_f = np.float32


@kernel
def _draw_rows(weights: np.ndarray, total: float, rows: np.ndarray) -> None:
    """Fill `rows` systematically by weight. Whole blocks are passed over by their sum."""
    gap = total / len(rows)
    ahead, found = np.random.random() * gap, 0
    for start in range(0, len(weights), _BLOCK):
        block, mass = weights[start : start + _BLOCK], _f(0)
        for i in range(len(block)):
            mass += block[i]
        if mass <= ahead:
            ahead -= float(mass)
            continue
        for i in range(len(block)):
            ahead -= block[i]
            while ahead < 0 and found < len(rows):
                rows[found] = start + i
                found += 1
                ahead += gap


@kernel
def _best_split(histograms: np.ndarray) -> tuple[int, int]:
    """The candidate and threshold of least squared error, from (candidate, value, sign) weights."""
    best, candidate, low, high = _f(-1), 0, 0, 0
    negative, positive = histograms[0, :, 0].sum(), histograms[0, :, 1].sum()
    tiny = _f(1e-5) * (negative + positive)
    for c in range(len(histograms)):
        mass, pull = _f(0), _f(0)
        for value in range(255):
            against, towards = histograms[c, value, 0], histograms[c, value, 1]
            if against + towards == 0:
                if candidate == c and high == value - 1:
                    high = value
                continue
            mass, pull = mass + towards + against, pull + towards - against
            rest_mass, rest_pull = positive + negative - mass, positive - negative - pull
            score = pull * pull / max(mass, tiny) + rest_pull * rest_pull / max(rest_mass, tiny)
            if score > best:
                best, candidate, low, high = score, c, value, value
    # Cut in the middle of a gap between the values.
    return candidate, (low + high) // 2


@kernel
def _fit_sides(
    column: np.ndarray, threshold: np.uint8, signs: np.ndarray, weights: np.ndarray
) -> tuple[np.float32, np.float32]:
    """The weighted mean sign at or below the threshold, and above it."""
    mass_low, pull_low, mass_high, pull_high = _f(1e-6), _f(0), _f(1e-6), _f(0)
    for i in range(len(weights)):
        high = weights[i] * _f(column[i] > threshold)
        low = weights[i] - high
        mass_low, pull_low = mass_low + low, pull_low + low * signs[i]
        mass_high, pull_high = mass_high + high, pull_high + high * signs[i]
    return pull_low / mass_low, pull_high / mass_high


@kernel
def _reweight(
    column: np.ndarray, threshold: np.uint8, low: np.float32, high: np.float32,
    signs: np.ndarray, scale: np.float32, weights: np.ndarray,
) -> float:  # fmt: skip
    """Multiply by `scale * exp(-sign * stump)`, and return the new total."""
    # exp(-sign * f) is cosh(f) - sign * sinh(f), which needs no exponential for each row.
    even_low, odd_low = scale * np.cosh(low), scale * np.sinh(low)
    even_high, odd_high = scale * np.cosh(high), scale * np.sinh(high)
    total = _f(0)
    for i in range(len(weights)):
        above = column[i] > threshold
        factor = (even_high if above else even_low) - signs[i] * (odd_high if above else odd_low)
        weights[i] = max(weights[i] * factor, _f(1e-12))  # Denormal numbers are slow.
        total += weights[i]
    return float(total)


@kernel
def boost(
    features: np.ndarray, columns: np.ndarray, signs: np.ndarray, weights: np.ndarray,
    rounds: int, seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Each round's feature, threshold, and values at or below and above it.

    `columns` is `features` transposed; `signs` (±1) and `weights`, which are used up, are float32.
    """
    np.random.seed(seed)
    n, n_features = features.shape
    feature, threshold = np.empty(rounds, np.uint16), np.empty(rounds, np.uint8)
    values = np.empty((rounds, 2), np.float32)
    order, rows = np.arange(n_features).astype(np.uint32), np.arange(min(n, SEARCH_ROWS))
    histograms = np.empty((min(CANDIDATES, n_features), 256, 2), np.float32)
    total = float(weights.sum())
    for r in range(rounds):
        for c in range(len(histograms)):
            other = np.random.randint(c, n_features)
            order[c], order[other] = order[other], order[c]
        if n > SEARCH_ROWS:
            _draw_rows(weights, total, rows)
        histograms[:] = 0
        for i in rows:
            row, side = features[i], np.uint8(signs[i] > 0)
            weight = _f(1) if n > SEARCH_ROWS else weights[i]
            for c in range(len(histograms)):
                histograms[c, row[order[c]], side] += weight
        candidate, threshold[r] = _best_split(histograms)
        feature[r] = order[candidate]
        column = columns[feature[r]]
        low, high = _fit_sides(column, threshold[r], signs, weights)
        values[r, 0], values[r, 1] = low, high
        total = _reweight(column, threshold[r], low, high, signs, _f(n / total), weights)
    return feature, threshold, values
