"""Exports that hold one mask a picture, and a list of what its colours or values are called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from roadseg_ros.classes import UNKNOWN
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import UNLABELLED, Color, Meaning
from roadseg_ros.io.datasets.base import Annotation, Contents, Item
from roadseg_ros.io.datasets.choice import BACKGROUND_NAME, ClassChoice
from roadseg_ros.io.datasets.folder import Folder
from roadseg_ros.io.datasets.pixels import Swatches, read_swatches
from roadseg_ros.io.datasets.shapes import drop_seams

_VOC_VOID = (224, 224, 192)


def gather_masks(
    kind: str, folder: Folder, choice: ClassChoice, masks: Mapping[Path, Path],
    pictures: Sequence[Path], names: Mapping[int, str], colors: Mapping[Color, str],
) -> Contents:  # fmt: skip
    """`masks` gives each picture's mask. What is called background in one was left undrawn."""

    def name_swatches(mask: Path) -> tuple[list[str | None], Swatches]:
        swatches = read_swatches(mask)
        if swatches.is_grey or not colors:
            keys = swatches.indices or [color[0] if color else 0 for color in swatches.colors]
            found = [(f"value {i}", names.get(i), i == UNKNOWN) for i in keys]
        else:
            seen = [color or (0, 0, 0) for color in swatches.colors]
            found = [(f"colour {c}", colors.get(c), c == _VOC_VOID) for c in seen]
        if strays := [what for what, name, is_void in found if name is None and not is_void]:
            raise InputError(f"{mask}: the export's list of classes lacks the {strays[0]}")
        return [name for _, name, _ in found], swatches

    def is_undrawn(name: str | None) -> bool:
        return name is not None and name.strip("_").lower() == BACKGROUND_NAME

    def read(mask: Path) -> Annotation:
        found, swatches = name_swatches(mask)
        meanings: list[Meaning] = [
            settled.undrawn if is_undrawn(name) else settled.meanings[name] if name else UNLABELLED
            for name in found
        ]
        labels = np.array([meaning.label for meaning in meanings], np.uint8)[swatches.places]
        drop_seams(labels, np.array([is_undrawn(name) for name in found])[swatches.places])
        marked = np.array([meaning.obstacle for meaning in meanings])
        return Annotation(labels, marked[swatches.places] if marked.any() else None)

    # The tools also write a blank mask for each picture that nobody has drawn on.
    shown = {
        p: {n for n in name_swatches(m)[0] if n and not is_undrawn(n)} for p, m in masks.items()
    }
    used = set().union(*shown.values())
    if not used:
        raise InputError(f"{folder.path}: nothing is drawn in this {kind} export")
    painted = {name: color for color, name in colors.items()}
    exported = {name: painted.get(name) for name in names.values() if name in used}
    settled = choice.settle_names(folder.path, exported, BACKGROUND_NAME)
    items = [
        Item(folder.name_of(picture), picture, mask, partial(read, mask))
        for picture, mask in masks.items()
        if shown[picture]
    ]
    unlabelled = [picture for picture in pictures if not shown.get(picture)]
    return Contents(kind, settled.classes, items, unlabelled, settled.undrawn_name)
