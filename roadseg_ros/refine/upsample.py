"""From the cell grid to a full-size mask. Only the pixels between differing cells are looked at."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

from roadseg_ros.support.jit import kernel

_f = np.float32


@kernel
def decide(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's most probable class, and that probability out of 255."""
    n_classes, height, width = probabilities.shape
    flat = probabilities.reshape(n_classes, -1)
    labels, best = np.zeros(height * width, np.uint8), flat[0].copy()
    for k in range(1, n_classes):
        plane = flat[k]
        for i in range(len(best)):
            # Labels only rise, and a maximum is vectorised where a choice is not.
            labels[i] = max(labels[i], np.uint8(k * (plane[i] > best[i])))
        for i in range(len(best)):
            best[i] = max(best[i], plane[i])
    confidence = np.empty_like(labels)
    for i in range(len(best)):
        confidence[i] = np.int32(min(best[i], _f(1)) * _f(255) + _f(0.5))
    return labels.reshape(height, width), confidence.reshape(height, width)


@kernel
def calibrate(confidence: np.ndarray, labels: np.ndarray, table: np.ndarray) -> None:
    """Look each cell's confidence up in its label's row of the table. Works in place."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            confidence[y, x] = table[labels[y, x], confidence[y, x]]


@lru_cache(maxsize=16)
def _spans(cells: int, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """The first pixel after each cell's centre, and each pixel's way to the next centre, 0 to 1."""
    position = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    before = np.minimum(position.astype(np.int64), cells - 2)
    return np.searchsorted(before, np.arange(cells)), (position - before).astype(np.float32)


@kernel
def _split_block(
    margins: np.ndarray, greys: np.ndarray, first: int, second: int, pixels: np.ndarray,
    down: np.ndarray, across: np.ndarray, top: int, left: int, out: np.ndarray,
) -> None:  # fmt: skip
    """Share the pixels between four cell centres among two classes.

    The margin between the classes is interpolated, and then moved by how much lighter or darker the
    pixel is than interpolation predicts, as in a guided filter.
    """
    mean_grey, covariance, variance = (greys[0] + greys[1] + greys[2] + greys[3]) / 4, 0.0, 0.0
    for i in range(4):
        covariance += margins[i] * (greys[i] - mean_grey)
        variance += (greys[i] - mean_grey) ** 2
    slope = _f(covariance / (variance + (0.25 * mean_grey + 8) ** 2))
    m0, m1 = margins[0] - slope * greys[0], margins[1] - slope * greys[1]
    m2, m3 = margins[2] - slope * greys[2], margins[3] - slope * greys[3]
    green = np.uint64(pixels.shape[2] // 2)
    for j in range(len(down)):
        start, end = m0 + down[j] * (m2 - m0), m1 + down[j] * (m3 - m1)
        y = np.uint64(top + j)
        for i in range(len(across)):
            x = np.uint64(left + i)
            margin = start + across[i] * (end - start) + slope * _f(pixels[y, x, green])
            out[y, x] = first if margin > 0 else second


@kernel
def _label_pixels(
    probabilities: np.ndarray, labels: np.ndarray, greys: np.ndarray, pixels: np.ndarray,
    tops: np.ndarray, down: np.ndarray, lefts: np.ndarray, across: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    margins, corner_greys = np.empty(4, np.float32), np.empty(4, np.float32)
    for y in range(labels.shape[0] - 1):
        for x in range(labels.shape[1] - 1):
            first = labels[y, x]
            if first == labels[y, x + 1] == labels[y + 1, x] == labels[y + 1, x + 1]:
                continue
            second, rival = first, _f(-1)
            for i in range(1, 4):
                v, u = y + i // 2, x + i % 2
                if labels[v, u] != first and probabilities[labels[v, u], v, u] > rival:
                    second, rival = labels[v, u], probabilities[labels[v, u], v, u]
            for i in range(4):
                v, u = y + i // 2, x + i % 2
                margins[i] = probabilities[first, v, u] - probabilities[second, v, u]
                corner_greys[i] = greys[v, u]
            _split_block(
                margins, corner_greys, first, second, pixels, down[tops[y] : tops[y + 1]],
                across[lefts[x] : lefts[x + 1]], tops[y], lefts[x], out,
            )  # fmt: skip


def upsample_labels(
    probabilities: np.ndarray, labels: np.ndarray, greys: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """Labels for each pixel of `frame`, from the cells' probabilities, labels and grey values."""
    height, width = frame.shape[:2]
    tops, down = _spans(labels.shape[0], height)
    lefts, across = _spans(labels.shape[1], width)
    out = stretch(labels, height, width)
    # Contiguous and read-only whatever the frame, so that one compiled kernel serves them all.
    pixels = np.ascontiguousarray(frame).reshape(height, width, -1)
    pixels.flags.writeable = False
    _label_pixels(probabilities, labels, greys, pixels, tops, down, lefts, across, out)
    return out


def stretch(labels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Give each pixel the label of its cell."""
    return _stretch_rows(_stretch_columns(labels, _firsts(labels.shape[1], width)), height)


def upsample_confidence(confidence: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bilinear. Whole rows are blended, first of the turned grid, in half the time of a resize."""
    columns = _blend_rows(cv2.transpose(confidence), *_spans(confidence.shape[1], width))
    return _blend_rows(cv2.transpose(columns), *_spans(len(confidence), height))


@kernel
def _blend_rows(rows: np.ndarray, firsts: np.ndarray, ways: np.ndarray) -> np.ndarray:
    out = np.empty((len(ways), rows.shape[1]), np.uint8)
    start, step = np.empty(rows.shape[1], np.uint16), np.empty(rows.shape[1], np.uint16)
    for cell in range(len(rows) - 1):
        upper, lower = rows[cell], rows[cell + 1]
        for x in range(len(upper)):  # A step down wraps around, and the sum below wraps back.
            start[x], step[x] = 256 * upper[x] + 128, np.int32(lower[x]) - np.int32(upper[x])
        for y in range(firsts[cell], firsts[cell + 1]):
            row, way = out[y], np.uint16(256 * ways[y])
            for x in range(len(row)):
                row[x] = np.uint16(start[x] + way * step[x]) >> 8
    return out


@lru_cache(maxsize=16)
def _nearest(cells: int, pixels: int) -> np.ndarray:
    return (2 * np.arange(pixels) + 1) * cells // (2 * pixels)


@lru_cache(maxsize=16)
def _firsts(cells: int, pixels: int) -> np.ndarray:
    return np.searchsorted(_nearest(cells, pixels), np.arange(cells + 1))


@kernel
def _stretch_columns(labels: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """A row has few runs, so they are filled whole."""
    out = np.empty((len(labels), firsts[-1]), np.uint8)
    for y in range(len(labels)):
        row, start = labels[y], 0
        for x in range(1, len(row) + 1):
            if x == len(row) or row[x] != row[start]:
                out[y, firsts[start] : firsts[x]] = row[start]
                start = x
    return out


def _stretch_rows(rows: np.ndarray, height: int) -> np.ndarray:
    return rows.take(_nearest(len(rows), height), axis=0)
