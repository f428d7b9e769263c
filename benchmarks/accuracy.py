"""Measure every table of docs/accuracy.md and docs/teacher.md: `make accuracy`.

Name parts to measure only those: python -m benchmarks.accuracy streams paper weights long teacher
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from benchmarks.build_models import build, data_folder
from benchmarks.tables import write_table
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.rules.choice import choose_rule
from roadseg_ros.adaptation.sources.dinov2 import Teacher, load_network
from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.evaluation.protocols import run_stream, score, score_fixed_mask
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import Picture, shrink
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.model.model import Model
from roadseg_ros.refine.upsample import decide, upsample_labels
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import PAPER_TRAINING, AdaptSettings, TrainSettings

DOCS = Path(__file__).parents[1] / "docs"
PAGE = DOCS / "accuracy.md"
SEEDS = (0, 1, 2)
MODELS = ("general", "offroad", "paved")
STREAMS = ("offroad-mixed", "offroad-drive", "paved-dusk", "paved-day")
SHIFTS = [*(("paved", s) for s in STREAMS[:3]), *(("offroad", s) for s in STREAMS[2:])]


@cache
def model(name):
    return build(("paved-train",), TrainSettings()) if name == "paved" else Model.load(name)


@cache
def frames(stream):
    return list(Dataset(data_folder() / stream))


def player(base, seed=0, constants=None, teacher=None, **settings):
    adapt = AdaptSettings(seed=seed, teacher=teacher is not None, **settings)
    stream = AdaptiveSegmenter(base)
    rule = replace(choose_rule(base, adapt, lambda _: teacher), **constants or {})
    stream.adapter = Adapter(base, adapt, rule)
    return stream


def play(stream, examples):
    return run_stream(stream, examples, AdaptSettings().batch).scores


def frozen(base, examples, change=lambda image: image):
    segmenter = Segmenter(base.predictor)
    return score(lambda image: segmenter.segment(change(image)).labels, examples, ROAD_SCENE)


def adapted(name, stream, options):
    """The scores of each seed."""
    return [play(player(model(name), seed, **options), frames(stream)) for seed in SEEDS]


def mean(seeds, measure="average_error"):
    return np.mean([getattr(scores, measure) for scores in seeds], axis=0)


def spread(seeds):
    return f"{mean(seeds):.1f} ± {np.std([scores.average_error for scores in seeds]):.1f}"


def change(before, after):
    return "" if np.isnan(before) else f"{before:.1f} → {after:.1f}"


def streams_table(pool):
    jobs = {(m, s): pool.submit(adapted, m, s, {}) for m in MODELS for s in (*STREAMS, "dashcam")}
    rows, lanes, shifted = [], [], []
    for (name, stream), job in jobs.items():
        base, examples = model(name), frames(stream)
        fixed, before, after = (
            score_fixed_mask(base, examples),
            frozen(base, examples),
            job.result(),
        )
        road = before.class_errors[ROAD], mean(after, "class_errors")[ROAD]
        if stream == "dashcam":
            lanes.append([name, *(f"{100 - e:.1f}" for e in (fixed.class_errors[ROAD], *road))])
            continue
        grey = frozen(base, examples, lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        errors = [f"{scores.average_error:.1f}" for scores in (fixed, grey, before)]
        others = [
            change(getattr(before, m), mean(after, m)) for m in ("mean_iou", "obstacle_error")
        ]
        rows.append([name, stream, *errors, f"**{spread(after)}**", change(*road), *others])
        if (name, stream) in SHIFTS:
            shifted.append((before.average_error, mean(after)))
    header = ["Model", "Stream", "Fixed mask", "Frozen, grey", "Frozen", "Adapted"]
    write_table(PAGE, "streams", [*header, "Road missed", "Mean IoU", "Obstacles as road"], rows)
    write_table(PAGE, "lanes", ["Model", "Fixed mask", "Frozen", "Adapted"], lanes)
    before, after = np.mean(shifted, axis=0)
    row = [f"{before:.2f}", f"{after:.2f}", f"{1 - after / before:.0%}"]
    write_table(PAGE, "gain", ["Frozen", "Adapted", "Error removed"], [row])


def as_published(seed):
    """Each rule's scores. The seed is training's too: this small forest varies a lot with it."""
    base = build(("paved-train",), TrainSettings(seed=seed, **PAPER_TRAINING))
    rules = ("none", "naive", "prior", "bayes")
    return [play(player(base, seed, adapt=r, paper=True), frames("offroad-mixed")) for r in rules]


def paper_table(pool):
    published = {"none": (27.7, ""), "naive": (24.4, 17.0), "prior": (20.1, 15.5)}
    published["bayes"] = (21.0, 13.9)
    results, rows = dict(zip(published, zip(*pool.map(as_published, SEEDS)))), []
    for rule, seeds in results.items():
        removed = 1 - mean(seeds) / mean(results["none"])
        by_class = [f"{e:.1f}" for e in mean(seeds, "class_errors")]
        rows.append([rule, spread(seeds), f"{removed:.1%}", *by_class, *published[rule]])
    header = ["`--adapt`", "Average error", "Removed", "Background", "Road", "Sky"]
    write_table(PAGE, "paper", [*header, "Thesis", "Short paper"], rows)


def weights_table(pool):
    variants = {
        "16 particles, uniform weights": {"constants": {"sharpness": 0}},
        "One particle": {"particles": 1},
        "`--adapt naive`": {"adapt": "naive"},
        "`--adapt prior`": {"adapt": "prior"},
    }
    jobs = {v: [pool.submit(adapted, *pair, o) for pair in SHIFTS] for v, o in variants.items()}
    rows = []
    for variant, cases in jobs.items():
        errors = [mean(job.result()) for job in cases]
        rows.append([variant, *(f"{e:.1f}" for e in errors), f"{np.mean(errors):.2f}"])
    write_table(PAGE, "weights", ["Update", *(f"{m} on {s}" for m, s in SHIFTS), "Mean"], rows)


def standing(example, count, rng):
    """A frame as a waiting camera sees it: with noise, shake and drifting exposure."""
    for i in range(count):
        move = np.array([[1, 0, rng.normal(0, 0.3)], [0, 1, rng.normal(0, 0.3)]])
        image = cv2.warpAffine(example.image, move, None, borderMode=cv2.BORDER_REPLICATE)
        image = image * (1 + 0.1 * np.sin(i / 40)) + rng.normal(0, 2, image.shape)
        yield Example(image.clip(0, 255).astype(np.uint8), example.labels, example.obstacles)


def long_drive(name, seed):
    """The scores on each stream after 5,000 frames, and on dusk after a long wait in it."""
    stream = player(model(name), seed)
    tour = [example for s in (*STREAMS, "dashcam") for example in frames(s)]
    for example in islice(cycle(tour), 5000):
        stream.process(example.image)
    results = {f"{s}, after 5,000 frames": (s, play(stream, frames(s))) for s in STREAMS}
    dusk = frames("paved-dusk")
    closest_car = max(dusk, key=lambda e: e.obstacles[180:, 160:320].sum())
    for example in standing(closest_car, 500, np.random.default_rng(seed)):
        stream.process(example.image)
    return results | {"paved-dusk, after standing": ("paved-dusk", play(stream, dusk))}


def long_table(pool):
    jobs = {name: pool.submit(long_drive, name, seed) for name, seed in zip(MODELS, SEEDS)}
    rows = []
    for name, job in jobs.items():
        for case, (stream, after) in job.result().items():
            before = frozen(model(name), frames(stream))
            measures = ("average_error", "obstacle_error")
            rows.append(
                [name, case, *(change(getattr(before, m), getattr(after, m)) for m in measures)]
            )
    write_table(PAGE, "long", ["Model", "Stream", "Average error", "Obstacles as road"], rows)


def taught(base, stream):
    """For each system, its scores and its milliseconds of CPU: a frame, and a keyframe."""
    teacher = Teacher(base, lambda: load_network(AdaptSettings().teacher_model))
    examples, answers = frames(stream), {}

    def alone(image):
        picture = Picture(shrink(image))
        votes = answers[picture.bgr.tobytes()] = teacher(picture)
        return upsample_labels(votes, decide(votes)[0], picture.grey_cells, image)

    def timed(runs):
        start, seeds = time.process_time(), list(runs)
        return seeds, 1e3 * (time.process_time() - start) / len(seeds) / len(examples)

    def recalled(picture):
        return answers[picture.bgr.tobytes()]

    frozen(base, examples[:1])
    by_teacher, network = timed(score(alone, examples, ROAD_SCENE) for _ in [0])
    by_frozen, frame = timed(frozen(base, examples) for _ in [0])
    by_adapted, update = timed(play(player(base, seed), examples) for seed in SEEDS)
    by_taught, lesson = timed(play(player(base, s, teacher=recalled), examples) for s in SEEDS)
    return {
        "Frozen forest": (by_frozen, frame, 0),
        "Adapted forest": (by_adapted, frame, update - frame),
        "Taught forest": (by_taught, frame, lesson - frame + network),
        "Teacher alone": (by_teacher, network, 0),
    }


def teacher_table(pool):
    base = build(("paved-train",), TrainSettings(teacher=True))
    results = list(pool.map(taught, [base] * len(STREAMS), STREAMS))
    figure, rows = Figure((6.5, 3.6), layout="constrained"), []
    axes = figure.subplots()
    for system in results[0]:
        seeds, frame, keyframe = zip(*(result[system] for result in results))
        obstacles = mean(seeds[STREAMS.index("paved-dusk")], "obstacle_error")
        numbers = [*map(mean, seeds), obstacles, np.mean(frame)]
        rows.append([system, *(f"{n:.1f}" for n in numbers), f"{np.mean(keyframe):.0f}"])
        place = np.mean(frame), np.mean(numbers[: len(STREAMS)])
        axes.plot(*place, "o")
        axes.annotate(system, place, xytext=(7, -3), textcoords="offset points")
    axes.set(xscale="log", xlim=(0.5, 3000), ylim=(0, 10), ylabel="Average error, four streams (%)")
    axes.set_xlabel("CPU to label a frame (ms)")
    figure.savefig(DOCS / "teacher-cost.png", dpi=100)
    header = ["System", *STREAMS, "Dusk obstacles as road", "ms a frame", "ms a keyframe"]
    write_table(DOCS / "teacher.md", "teacher", header, rows)


PARTS = {
    "streams": streams_table,
    "paper": paper_table,
    "teacher": teacher_table,
    "weights": weights_table,
    "long": long_table,
}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    with ProcessPoolExecutor(2, get_context("spawn"), cv2.setNumThreads, (1,)) as workers:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](workers)
