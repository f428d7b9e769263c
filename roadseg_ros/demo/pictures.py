"""The demo's video frames and its plot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from roadseg_ros.classes import Classes
from roadseg_ros.frame.paint import overlay

_PANEL_SIDE, _BAR = 480, 26


def side_by_side(
    image: np.ndarray, panels: Mapping[str, np.ndarray], classes: Classes, footer: str
) -> np.ndarray:
    """The frame, then an overlay for each caption and its labels, above a line of text. RGB."""
    scale = _PANEL_SIDE / max(image.shape[:2])
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    camera = cv2.cvtColor(small, cv2.COLOR_GRAY2RGB if small.ndim == 2 else cv2.COLOR_BGR2RGB)
    columns = [np.vstack([_bar("camera", size[0]), camera])]
    for caption, labels in panels.items():
        tinted = overlay(small, cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST), classes)
        columns.append(np.vstack([_bar(caption, size[0]), tinted]))
    picture = np.hstack(columns)
    return np.vstack([picture, _bar(footer, picture.shape[1])])


def _bar(text: str, width: int) -> np.ndarray:
    bar = np.full((_BAR, width, 3), 24, np.uint8)
    cv2.putText(bar, text, (8, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255,) * 3, 1, cv2.LINE_AA)
    return bar


def plot(
    path: Path,
    title: str,
    measure: str,
    curves: Mapping[str, Sequence[float]],
    stretches: Sequence[str],
    generations: Sequence[int],
) -> None:
    """Each curve against the frame number, with a tick for every new model."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    for name, values in curves.items():
        window = np.ones(max(len(values) // 40, 1))
        known = np.isfinite(values)
        total = np.convolve(np.where(known, values, 0), window, "same")
        axes.plot(total / np.maximum(np.convolve(known, window, "same"), 1), label=name)
    swaps = np.flatnonzero(np.diff(generations)) + 1
    edge = axes.get_xaxis_transform()
    axes.plot(swaps, np.full(len(swaps), 0.02), "k|", transform=edge, label="new model")
    start = 0
    for name, frames in groupby(stretches):
        if name:
            axes.axvline(start, color="0.85", zorder=0)
            axes.text(start, 0.95, f" {name}", transform=edge, color="0.35")
        start += len(list(frames))
    axes.set(xlabel="frame", ylabel=measure, ylim=(0, max(axes.get_ylim()[1] * 1.12, 1)))
    axes.set_title(title.replace("$", r"\$"))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=110)
