"""The promises of docs/accuracy.md and docs/adaptation.md that are quick to check."""

from functools import cache, partial

import cv2
import numpy as np
import pytest

from benchmarks import drives, hazards
from benchmarks.recorded_drives import RecordedDrive
from roadseg_ros import AdaptiveSegmenter, AdaptSettings, Model, Segmenter
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.evaluation.protocols import run_stream, score
from roadseg_ros.io.datasets.dataset import Dataset


@pytest.fixture(scope="module")
def read(data):
    return cache(lambda name: list(Dataset(data / name)))


def frozen(model, examples, change=lambda image: image):
    segmenter = Segmenter(model.predictor)
    return score(lambda image: segmenter.segment(change(image)).labels, examples, ROAD_SCENE)


@pytest.mark.parametrize(
    ("stream", "iou"),
    [("paved-day", 92), ("paved-dusk", 87), ("offroad-mixed", 88), ("wide-town", 79)],
)
def test_the_default_model_finds_the_road_in_colour_in_grey_and_in_haze(read, general, stream, iou):
    scores = frozen(general, read(stream))
    assert scores.iou[ROAD] >= iou and not scores.obstacle_error > 2.5
    grey = partial(cv2.cvtColor, code=cv2.COLOR_BGR2GRAY)
    assert frozen(general, read(stream), grey).average_error <= 9
    assert frozen(general, read(stream), hazards.faint).iou[ROAD] >= scores.iou[ROAD] - 5


def test_it_finds_the_lanes_of_dashcams_and_not_their_vehicles(read, general):
    assert frozen(general, read("dashcam")).class_errors[ROAD] <= 5
    for stream in ("vehicles-day", "vehicles-night"):
        assert frozen(general, read(stream)).obstacle_error <= 1.5


def test_what_is_in_the_way_is_not_road(read, general):
    segmenter, scenes = Segmenter(general.predictor), [e.image for e in read("paved-day")[::9]]
    for name, pictures in hazards.all_hazards(read, scenes).items():
        called = [segmenter.segment(picture).labels[where] == ROAD for picture, where in pictures]
        assert np.concatenate(called).mean() <= 0.05, name


def test_offroad_keeps_off_the_traffic_of_a_town(read):
    scores = frozen(Model.load("offroad"), read("paved-day"))
    assert scores.obstacle_error <= 5 and scores.iou[ROAD] >= 85


def test_pictures_alone_help_at_dusk_and_do_no_harm(read, general):
    dusk = read("paved-dusk")
    before, after = frozen(general, dusk), run_stream(AdaptiveSegmenter(general), dusk, 10).scores
    assert after.average_error < before.average_error
    assert after.iou[ROAD] >= before.iou[ROAD] - 0.5
    assert after.obstacle_error <= before.obstacle_error + 0.5


def test_the_driven_path_teaches_a_repainted_road(data, general):
    before, after = drives.run(RecordedDrive("turn", "foliage"), AdaptiveSegmenter(general))
    assert before["path"] < 50 and after["path"] >= 90 and after["verge"] <= before["verge"] + 5


def test_the_real_teacher_improves_a_short_drive(read, general):
    pytest.importorskip("transformers", reason="needs the teacher extra: make extras")
    town = read("paved-dusk")[::6]
    stream = AdaptiveSegmenter(general, AdaptSettings(teacher=True, batch=5, particles=4))
    assert run_stream(stream, town, 5).scores.average_error < frozen(general, town).average_error
