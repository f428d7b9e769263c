"""How each cell and its surroundings look, whatever the exposure and the colour cast."""

from __future__ import annotations

import cv2
import numpy as np

from roadseg_ros.features.planes import X, Y, below, byte, difference
from roadseg_ros.frame.picture import CELL, COLUMNS, HEIGHT, ROWS, WIDTH, Picture
from roadseg_ros.support.jit import kernel

# The planes of one scale. Three scales come first in the output, finest first.
TONE, RED_GREEN, YELLOW_BLUE, ENERGY, UPRIGHT, RADIAL, STEP_X, STEP_Y = range(8)
PER_SCALE = 8
GREY = 3 * PER_SCALE
N_APPEARANCE = 42
# Colour and texture alone: the planes that say nothing of where a cell is.
SURFACE = [*range(4), *range(PER_SCALE, PER_SCALE + 5), GREY, GREY + 2, GREY + 3, GREY + 17]

_POSITION = np.array([4 * Y, 3 * np.abs(2 * X - COLUMNS + 1), 3 * X], np.uint8)
_f = np.float32


@kernel
def gradient_sums(tones: np.ndarray) -> np.ndarray:
    """Each cell's summed absolute steps to the right, down, down-right and down-left."""
    sums = np.empty((4, ROWS, COLUMNS), np.float32)
    columns = np.empty(WIDTH, np.uint16)
    flat = tones.ravel()
    for direction, offset in enumerate((1, WIDTH, WIDTH + 1, WIDTH - 1)):
        for row in range(ROWS):
            columns[:] = 0
            for y in range(row * CELL, row * CELL + CELL):
                start = min(y, HEIGHT - 3) * WIDTH
                here, there = flat[start:], flat[start + offset :]
                for x in range(WIDTH):
                    columns[x] += np.uint8(max(here[x], there[x]) - min(here[x], there[x]))
            # The steps at either end of a row reach into another row.
            columns[0], columns[-1] = columns[1], columns[-2]
            out = sums[direction, row]
            for x in range(COLUMNS):
                i = CELL * x
                out[x] = np.int32(columns[i] + columns[i + 1] + columns[i + 2] + columns[i + 3])
    return sums


@kernel
def _describe_cells(colors: np.ndarray, gradients: np.ndarray, out: np.ndarray) -> None:
    """The finest scale. Roads are streaked towards the vanishing point; obstacles stand upright."""
    for y in range(ROWS):
        tone, up, down = colors[0, y], colors[0, max(y - 1, 0)], colors[0, min(y + 1, ROWS - 1)]
        dx, dy = gradients[0, y], gradients[1, y]
        falling, rising = gradients[2, y], gradients[3, y]
        for c in range(3):
            for x in range(COLUMNS):
                out[c, y, x] = byte(colors[c, y, x] + _f(128 if c else 0))
        for x in range(COLUMNS):
            out[ENERGY, y, x] = byte(_f(8) * np.sqrt(dx[x] + dy[x]))
            out[UPRIGHT, y, x] = byte(
                _f(128) + _f(160) * (dx[x] - dy[x]) / (dx[x] + dy[x] + _f(16))
            )
        for x in range(COLUMNS):
            side = _f(200) if x < COLUMNS // 2 else _f(-200)
            slant = (falling[x] - rising[x]) / (falling[x] + rising[x] + _f(16))
            out[RADIAL, y, x] = byte(_f(128) + side * slant)
        for x in range(COLUMNS):
            out[STEP_Y, y, x] = byte(_f(24) * np.sqrt(abs(up[x] - down[x])))
        for x in range(COLUMNS - 2):
            out[STEP_X, y, x + 1] = byte(_f(24) * np.sqrt(abs(tone[x] - tone[x + 2])))
        out[STEP_X, y, 0], out[STEP_X, y, -1] = out[STEP_X, y, 1], out[STEP_X, y, -2]


@kernel
def _scan_columns(planes: np.ndarray, out: np.ndarray) -> None:
    """What lies between a cell and the top, and between a cell and the vehicle."""
    tone, near_tone = planes[TONE], planes[PER_SCALE + TONE]
    steps_x, steps_y = planes[PER_SCALE + STEP_X], planes[PER_SCALE + STEP_Y]
    total, darkest = np.zeros(COLUMNS, np.float32), np.full(COLUMNS, 255, np.uint8)
    for y in range(ROWS):
        for x in range(COLUMNS):
            total[x] += _f(steps_x[y, x]) * _f(steps_x[y, x]) + _f(steps_y[y, x]) * _f(
                steps_y[y, x]
            )
            out[0, y, x] = byte(_f(0.25) * np.sqrt(total[x]))
        for x in range(COLUMNS):
            darkest[x] = min(darkest[x], tone[y, x])
            out[1, y, x] = tone[y, x] - darkest[x]
    total[:] = 0
    for y in range(ROWS - 1, -1, -1):
        if y >= ROWS - 7:  # A bonnet or a vignette often darkens the last rows.
            darkest[:] = 255
        for x in range(COLUMNS):
            darkest[x] = min(darkest[x], near_tone[y, x])
            out[2, y, x] = darkest[x]
        share = _f(2 / (ROWS - y))
        for x in range(COLUMNS):
            total[x] += _f(steps_x[y, x])
            out[3, y, x] = byte(total[x] * share)


@kernel
def _against_row(plane: np.ndarray, out: np.ndarray) -> None:
    for y in range(ROWS):
        offset = _f(128 - plane[y].sum() / COLUMNS)
        for x in range(COLUMNS):
            out[y, x] = byte(_f(plane[y, x]) + offset)


def describe_appearance(picture: Picture, out: np.ndarray) -> None:
    """Fill the N_APPEARANCE planes of `out`."""
    _describe_cells(picture.colors, gradient_sums(picture.tones), out)
    for i in range(PER_SCALE):
        cv2.blur(out[i], (5, 3), out[PER_SCALE + i])
        cv2.blur(out[i], (13, 7), out[2 * PER_SCALE + i])
    tone, energy = out[PER_SCALE + TONE], out[PER_SCALE + ENERGY]
    rest = out[GREY:]
    rest[0] = picture.grey_cells
    cv2.convertScaleAbs(picture.grey_cells, rest[1], 255 / (picture.brightest + 5))
    cv2.addWeighted(out[RED_GREEN], 1, out[TONE], 0, picture.cast[0], rest[2])
    cv2.addWeighted(out[YELLOW_BLUE], 1, out[TONE], 0, picture.cast[1], rest[3])
    rest[4], rest[5], rest[14] = _POSITION
    _scan_columns(out, rest[6:10])
    for i, cells in enumerate((-8, -3, 4), 10):
        rest[i] = difference(below(tone, cells), tone)
    rest[13] = below(energy, -5)
    _against_row(tone, rest[15])
    _against_row(energy, rest[16])
    # Zero throughout for a grey camera, which tells the trees not to ask about colour.
    cv2.blur(cv2.absdiff(out[YELLOW_BLUE], out[2 * PER_SCALE + YELLOW_BLUE]), (7, 7), rest[17])
