"""The thesis's systems on MSRC-21 and on road frames. Rewrites the tables of docs/thesis.md.

Run: python -m benchmarks.thesis DATA [--only msrc|roads]
"""

from __future__ import annotations

import argparse
import resource
import time
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.tables import write_table
from roadseg_ros.evaluation.metrics import Confusion
from roadseg_ros.io.dataset import Dataset
from roadseg_ros.model.model import Model
from roadseg_ros.model.training import train
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import SegmentSettings, TrainSettings

PAGE = Path(__file__).parents[1] / "docs" / "thesis.md"
OPTIONS = {
    "default": {},
    # The thesis varies no frames. Drawing classes as often as they occur serves the total error.
    "plain": {"depth": 20, "augment": False, "balance": 0.0},
    "tuned": {"depth": 20, "trees": 64, "balance": 0.5},
}


@dataclass(frozen=True)
class System:
    features: str
    learner: str = "forest"
    refine: str = "none"
    options: str = "default"
    thesis: str = ""  # Its total and average error on MSRC-21.

    def cells(self):
        return [f"`{self.features}`", f"`{self.learner}`", f"`{self.refine}`"]


THESIS = [
    System("color", "forest", "none", "plain", "56.3 / 77.5"),
    System("patch", "forest", "none", "plain", "47.0 / 69.4"),
    System("patch", "structured", "none", "plain", "45.7 / 69.3"),
    System("texton", "forest", "none", "plain", "37.1 / 44.6"),
    System("texton", "forest", "crf", "plain", "26.9 / 36.6"),
    System("texton", "gentleboost", "none", "plain"),
    System("texton", "gentleboost", "crf", "plain"),
]
MSRC = [
    *THESIS,
    System("texton", "gentleboost", "crf", "tuned"),
    System("texton", refine="edge"),
    System("road", refine="edge"),
]
ROADS = [
    *(replace(system, options="default") for system in THESIS),
    System("walsh"),
    System("road"),
    System("road", refine="edge"),
    System("road", refine="crf"),
    System("road", "structured", "edge"),
    System("road", "gentleboost", "edge"),
]


def trained(systems, examples, classes):
    """Each system with its segmenter and its training's CPU seconds. Neighbours share a model."""
    previous = None
    for system in systems:
        options = OPTIONS[system.options]
        settings = TrainSettings(features=system.features, learner=system.learner, **options)
        if settings != previous:
            start = time.process_time()
            model = Model.from_bytes(train(examples, classes, settings).to_bytes())
            seconds, previous = time.process_time() - start, settings
        segmenter = Segmenter(model.predictor, SegmentSettings(refine=system.refine))
        segmenter.warm_up()
        yield system, segmenter, seconds


def score(segmenter, examples):
    """The scores on full-size labels, and the CPU seconds that each frame took."""
    confusion, seconds = Confusion(len(segmenter.classes), segmenter.classes.road), []
    for example in examples:
        start = time.process_time()
        labels = segmenter.segment(example.image).labels
        seconds.append(time.process_time() - start)
        confusion.add(labels, example)
    return confusion.scores(), seconds


def msrc(data):
    wall, cpu = time.perf_counter(), time.process_time()
    training = Dataset(data / "msrc-train")
    test, rows = list(Dataset(data / "msrc-test", training.classes)), []
    for system, segmenter, seconds in trained(MSRC, list(training), training.classes):
        scores, frames = score(segmenter, test)
        errors = f"{scores.total_error:.1f} / {scores.average_error:.1f}"
        times = f"{seconds:.0f} s", f"{sum(frames):.1f} s"
        rows.append([*system.cells(), system.options, errors, system.thesis, *times])
        print(*rows[-1], flush=True)
    header = ["Features", "Learner", "Refine", "Options", "Total / average error %", "Thesis"]
    write_table(PAGE, "msrc", [*header, "Training", f"Testing, {len(test)} images"], rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    spent = time.perf_counter() - wall, time.process_time() - cpu
    row = [*(f"{seconds:.0f} s" for seconds in spent), f"{peak:.1f} GB"]
    write_table(PAGE, "msrc-cost", ["Whole table, elapsed", "CPU", "Peak memory"], [row])


def roads(data):
    training = Dataset(data / "paved-train")
    streams, rows = {n: list(Dataset(data / n)) for n in ("paved-day", "offroad-mixed")}, []
    for system, segmenter, seconds in trained(ROADS, list(training), training.classes):
        (day, frames), (trails, _) = (score(segmenter, stream) for stream in streams.values())
        errors = [f"{s.total_error:.1f} / {s.average_error:.1f}" for s in (day, trails)]
        costs = f"{1000 * np.median(frames):.1f} ms", f"{seconds:.0f} s"
        rows.append([*system.cells(), *errors, f"{day.obstacle_error:.1f}", *costs])
        print(*rows[-1], flush=True)
    header = ["Features", "Learner", "Refine", *(f"`{name}`" for name in streams)]
    write_table(PAGE, "roads", [*header, "Obstacles called road %", "Frame", "Training"], rows)


def main():
    parts = {"msrc": msrc, "roads": roads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for name in [args.only] if args.only else parts:
            parts[name](args.data)


if __name__ == "__main__":
    main()
