"""Measure the tables of docs/adaptation.md and docs/teacher.md.

Name parts to measure only those:
python -m benchmarks.adapting drives weights following prior long paper teacher
"""

from itertools import cycle, islice, product
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks import drives
from benchmarks.build_models import build
from benchmarks.recorded_drives import Following, RecordedDrive, vehicle_rears
from benchmarks.scoring import (
    DOCS,
    MEASURES,
    SEEDS,
    STREAMS,
    VEHICLES,
    changes,
    frames,
    frozen,
    model,
    play,
    player,
    run_parts,
)
from benchmarks.tables import write_table
from roadseg_ros import AdaptSettings, Segmenter, TrainSettings
from roadseg_ros.adaptation.sources import scene_prior
from roadseg_ros.adaptation.sources.dinov2 import load_network
from roadseg_ros.classes import ROAD
from roadseg_ros.frame.example import Example
from roadseg_ros.model.model import BUNDLED
from roadseg_ros.settings import PAPER_TRAINING

PAGE = DOCS / "adaptation.md"


def drive_scores(name, drive, seed=0, constants=None):
    return drives.run(RecordedDrive(*drive), player(model(name), seed, constants))


def drives_table(pool):
    cases = [*product(["general"], drives.REPAINTED), *product(BUNDLED, drives.REAL)]
    rows = []
    for (name, (drive, paint)), (before, after) in zip(cases, pool.map(drive_scores, *zip(*cases))):
        cells = [f"{before[m]:.1f} → {after[m]:.1f}" if m in after else "" for m in drives.MEASURES]
        rows.append([name, drive, paint or "as it is", *cells])
    write_table(
        PAGE, "drives", ["Model", "Drive", "Road", *map(str.capitalize, drives.MEASURES)], rows
    )


def weights_table(pool):
    rows = []
    for title, constants in (("By the evidence", None), ("Uniform", {"sharpness": 0})):
        jobs = [
            [pool.submit(drive_scores, "general", d, seed, constants) for d in drives.REPAINTED]
            for seed in SEEDS
        ]
        path, verge = (
            np.mean([[job.result()[1][m] for job in seed] for seed in jobs], axis=1)
            for m in ("path", "verge")
        )
        rows.append([title, *(f"{p:.1f}" for p in path), f"{verge.mean():.1f}"])
    write_table(PAGE, "weights", ["Weights", *(f"Path, seed {s}" for s in SEEDS), "Verge"], rows)


def after_following(number, with_poses):
    """Before and after 40 keyframes behind one vehicle: on it, and on untouched frames."""
    drive = Following("straight", vehicle_rears()[number], 7 + number)
    base, stream = model("general"), player(model("general"))
    for i in range(drives.KEYFRAMES):
        drives.feed(drive, i, stream, with_poses)
    stream.finish()
    results = []
    for predictor in (base.predictor, stream.segmenter.predictor):
        on_it = Segmenter(predictor).segment(drive.image(50)).labels[drive.vehicle(50)]
        town, night = (
            frozen(base.with_predictor(predictor), frames(s)[::2])
            for s in ("paved-day", "vehicles-night")
        )
        results.append(
            [
                100 * np.mean(on_it == ROAD),
                town.obstacle_error,
                night.obstacle_error,
                town.iou[ROAD],
            ]
        )
    return results


def following_table(pool):
    rows = []
    for with_poses in (False, True):
        before, after = np.array(
            list(pool.map(after_following, range(10), [with_poses] * 10))
        ).swapaxes(0, 1)
        worst = [*(after - before).max(axis=0)[:3], (after - before).min(axis=0)[3]]
        cells = (
            f"{b:.1f} → {a:.1f} ({w:+.1f})" for b, a, w in zip(before.mean(0), after.mean(0), worst)
        )
        rows.append(["With poses" if with_poses else "Pictures alone", *cells])
    header = [
        "",
        "That vehicle as road",
        "paved-day: obstacles",
        "vehicles-night",
        "paved-day: road IoU",
    ]
    write_table(PAGE, "following", header, rows)


def without(weight, stream):
    with patch.object(scene_prior, weight, 0):
        return play(player(model("general")), frames(stream)).average_error


def prior_table(pool):
    pieces = {
        "Likeness of road": "_ROAD_LIKENESS",
        "Likeness of sky": "_SKY_LIKENESS",
        "Brightness of sky": "_SKY_BRIGHTNESS",
    }
    rows = []
    for piece, weight in pieces.items():
        errors = list(pool.map(without, [weight] * len(STREAMS), STREAMS))
        rows.append([piece, *(f"{e:.1f}" for e in errors), f"{np.mean(errors):.2f}"])
    write_table(PAGE, "prior", ["Left out", *STREAMS, "Mean"], rows)


def standing(example, count, rng):
    """A frame as a waiting camera sees it: with noise, shake and drifting exposure."""
    for i in range(count):
        move = np.array([[1, 0, rng.normal(0, 0.3)], [0, 1, rng.normal(0, 0.3)]])
        image = cv2.warpAffine(example.image, move, None, borderMode=cv2.BORDER_REPLICATE)
        image = image * (1 + 0.1 * np.sin(i / 40)) + rng.normal(0, 2, image.shape)
        yield Example(image.clip(0, 255).astype(np.uint8), example.labels, example.obstacles)


def long_table(_):
    base, stream = model("general"), player(model("general"))
    for example in islice(cycle(e for s in (*STREAMS, "dashcam") for e in frames(s)), 2500):
        stream.process(example.image)
    rows = [[s, *changes(s, frozen(base, frames(s)), [play(stream, frames(s))])] for s in STREAMS]
    dusk = frames("paved-dusk")
    closest_car = max(dusk, key=lambda e: e.obstacles[180:, 160:320].sum())
    for example in standing(closest_car, 500, np.random.default_rng(0)):
        stream.process(example.image)
    cells = changes("paved-dusk", frozen(base, dusk), [play(stream, dusk)])
    write_table(
        PAGE, "long", ["Stream", *MEASURES], [*rows, ["paved-dusk, after standing", *cells]]
    )


def as_in_the_paper(seed):
    """Each rule's scores. The seed is training's too: this small forest varies a lot with it."""
    base = build(("paved-train",), TrainSettings(seed=seed, **PAPER_TRAINING))
    rules = ("none", "naive", "prior", "bayes")
    return [play(player(base, seed, adapt=r, paper=True), frames("offroad-mixed")) for r in rules]


def paper_table(pool):
    reported = {
        "none": (27.7, ""),
        "naive": (24.4, 17.0),
        "prior": (20.1, 15.5),
        "bayes": (21.0, 13.9),
    }
    results, rows = dict(zip(reported, zip(*pool.map(as_in_the_paper, SEEDS)))), []
    errors = {rule: [s.average_error for s in seeds] for rule, seeds in results.items()}
    for rule, seeds in results.items():
        mean, removed = np.mean(errors[rule]), 1 - np.mean(errors[rule]) / np.mean(errors["none"])
        by_class = [f"{e:.1f}" for e in np.mean([s.class_errors for s in seeds], axis=0)]
        rows.append(
            [
                rule,
                f"{mean:.1f} ± {np.std(errors[rule]):.1f}",
                f"{removed:.1%}",
                *by_class,
                *reported[rule],
            ]
        )
    header = ["`--adapt`", "Average error", "Removed", "Background", "Road", "Sky"]
    write_table(PAGE, "paper", [*header, "Thesis", "Short paper"], rows)


def taught_row(stream):
    base, examples = model("general"), frames(stream)
    taught = play(player(base, embed=load_network(AdaptSettings().teacher_model)), examples)
    return [stream, *changes(stream, frozen(base, examples), [taught])]


def teacher_table(pool):
    rows = pool.map(taught_row, (*STREAMS, VEHICLES[1]))
    write_table(DOCS / "teacher.md", "teacher", ["Stream", *MEASURES], rows)


if __name__ == "__main__":
    tables = drives_table, weights_table, following_table, prior_table, long_table, paper_table
    run_parts({table.__name__.removesuffix("_table"): table for table in (*tables, teacher_table)})
