"""Scores over several seeds, as JSON and as a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from roadseg_ros.classes import Classes
from roadseg_ros.evaluation.metrics import Scores

_HEADLINES = {
    "average_error": "average error",
    "total_error": "total error",
    "mean_iou": "mean IoU",
    "obstacle_error": "obstacles as road",
}


def summarise(seeds: Sequence[Scores], classes: Classes) -> dict[str, Any]:
    """Means in percent, with standard deviations under `spread`; None where nothing is labelled."""

    def reduce(function: Any) -> dict[str, Any]:
        def number(values: Sequence[float]) -> float | None:
            return None if np.isnan(values).any() else round(float(function(values)), 3)

        result: dict[str, Any] = {n: number([getattr(s, n) for s in seeds]) for n in _HEADLINES}
        for name in ("class_errors", "iou"):
            columns = zip(*(getattr(s, name) for s in seeds), strict=True)
            result[name] = dict(zip(classes.names, map(number, columns), strict=True))
        return result

    return reduce(np.mean) | {"seeds": len(seeds), "spread": reduce(np.std)}


def _cells(summary: dict[str, Any]) -> dict[str, float | None]:
    cells = {title: summary[name] for name, title in _HEADLINES.items()}
    for group, suffix in (("class_errors", "error"), ("iou", "IoU")):
        # A class name is the user's text: it must not break the table or steer the terminal.
        cells |= {f"{repr(name)[1:-1]} {suffix} ": v for name, v in summary[group].items()}
    return cells


def format_table(summaries: dict[str, dict[str, Any]]) -> str:
    """A row for each measure and a column for each method."""
    columns = [["%", *_cells(next(iter(summaries.values())))]]
    for method, summary in summaries.items():
        pairs = zip(_cells(summary).values(), _cells(summary["spread"]).values(), strict=True)
        form = "{:.1f} ± {:.1f}" if summary["seeds"] > 1 else "{:.1f}"
        columns.append([method, *("-" if m is None else form.format(m, s) for m, s in pairs)])
    widths = [max(map(len, column)) for column in columns]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in zip(*columns, strict=True)
    )
