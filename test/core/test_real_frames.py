"""The promises of docs/accuracy.md that are quick to check."""

from functools import partial

import cv2
import pytest

from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.evaluation.protocols import run_stream, score
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import AdaptSettings


def frozen(model, examples, change=lambda image: image):
    segmenter = Segmenter(model.predictor)
    return score(lambda image: segmenter.segment(change(image)).labels, examples, ROAD_SCENE)


@pytest.mark.parametrize("stream", ["paved-day", "paved-dusk", "offroad-mixed", "offroad-drive"])
def test_the_default_model_is_accurate_in_colour_and_in_grey(data, general, stream):
    examples = list(Dataset(data / stream))
    assert frozen(general, examples).average_error <= 10
    grey = partial(cv2.cvtColor, code=cv2.COLOR_BGR2GRAY)
    assert frozen(general, examples, grey).average_error <= 12


def test_it_finds_the_lanes_of_dashcams(data, general):
    assert frozen(general, Dataset(data / "dashcam")).class_errors[ROAD] <= 15


def test_obstacles_at_dusk_are_not_road_frozen_or_adapted(data, general):
    dusk = Dataset(data / "paved-dusk")
    before, after = frozen(general, dusk), run_stream(AdaptiveSegmenter(general), dusk, 10).scores
    for scores in (before, after):
        assert scores.obstacle_error <= 15 and scores.class_errors[ROAD] <= 10
    assert after.average_error <= before.average_error + 0.5
    assert after.obstacle_error <= before.obstacle_error + 2


def test_a_trail_model_learns_a_town(data):
    model, town = Model.load("offroad"), Dataset(data / "paved-day")
    after = run_stream(AdaptiveSegmenter(model), town, 10).scores
    assert after.average_error < 0.85 * frozen(model, town).average_error


def test_the_real_teacher_improves_a_short_drive(data, general):
    pytest.importorskip("transformers", reason="needs the teacher extra: make extras")
    town = Dataset(data / "paved-day")[::6]
    stream = AdaptiveSegmenter(general, AdaptSettings(teacher=True, batch=5, particles=4))
    after = run_stream(stream, town, 5).scores
    assert after.average_error < 0.8 * frozen(general, town).average_error
