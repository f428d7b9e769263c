"""The thesis's two supporting studies. Draws their plots into docs/, and prints their figures.

Run: python -m benchmarks.studies size DATA
     python -m benchmarks.studies noise
"""

from __future__ import annotations

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from benchmarks.tables import format_table, write_table
from benchmarks.thesis import PAGE, frozen, score
from roadseg_ros.classes import UNKNOWN
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture, shrink
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.learners.boosting import GentleBoost
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.samples import Samples
from roadseg_ros.settings import LearnerSettings, TrainSettings
from roadseg_ros.training.fitting import train

TREES, DEPTHS = (1, 2, 4, 8, 16, 32, 64), (4, 8, 12, 16, 20, 24)
CORRUPTED, REPEATS = (0, 10, 20, 30, 40, 50, 60, 70), 5


def save(figure, name):
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        axes.set_ylim(bottom=0)
    figure.axes[0].legend()
    figure.savefig(PAGE.with_name(name), dpi=90)


def size(data):
    """Error and time of the patch forest on MSRC-21, against tree count and depth."""
    training = Dataset(data / "msrc-train")
    test = list(Dataset(data / "msrc-test", training.classes))
    plain = TrainSettings(features="patch", trees=1, augment=False, balance=0.0)
    model = train(training, training.classes, plain)
    rng = np.random.default_rng(0)
    pool = gather(model.predictor.features, training, rng)
    figure = Figure((11, 3.4), layout="constrained")
    panels, rows = figure.subplots(1, 3), []
    for depth in DEPTHS:
        settings, trees, seconds, results = LearnerSettings(trees=1, depth=depth), [], 0.0, []
        for count in TREES:
            start = time.process_time()
            while len(trees) < count:
                draw = partial(pool.draw, rng=rng)
                trees.append(Forest.grow_tree(draw, len(model.classes), settings, rng))
            seconds += time.process_time() - start
            predictor = replace(model.predictor, classifier=Forest(trees))
            scores, frames = score(
                frozen(replace(model, predictor=predictor), "none"), model.classes, test
            )
            results.append((scores.total_error, seconds, 1000 * np.median(frames)))
        for panel, values in zip(panels, zip(*results)):
            panel.plot(TREES, values, marker="o", label=f"depth {depth}")
        rows.append([depth, *(f"{error:.1f}" for error, *_ in results)])
    titles = "Total error, %", "Growing the trees, CPU s", "A frame, CPU ms"
    for panel, title in zip(panels, titles):
        panel.set(title=title, xlabel="Trees")
        panel.set_xscale("log", base=2)
        panel.set_xticks(TREES, map(str, TREES))
    save(figure, "forest-size.png")
    print(format_table(["Total error % at depth", *(f"{n} trees" for n in TREES)], rows))


def gather(features, examples, rng, per_frame=2000):
    """Labelled cells of every frame, so that all the forests grow from the same samples."""
    parts = []
    for example in examples:
        labels = cv2.resize(example.labels, (COLUMNS, ROWS), interpolation=cv2.INTER_NEAREST_EXACT)
        cells = rng.permutation(np.flatnonzero(labels != UNKNOWN))[:per_frame]
        parts.append(Samples.at(features.compute(Picture(shrink(example.image))), labels, cells, 1))
    return Samples.join(parts)


def digit_errors(percent, seed):
    """Test error of the forest and of GentleBoost, with that share of the labels permuted."""
    rng = np.random.default_rng(seed)
    pixels, digits = load_digits(return_X_y=True)
    everything = Samples((pixels * 15).astype(np.uint8), digits[:, None].astype(np.uint8))
    training, test = map(everything.take, np.split(rng.permutation(len(digits)), [1200]))
    chosen = rng.permutation(len(training))[: len(training) * percent // 100]
    training.labels[chosen] = training.labels[rng.permutation(chosen)]

    def bootstrap(_):
        return training.take(rng.integers(len(training), size=len(training)))

    classifiers = (
        Forest.fit(bootstrap, 10, LearnerSettings(trees=100, depth=15, min_leaf=3), rng),
        GentleBoost.fit(lambda _: training, 10, LearnerSettings(trees=100, depth=1), rng),
        GentleBoost.fit(lambda _: training, 10, LearnerSettings(trees=100, depth=15), rng),
    )
    guesses = (c.predict(test.features[None]).argmax(axis=0)[0] for c in classifiers)
    return [100 * np.mean(guess != test.classes) for guess in guesses]


def noise():
    """The forest against GentleBoost on handwritten digits, as labels are corrupted."""
    names = "Forest, 100 trees", "GentleBoost, 100 rounds", "GentleBoost, 1500 rounds"
    errors = np.array([[digit_errors(p, seed) for seed in range(REPEATS)] for p in CORRUPTED])
    figure = Figure((5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, mean, spread in zip(names, errors.mean(axis=1).T, errors.std(axis=1).T):
        axes.errorbar(CORRUPTED, mean, spread, marker="o", capsize=3, label=name)
    axes.set(xlabel="Training labels permuted, %", ylabel="Test error, %")
    save(figure, "label-noise.png")
    rows = [[n, *(f"{e:.1f}" for e in row)] for n, row in zip(names, errors.mean(axis=1).T)]
    write_table(
        PAGE, "noise", ["Error % with labels permuted", *(f"{p}%" for p in CORRUPTED)], rows
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    studies = parser.add_subparsers(dest="study", required=True)
    studies.add_parser("size", help=size.__doc__).add_argument("data", type=Path)
    studies.add_parser("noise", help=noise.__doc__)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    if args.study == "size":
        size(args.data)
    else:
        noise()


if __name__ == "__main__":
    main()
