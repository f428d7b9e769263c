"""Measure the tables of docs/accuracy.md.

Name parts to measure only those: python -m benchmarks.accuracy streams peer hazards
"""

from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from benchmarks.build_models import data_folder
from benchmarks.hazards import all_hazards, faint
from benchmarks.scoring import (
    DOCS,
    MEASURES,
    SEEDS,
    STREAMS,
    VEHICLES,
    changes,
    frames,
    frozen,
    measured,
    model,
    play,
    player,
    run_parts,
)
from benchmarks.tables import write_table
from benchmarks.twinlite import TwinLiteNet
from roadseg_ros import Segmenter
from roadseg_ros.classes import ROAD, ROAD_SCENE, UNKNOWN
from roadseg_ros.evaluation.protocols import score, score_fixed_mask
from roadseg_ros.frame.picture import at_cells
from roadseg_ros.io.frames.opening import open_source
from roadseg_ros.model.model import BUNDLED

PAGE = DOCS / "accuracy.md"
ALL_STREAMS = (*STREAMS, "dashcam", *VEHICLES)
ROAD_MEASURES = ("Road IoU", "Obstacles as road", "Road found")  # The peer has no sky.


def stream_row(name, stream):
    base, examples = model(name), frames(stream)
    seeds = [play(player(base, seed), examples) for seed in SEEDS[: 3 if name == "general" else 1]]
    return [stream, *changes(stream, frozen(base, examples), seeds)]


def streams_table(pool):
    for name in BUNDLED:
        rows = pool.map(partial(stream_row, name), ALL_STREAMS)
        write_table(PAGE, name, ["Stream", *MEASURES], rows)


def peer_row(stream):
    scores = score(TwinLiteNet().labels, frames(stream), ROAD_SCENE)
    values = (measured(stream, name, [scores]) for name in ROAD_MEASURES)
    return [stream, *("" if np.isnan(value) else f"{value:.1f}" for value in values)]


def peer_table(pool):
    write_table(PAGE, "peer", ["Stream", *ROAD_MEASURES], pool.map(peer_row, ALL_STREAMS))


def calibration_error(segmenter, examples):
    """The mean gap between confidence and accuracy, over 16 bins of confidence."""
    gaps, count = np.zeros(16), 0
    for example in examples:
        result = segmenter.segment(example.image)
        truth, labels, said = map(at_cells, (example.labels, result.labels, result.confidence))
        known = (truth != UNKNOWN) & (labels != UNKNOWN)
        gaps += np.bincount(said[known] // 16, (said / 255 - (labels == truth))[known], 16)
        count += known.sum()
    return 100 * np.abs(gaps).sum() / count


def conditions_row(stream):
    base, examples = model("general"), frames(stream)
    segmenter = Segmenter(base.predictor)
    grey = partial(cv2.cvtColor, code=cv2.COLOR_BGR2GRAY)
    runs = (
        score_fixed_mask(base, examples),
        frozen(base, examples, grey),
        frozen(base, examples, faint),
    )
    refused = sum(bool(segmenter.segment(faint(e.image)).problem) for e in examples)
    ious = (f"{scores.iou[ROAD]:.1f}" for scores in runs)
    return [stream, *ious, refused, f"{calibration_error(segmenter, examples):.1f}"]


def conditions_table(pool):
    header = [
        "Stream",
        "Fixed mask",
        "Grey",
        "Contrast 0.3",
        "Of those, refused",
        "Calibration error",
    ]
    write_table(PAGE, "conditions", header, pool.map(conditions_row, STREAMS))


def hazards_table(_):
    sets = ("paved-day", "paved-dusk", "offroad-mixed", "dashcam")
    scenes = [example.image for stream in sets for example in frames(stream)[3::6]]
    segmenters, rows = [Segmenter(model(name).predictor) for name in BUNDLED], []
    for hazard, pictures in all_hazards(frames, scenes).items():
        counts = sum(
            np.array(
                [np.bincount(s.segment(picture).labels[where], minlength=256) for s in segmenters]
            )
            for picture, where in pictures
        )
        shares = 100 * counts[:, [ROAD, UNKNOWN]] / counts.sum(axis=1, keepdims=True)
        rows.append([hazard, *(f"{share:.1f}" for share in shares.ravel())])
    header = [f"`{name}`: {what}" for name in BUNDLED for what in ("road", "unknown")]
    write_table(PAGE, "hazards", ["In the way", *header], rows)


def flicker(roads):
    return f"{100 * np.mean([(a ^ b).sum() / (a | b).sum() for a, b in pairwise(roads)]):.1f}"


def flicker_table(_):
    with open_source(data_folder() / "videos/test_video.mp4", None) as source:
        highway = [frame.image for frame in source]
    town, segmenter = frames("paved-video"), Segmenter(model("general").predictor)
    rows = [["The true labels", flicker([e.labels == ROAD for e in town]), "", "", ""]]
    for label in (segmenter.segment, segmenter.segment_next):
        clips = [e.image for e in town], highway
        cells = [flicker([label(image).labels == ROAD for image in clip]) for clip in clips]
        scores = score(lambda image, label=label: label(image).labels, town, ROAD_SCENE)
        rows.append(
            [
                f"`{label.__name__}`",
                *cells,
                f"{scores.iou[ROAD]:.1f}",
                f"{scores.obstacle_error:.1f}",
            ]
        )
    header = ["", "paved-video", "test_video.mp4", "paved-video: road IoU", "Obstacles as road"]
    write_table(PAGE, "flicker", header, rows)


if __name__ == "__main__":
    run_parts(
        {
            "streams": streams_table,
            "conditions": conditions_table,
            "hazards": hazards_table,
            "flicker": flicker_table,
            "peer": peer_table,
        }
    )
