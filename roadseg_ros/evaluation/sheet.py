"""A contact sheet: frames beside their labels, a model's labels and its mistakes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import cv2
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.paint import overlay
from roadseg_ros.frame.picture import HEIGHT, WIDTH
from roadseg_ros.training.variations import shrunk

_COLUMNS = 4
_UNSAFE, _WRONG = (255, 0, 0), (255, 220, 0)


@dataclass(frozen=True)
class Row:
    """Small RGB pictures with their titles, and the share of labelled pixels that is wrong."""

    tiles: list[tuple[str, np.ndarray]]
    wrong: float = 0.0


def make_row(example: Example, predicted: np.ndarray, classes: Classes) -> Row:
    """A labelled frame, and what a model that never saw it made of it."""
    small, labels = shrunk(example), shrunk(Example(example.image, predicted)).labels
    known = small.labels != UNKNOWN
    wrong = known & (labels != small.labels)
    unsafe = classes.where(Role.DRIVABLE, labels) & ~classes.where(Role.DRIVABLE, small.labels)
    mistakes = np.dstack([cv2.cvtColor(small.image, cv2.COLOR_BGR2GRAY)] * 3)
    mistakes[wrong], mistakes[wrong & unsafe] = _WRONG, _UNSAFE
    share = wrong.sum() / max(known.sum(), 1)
    tiles = [
        (example.name[-36:], small.image[..., ::-1]),
        ("its labels", overlay(small.image, small.labels, classes)),
        ("by a model that never saw it", overlay(small.image, labels, classes)),
        (f"{share:.0%} wrong; red is wrongly drivable", mistakes),
    ]
    return Row(tiles, share)


def draw_sheet(rows: Sequence[Row], unlabelled: Sequence[np.ndarray], classes: Classes) -> bytes:
    """A JPEG of the rows, and below them the overlays of frames that have no labels."""
    tiles = [tile for row in rows for tile in row.tiles]
    tiles += [("unlabelled, by the final model", picture) for picture in unlabelled]
    lines, legend = -(-len(tiles) // _COLUMNS), 0.3 * (1 + len(classes) // 8)
    height = lines * (HEIGHT / 100 + 0.25) + legend
    figure, out = Figure((_COLUMNS * WIDTH / 100, height), dpi=100), BytesIO()
    figure.subplots_adjust(0, legend / height, 1, 1 - 0.25 / height, 0.01, 25 / HEIGHT)
    with rc_context({"font.size": 8}):
        for place, (title, picture) in enumerate(tiles, 1):
            axes = figure.add_subplot(lines, _COLUMNS, place)
            axes.imshow(picture)
            axes.set_title(_plain(title), pad=3)
            axes.set_axis_off()
        patches = [Patch(color=np.divide(color, 255).tolist()) for color in classes.colors]
        # The space keeps Matplotlib from dropping a name that starts with an underscore.
        names = [f" {_plain(name)}" for name in classes.names]
        figure.legend(patches, names, loc="lower center", ncol=8, frameon=False)
        figure.savefig(out, format="jpg", pil_kwargs={"quality": 90})
    return out.getvalue()


def _plain(text: str) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")
