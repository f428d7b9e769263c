"""Index, palette and colour label images, to class ids."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import UNLABELLED, Color, Legend, Meaning
from roadseg_ros.io.datasets.base import Annotation
from roadseg_ros.io.datasets.pixels import Swatches, read_swatches
from roadseg_ros.io.frames.pictures import naming

BLACK = (0, 0, 0)
_BACKGROUND_NAMES = ("background", "_background_")  # What CVAT and LabelMe leave black.
_MOST_WARNINGS = 5
_EIGHT_TO_SIXTEEN_BITS = 257

log = logging.getLogger(__name__)


class LabelReader:
    """Reads the label images of one data set. What black means depends on all its `files`."""

    def __init__(self, legend: Legend, classes: Classes, files: Sequence[Path]) -> None:
        self._legend, self._classes, self._files = legend, classes, files
        self._reported: set[Color] = set()
        self._painted: set[int] = set()
        self._surveyed = 0

    def read(self, path: Path) -> Annotation:
        """Class ids, and the obstacle pixels if the legend marks any."""
        swatches = self._read_swatches(path)
        with naming(path):
            ids = self._ids(swatches)
            if ids is None and set(swatches.visible) == {BLACK} and self._others_hold_ids:
                ids = swatches.indices or [0] * len(swatches.colors)
            if ids is None:
                meanings = [self._by_color(color, path) for color in swatches.colors]
                if BLACK in swatches.colors and BLACK not in self._legend.colors:
                    self._check_black_is_unlabelled()
            else:
                meanings = [UNLABELLED if i is None else self._by_value(i) for i in ids]
        labels = np.array([m.label for m in meanings], np.uint8)[swatches.places]
        if not self._legend.marks_obstacles:
            return Annotation(labels, None)
        return Annotation(labels, np.array([m.obstacle for m in meanings])[swatches.places])

    def _read_swatches(self, path: Path) -> Swatches:
        """The file's colours, less the scaling that an editor adds when it saves 16 bits."""
        swatches = read_swatches(path)
        samples = {sample for color in swatches.visible for sample in color}
        if max(samples, default=0) <= 255:
            return swatches
        scaled = not any(sample % _EIGHT_TO_SIXTEEN_BITS for sample in samples)
        if _all_grey(swatches.visible) and (not scaled or samples <= self._legend.values.keys()):
            return replace(swatches, is_grey=True)
        colors = [c and (c[0] >> 8, c[1] >> 8, c[2] >> 8) for c in swatches.colors]
        return replace(swatches, colors=colors)

    def _ids(self, swatches: Swatches) -> Sequence[int | None] | None:
        """The id of each swatch, or None if the image holds class colours."""
        if swatches.is_grey or self._holds_grey_ids(swatches.visible):
            return [color[0] if color else None for color in swatches.colors]
        if swatches.indices and self._holds_indices(swatches.indices, swatches.colors):
            return swatches.indices
        return None

    def _holds_grey_ids(self, colors: list[Color]) -> bool:
        """Whether this is an index image that an editor saved in colour."""
        legend, shades = self._legend, set(colors) - {BLACK}
        return (
            _all_grey(colors)
            and any(c[0] in legend.values for c in shades if c not in legend.colors)
            and all(c[0] in legend.values for c in shades if c in legend.colors)
        )

    def _holds_indices(self, indices: list[int], colors: list[Color | None]) -> bool:
        """Whether a palette image's classes are its indices, and its colours only for show.

        Optimisers and editors number a palette as they like, so this needs evidence.
        """
        legend = self._legend
        shown = {i: color for i, color in zip(indices, colors) if color and color != BLACK}
        listed = {i: legend.colors[color] for i, color in shown.items() if color in legend.colors}
        if not legend.colors:
            return True
        if shown and not listed:
            if all(color in (_voc_color(i), (i, i, i)) for i, color in shown.items()):
                return True
            raise InputError(
                f"no class has its palette's colour {next(iter(shown.values()))}; give classes or "
                "a mapping with these colours or, if the indices are ids, a mapping of only ids"
            )
        black = [i for i, color in zip(indices, colors) if color == BLACK]
        if not (listed and black) or len(listed) < len(shown) or BLACK in legend.colors:
            return False
        # Class colours beside black, which is either unlabelled or the class of its index.
        if not all(i in legend.values for i in indices):
            return False
        if all(legend.values[i] == meaning for i, meaning in listed.items()):
            return not any(self._is_painted(legend.values[i].label) for i in black)
        if legend.other_colors_unlabelled:
            return False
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

    def _check_black_is_unlabelled(self) -> None:
        legend = self._legend
        for label, name in enumerate(self._classes.names):
            # The set's own classes, all mapped, may simply have no background among them.
            if name not in _BACKGROUND_NAMES or (
                legend.other_colors_unlabelled
                and all(meaning.label != label for meaning in legend.colors.values())
            ):
                continue
            if not self._is_painted(label):
                raise InputError(
                    f"it has black, and no label of the set has the colour of {name}. If black is "
                    f"{name}, as CVAT exports it, give {name} the colour 0,0,0 in a classes.csv or "
                    "a mapping; if it is unlabelled, map 0,0,0 to ignore"
                )

    def _is_painted(self, label: int) -> bool:
        """Whether any image of the set has a colour of this class. Reads no further than needed."""
        while label != UNKNOWN and label not in self._painted and self._surveyed < len(self._files):
            swatches, known = self._read_swatches(self._files[self._surveyed]), self._legend.colors
            self._painted |= {known[c].label for c in swatches.visible if c in known}
            self._surveyed += 1
        return label in self._painted

    @cached_property
    def _others_hold_ids(self) -> bool:
        """How to read an image that is black all over: as the first that shows something else."""
        for path in self._files:
            swatches = self._read_swatches(path)
            if set(swatches.visible) - {BLACK}:
                with naming(path):
                    return self._ids(swatches) is not None
        return False


def _all_grey(colors: list[Color]) -> bool:
    return all(r == g == b for r, g, b in colors)


def _voc_color(index: int) -> Color:
    """PASCAL VOC's palette, which LabelMe uses: the index's bits are dealt to R, G and B."""
    r, g, b = (
        sum((index >> (3 * turn + channel) & 1) << (7 - turn) for turn in range(3))
        for channel in range(3)
    )
    return r, g, b
