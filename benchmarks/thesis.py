"""The thesis's systems on MSRC-21 and on road frames. Rewrites the tables of docs/thesis.md.

Run: python -m benchmarks.thesis DATA [--only msrc|roads|particles]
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
from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.evaluation.metrics import Confusion
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import SegmentSettings, TrainSettings
from roadseg_ros.support.registry import LEARNERS
from roadseg_ros.training.fitting import train

PAGE = Path(__file__).parents[1] / "docs" / "thesis.md"
OPTIONS = {
    "default": {"balance": 1.0},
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
    """Each system with its model and its training's CPU seconds. Neighbours share a model."""
    previous = None
    for system in systems:
        options = OPTIONS[system.options]
        settings = TrainSettings(features=system.features, learner=system.learner, **options)
        if settings != previous:
            start = time.process_time()
            model = Model.from_bytes(train(examples, classes, settings).to_bytes())
            seconds, previous = time.process_time() - start, settings
        yield system, model, seconds


def frozen(model, refine):
    """A function from frame to segmentation, with its kernels loaded."""
    segmenter = Segmenter(model.predictor, SegmentSettings(refine=refine))
    segmenter.warm_up()
    return segmenter.segment


def score(segment, classes, examples):
    """The scores on full-size labels, and the CPU seconds that each frame took."""
    confusion, seconds = Confusion(len(classes), classes.drivable), []
    for example in examples:
        start = time.process_time()
        labels = segment(example.image).labels
        seconds.append(time.process_time() - start)
        confusion.add(labels, example)
    return confusion.scores(), seconds


def errors(scores):
    return f"{scores.total_error:.1f} / {scores.average_error:.1f}"


def msrc(data):
    wall, cpu = time.perf_counter(), time.process_time()
    training = Dataset(data / "msrc-train")
    test, rows = list(Dataset(data / "msrc-test", training.classes)), []
    for system, model, seconds in trained(MSRC, list(training), training.classes):
        scores, frames = score(frozen(model, system.refine), model.classes, test)
        times = f"{seconds:.0f} s", f"{sum(frames):.1f} s"
        rows.append([*system.cells(), system.options, errors(scores), system.thesis, *times])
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
    for system, model, seconds in trained(ROADS, list(training), training.classes):
        segment = frozen(model, system.refine)
        (day, frames), (trails, _) = (score(segment, model.classes, s) for s in streams.values())
        costs = f"{1000 * np.median(frames):.1f} ms", f"{seconds:.0f} s"
        rows.append(
            [*system.cells(), errors(day), errors(trails), f"{day.obstacle_error:.1f}", *costs]
        )
        print(*rows[-1], flush=True)
    header = ["Features", "Learner", "Refine", *(f"`{name}`" for name in streams)]
    write_table(PAGE, "roads", [*header, "Obstacles called road %", "Frame", "Training"], rows)


def particles(data):
    training, rows = Dataset(data / "paved-train"), []
    stream = list(Dataset(data / "offroad-mixed"))
    systems = [System("road", learner, "edge") for learner in LEARNERS]
    for system, model, _ in trained(systems, list(training), training.classes):
        before, _ = score(frozen(model, system.refine), model.classes, stream)
        adaptive = AdaptiveSegmenter(model)
        adaptive.adapter.warm_up()
        after, frames = score(adaptive.process, model.classes, stream)
        update = sum(frames) / adaptive.adapter.status.generation
        rows.append([*system.cells()[:2], errors(before), errors(after), f"{update:.1f} s"])
        print(*rows[-1], flush=True)
    write_table(PAGE, "particles", ["Features", "Learner", "Frozen", "Adapting", "A batch"], rows)


def main():
    parts = {"msrc": msrc, "roads": roads, "particles": particles}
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
