"""Error against frames seen, and one frame's labels as the model adapts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from roadseg_ros.classes import Classes
from roadseg_ros.evaluation.protocols import Run
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.paint import overlay
from roadseg_ros.support.sampling import spread_over


def plot_errors(runs: Mapping[str, Sequence[Run]], measure: str, path: Path) -> None:
    """Each method's mean over seeds, in a band of one standard deviation."""
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for method, seeds in runs.items():
        errors = np.array([run.errors for run in seeds])
        frames, mean, spread = seeds[0].frames_seen, errors.mean(axis=0), errors.std(axis=0)
        axes.plot(frames, mean, marker=".", label=method)
        axes.fill_between(frames, mean - spread, mean + spread, alpha=0.2)
    axes.set(xlabel="Frames seen", ylabel=f"Average error {measure} (%)", ylim=(0, None))
    axes.legend()
    figure.savefig(path, dpi=110)


def plot_strip(
    runs: Mapping[str, Sequence[Run]], example: Example, classes: Classes, batch: int, path: Path
) -> None:
    """A row for each method: the true labels, then the first seed's after more and more frames."""
    first = next(iter(runs.values()))[0]
    steps = spread_over(len(first.strip), 6)
    height = 2.2 * example.labels.shape[0] / example.labels.shape[1] + 0.35
    figure = Figure((2.2 * (len(steps) + 1), height * len(runs)), layout="constrained")
    rows = figure.subplots(len(runs), len(steps) + 1, squeeze=False)
    for row, (method, seeds) in zip(rows, runs.items(), strict=True):
        panels = {"truth": example.labels}
        for step in steps:
            seen = min(step * batch, first.frames_seen[-1])
            panels[f"{method}, {seen} frames"] = seeds[0].strip[step]
        for axes, (title, labels) in zip(row, panels.items(), strict=True):
            axes.imshow(overlay(example.image, labels, classes))
            axes.set_title(title, fontsize=9)
            axes.set_axis_off()
    figure.savefig(path, dpi=110)
