"""Index, palette and colour label images, to class ids."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.legend import UNLABELLED, Color, Legend, Meaning
from roadseg_ros.io.frames.pictures import naming, open_picture

BLACK = (0, 0, 0)
_MOST_WARNINGS = 5

log = logging.getLogger(__name__)


class LabelReader:
    """Reads the label images of one data set."""

    def __init__(self, legend: Legend) -> None:
        self._legend = legend
        self._reported: set[Color] = set()

    def read(self, path: Path) -> tuple[np.ndarray, np.ndarray | None]:
        """Class ids (uint8), and the obstacle pixels (bool) if the legend marks any."""
        with naming(path):
            picture = open_picture(path.read_bytes())
            if picture.mode in ("P", "RGB", "RGBA", "LA"):
                places, meanings = self._read_colored(picture, path)
            else:
                values, places = _distinct(np.asarray(picture))
                meanings = [self._by_value(value) for value in values]
        labels = np.array([m.label for m in meanings], np.uint8)[places]
        if not self._legend.marks_obstacles:
            return labels, None
        return labels, np.array([m.obstacle for m in meanings])[places]

    def _read_colored(self, picture: Image.Image, path: Path) -> tuple[np.ndarray, list[Meaning]]:
        pixels = np.array(picture.convert("RGBA")).view("<u4")[..., 0]
        indices: list[int] = []
        if picture.mode == "P":
            indices, places = _distinct(np.asarray(picture))
            shown = np.empty(len(indices), pixels.dtype)
            shown[places] = pixels
            codes = shown.tolist()
        else:
            codes, places = _distinct(pixels)
        colors = [(code & 255, code >> 8 & 255, code >> 16 & 255) for code in codes]
        opaque = [code >> 24 > 0 for code in codes]
        visible = [color for color, seen in zip(colors, opaque) if seen]

        if self._holds_grey_ids(visible):
            meanings = [self._legend.values.get(color[0], UNLABELLED) for color in colors]
        elif indices and self._holds_indices(indices, colors):
            return places, [self._by_value(index) for index in indices]
        else:
            meanings = [self._by_color(c if s else None, path) for c, s in zip(colors, opaque)]
        return places, [m if seen else UNLABELLED for m, seen in zip(meanings, opaque)]

    def _holds_grey_ids(self, colors: list[Color]) -> bool:
        """Whether this is an index image that an editor saved in colour."""
        return all(r == g == b and r in self._legend.values for r, g, b in colors) and any(
            color != BLACK and color not in self._legend.colors for color in colors
        )

    def _holds_indices(self, indices: list[int], colors: list[Color]) -> bool:
        """Whether a palette image's classes are its indices, and its colours only for show."""
        legend = self._legend
        listed = [(i, color) for i, color in zip(indices, colors) if color in legend.colors]
        if not listed:
            return len(legend.values) > 1
        if len(listed) == len(colors) or legend.other_colors_unlabelled:
            return False
        if not all(index in legend.values for index in indices):
            return False
        if all(legend.values[index] == legend.colors[color] for index, color in listed):
            return True
        if not any(color != BLACK for _, color in listed):
            return True
        raise InputError(
            "its palette's indices and colours name different classes; "
            "save it as a grey or an RGB image, or give a mapping of only ids or only colours"
        )

    def _by_value(self, value: int) -> Meaning:
        if value not in self._legend.values:
            raise InputError(f"unknown label value {value}; give classes or a mapping that has it")
        return self._legend.values[value]

    def _by_color(self, color: Color | None, path: Path) -> Meaning:
        if color in self._legend.colors:
            return self._legend.colors[color]
        if color is None or color == BLACK:
            return UNLABELLED
        if not self._legend.other_colors_unlabelled:
            raise InputError(f"unknown label colour {color}; give classes or a mapping that has it")
        if color not in self._reported and len(self._reported) < _MOST_WARNINGS:
            self._reported.add(color)
            log.warning("%s: no class has the colour %s, so it counts as unlabelled", path, color)
        return UNLABELLED


def _distinct(image: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The values that occur, and each pixel's place among them."""
    # Labels come in long runs, so only the first pixel of each run is sorted.
    flat = image.ravel()
    values = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))
    places = np.searchsorted(values, image)
    return values.astype(np.int64).tolist(), places
