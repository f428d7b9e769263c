"""What the accuracy benchmarks share: the models, the streams and ways to play them."""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from benchmarks.build_models import data_folder
from roadseg_ros import AdaptiveSegmenter, AdaptSettings, Model, Segmenter
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.rules.choice import choose_rule
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.evaluation.protocols import run_stream, score
from roadseg_ros.io.datasets.dataset import Dataset

DOCS = Path(__file__).parents[1] / "docs"
SEEDS = (0, 1, 2)
STREAMS = ("paved-day", "paved-dusk", "offroad-mixed", "offroad-drive", "wide-town")
VEHICLES = ("vehicles-day", "vehicles-night")
MEASURES = {
    "Road IoU": lambda scores: scores.iou[ROAD],
    "Obstacles as road": lambda scores: scores.obstacle_error,
    "Road found": lambda scores: 100 - scores.class_errors[ROAD],
    "Average error": lambda scores: scores.average_error,
    "Mean IoU": lambda scores: scores.mean_iou,
}

model = cache(Model.load)


@cache
def frames(stream):
    return list(Dataset(data_folder() / stream))


def player(base, seed=0, constants=None, embed=None, **settings):
    """A stream whose rule has other `constants`, or whose teacher has this network."""
    adapt = AdaptSettings(seed=seed, teacher=embed is not None, **settings)
    stream = AdaptiveSegmenter(base)
    rule = replace(choose_rule(base, adapt, lambda _: embed), **constants or {})
    stream.adapter = Adapter(base, adapt, rule)
    return stream


def play(stream, examples):
    return run_stream(stream, examples, AdaptSettings().batch).scores


def frozen(base, examples, change=lambda image: image):
    segmenter = Segmenter(base.predictor)
    return score(lambda image: segmenter.segment_next(change(image)).labels, examples, ROAD_SCENE)


def measured(stream, name, seeds):
    """The mean of a measure, or NaN where the stream's labels cannot give it."""
    partly = {"dashcam": "Road found"} | dict.fromkeys(VEHICLES, "Obstacles as road")
    return (
        np.mean([MEASURES[name](s) for s in seeds]) if partly.get(stream, name) == name else np.nan
    )


def changes(stream, before, seeds):
    """A cell for each measure."""
    pairs = ([measured(stream, name, runs) for runs in ([before], seeds)] for name in MEASURES)
    return ["" if np.isnan(old) else f"{old:.1f} → {new:.1f}" for old, new in pairs]


def run_parts(parts):
    """Measure the parts that the command line names, or all, on two cores."""
    cv2.setNumThreads(1)
    with ProcessPoolExecutor(2, get_context("spawn"), cv2.setNumThreads, (1,)) as pool:
        for part in sys.argv[1:] or parts:
            parts[part](pool)
