"""Measure the tables of docs/own-site.md: `make own-site`.

    python -m benchmarks.own_site [--from MODEL] [few] [dinov2] [adapted] [knowledge] [picked]

The first three parts share a table, which is written only if all of them run.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.build_models import data_folder
from benchmarks.tables import format_table, write_table
from roadseg_ros import AdaptiveSegmenter, AdaptSettings, Classes, Model, Role, Segmenter
from roadseg_ros.adaptation.sources.dinov2 import load_network
from roadseg_ros.adaptation.unlabelled import label_frames
from roadseg_ros.classes import ROAD_SCENE, UNKNOWN
from roadseg_ros.cli.options import add_group, read_group
from roadseg_ros.cli.train_unlabelled import KEYFRAMES
from roadseg_ros.evaluation.protocols import run_stream, score
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import Picture, shrink
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.settings import TrainSettings
from roadseg_ros.support.sampling import thin_out
from roadseg_ros.training.fitting import draft_settings, train
from roadseg_ros.training.picking import Candidate, pick_frames

PAGE = Path(__file__).parents[1] / "docs/own-site.md"
PARTS = ("few", "dinov2", "adapted", "knowledge", "picked")
DRAWS = (0, 1, 2)
RECORDINGS = {
    "`campus`": ("campus", slice(None)),
    "`paved-train`, first drive": ("paved-train", slice(101)),
    "`paved-train`, second drive": ("paved-train", slice(101, None, 2)),
    "`rural-train`": ("rural-train", slice(None, None, 5)),
}


@cache
def campus():
    dataset = Dataset(data_folder() / "campus", drivable=["street", "sidewalk"])
    return dataset.classes, list(dataset)


def split(frames, chosen):
    return [frames[i] for i in sorted(chosen)], [f for i, f in enumerate(frames) if i not in chosen]


def five_and_others(draw):
    frames = campus()[1]
    return split(frames, np.random.default_rng(draw).choice(len(frames), 5, replace=False))


def frozen(model, frames):
    segmenter = Segmenter(model.predictor)
    return score(lambda image: segmenter.segment(image).labels, frames, model.classes)


def scribble(example, classes, rng, share=0.1):
    """Straight strokes 10 pixels wide that keep clear of edges; at least one in each class."""
    labels, strokes = example.labels, np.full_like(example.labels, UNKNOWN)
    masks = {k: (labels == k).view(np.uint8) for k in range(len(classes))}
    inner = {k: cv2.erode(mask, np.ones((5, 5), np.uint8)) > 0 for k, mask in masks.items()}
    places = {k: np.argwhere(mask)[:, ::-1] for k, mask in inner.items() if mask.any()}
    sizes, waiting = np.sqrt([len(each) for each in places.values()]), list(places)
    while waiting or (strokes != UNKNOWN).mean() < share:
        k = waiting.pop() if waiting else rng.choice(list(places), p=sizes / sizes.sum())
        middle, reach = rng.choice(places[k]), (rng.normal(0, 0.1, 2) * labels.shape[::-1])
        ends = [(middle + side * reach).astype(int).tolist() for side in (-1, 1)]
        strokes[(cv2.line(np.zeros_like(labels), *ends, (1,), 10) > 0) & inner[k]] = k
    return Example(example.image, strokes, classes.where(Role.OBSTACLE, strokes))


def cached_dinov2(name):
    """Every draw shows it much the same frames."""
    embed, tokens = load_network(name), {}

    def cached(bgr):
        if (key := bgr.tobytes()) not in tokens:
            tokens[key] = embed(bgr)
        return tokens[key]

    return cached


def five_frames(base, settings, parts):
    classes, frames = campus()
    keyframes = thin_out(
        map(Segmenter(base.predictor).keyframe, (f.image for f in frames)), KEYFRAMES
    )
    embed, results = cached_dinov2(settings.teacher_model) if "dinov2" in parts else None, {}
    for draw in DRAWS:
        five, others = five_and_others(draw)
        model, rng = train(five, classes, settings, base=base), np.random.default_rng(draw)
        found = {"Five frames": frozen(model, others)}
        if "few" in parts:
            strokes = [scribble(example, classes, rng) for example in five]
            scribbled = train(strokes, classes, settings, base=base)
            found["Scribbles on a tenth of their pixels"] = frozen(scribbled, others)
        if "adapted" in parts:
            adapt = AdaptSettings(seed=draw)
            stream = AdaptiveSegmenter(model, adapt)
            found["Five frames, adapting"] = run_stream(stream, others, adapt.batch).scores
        if embed:
            width = AdaptSettings().track_width
            guessed, _ = label_frames(keyframes, five, classes, settings, base, width, embed)
            taught = train(five, classes, settings, base=base, guessed=guessed)
            found["Five frames, `--unlabelled` with DINOv2"] = frozen(taught, others)
        for name, scores in found.items():
            results.setdefault(name, []).append(scores)
    rows = [
        [
            name,
            f"{np.mean([s.mean_iou for s in draws]):.1f}",
            ", ".join(f"{s.mean_iou:.1f}" for s in draws),
            *(f"{iou:.0f}" for iou in np.mean([s.iou for s in draws], axis=0)),
            f"{np.mean([s.obstacle_error for s in draws]):.1f}",
        ]
        for name, draws in results.items()
    ]
    return ["Labels", "Mean IoU", "Each draw", *classes.names, "Obstacles as drivable, %"], rows


def knowledge(base, settings):
    """The labels show no obstacle: those in the five frames are left unlabelled."""
    old, _ = campus()
    classes = Classes(("background", "street", "sidewalk"), ROAD_SCENE.colors).with_drivable(
        ["street", "sidewalk"]
    )
    table = np.full(UNKNOWN + 1, UNKNOWN, np.uint8)
    table[[old.names.index(name) for name in ("other", "street", "sidewalk")]] = 0, 1, 2
    tests = {
        name: [
            replace(e, labels=np.zeros_like(e.labels)) for e in Dataset(data_folder() / name)[::3]
        ]
        for name in ("vehicles-day", "vehicles-night")
    }
    errors = {"The network alone": [], "`--from`": []}
    for draw in DRAWS:
        five, others = five_and_others(draw)
        five = [Example(e.image, table[e.labels]) for e in five]
        sets = [[replace(e, labels=table[e.labels]) for e in others], *tests.values()]
        for start, found in zip((base.predictor.features, base), errors.values()):
            model = train(five, classes, draft_settings(settings), base=start)
            found.append([frozen(model, frames).obstacle_error for frames in sets])
    rows = [[name, *(f"{e:.1f}" for e in np.mean(found, axis=0))] for name, found in errors.items()]
    return ["Obstacles as drivable, %", "`campus`", *(f"`{name}`" for name in tests)], rows


def recording(name, part):
    """Its classes and frames. Marked vehicles and people become a class of their own."""
    if name == "campus":
        return campus()
    frames = Dataset(data_folder() / name)[part]
    if frames[0].obstacles is None:
        return ROAD_SCENE, frames
    classes = Classes((*ROAD_SCENE.names, "obstacle"), (*ROAD_SCENE.colors, (255, 0, 255)))
    return classes, [
        replace(f, labels=np.where(f.obstacles, np.uint8(3), f.labels)) for f in frames
    ]


def picked(base, settings):
    """Both choose among every other frame, and are scored on the frames in between."""
    rows = []
    for title, place in RECORDINGS.items():
        classes, frames = recording(*place)
        offered, scored = frames[1::2], frames[::2]
        pictures = (Picture(shrink(f.image)) for f in offered)
        choices = [pick_frames([Candidate.of(base.predictor, each) for each in pictures], 8)]
        choices += [
            ((np.arange(8) + at) * len(offered) / 8).astype(int) for at in (1 / 6, 0.5, 5 / 6)
        ]
        quick = draft_settings(settings)
        ours, *even = (
            frozen(train(split(offered, chosen)[0], classes, quick, base=base), scored).mean_iou
            for chosen in choices
        )
        rows.append(
            [title, f"{ours:.1f}", f"{np.mean(even):.1f}", f"{min(even):.1f}–{max(even):.1f}"]
        )
    return ["Mean IoU", "Picked", "Evenly spaced", "Over three offsets"], rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--from", dest="base", default="general")
    add_group(parser, TrainSettings)
    parser.set_defaults(features="learned")
    args = parser.parse_args()
    if strays := set(args.parts) - set(PARTS):
        parser.error(f"{strays} is none of {PARTS}")
    base, settings, parts = (
        Model.load(args.base),
        read_group(args, TrainSettings),
        args.parts or PARTS,
    )
    tables = {
        "five frames": (PARTS[:3], lambda: five_frames(base, settings, parts)),
        "knowledge": (["knowledge"], lambda: knowledge(base, settings)),
        "picked": (["picked"], lambda: picked(base, settings)),
    }
    for name, (own, measure) in tables.items():
        if set(own) <= set(parts):
            write_table(PAGE, name, *measure())
        elif set(own) & set(parts):
            print(format_table(*measure()), flush=True)


if __name__ == "__main__":
    main()
