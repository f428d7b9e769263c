from dataclasses import replace

import cv2
import numpy as np
import pytest

from roadseg_ros import InputError, Model, ModelError, Segmenter, TrainSettings, ViewSettings
from roadseg_ros.classes import ROAD, ROAD_SCENE, UNKNOWN
from roadseg_ros.features import network
from roadseg_ros.features.learned import PER_LOGIT, LearnedFeatures
from roadseg_ros.features.network_input import network_input
from roadseg_ros.frame.picture import Picture, shrink
from roadseg_ros.model.archive import pack, unpacked
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.training.fitting import train

SMALL = TrainSettings(trees=8, samples=2000, augment=False)


def graph_of(model):
    return model.predictor.features.to_arrays()["network"]


def test_the_features_are_the_networks_outputs_enlarged(general, drive):
    picture = Picture(shrink(drive[0].image))
    outputs = network.FrozenNetwork(graph_of(general).tobytes())(network_input(picture))
    features = general.predictor.features.compute(picture)
    road_lead = outputs[ROAD] - outputs[[0, 2, network.COVERED]].max(axis=0)
    for k, plane in ((ROAD, PER_LOGIT * road_lead), (network.N_OUTPUTS - 1, 36 * outputs[-1])):
        expected = cv2.resize((128 + plane).clip(0, 255), (80, 60))
        assert np.abs(features[..., k] - expected).max() < 1.1


def test_a_graph_that_arrives_on_a_topic_is_never_run(general, monkeypatch):
    base = general.predictor
    with unpacked("predictor", base.to_bytes(), 2**26) as (_, sent):
        assert not any(name.startswith("features/") for name in sent)
    monkeypatch.delattr(network.onnxruntime, "InferenceSession")
    with_graph = pack("predictor", *base.to_parts())
    assert Predictor.from_bytes(with_graph, base).features is base.features
    with pytest.raises(ModelError, match="descends from"):
        Predictor.from_bytes(with_graph, replace(base, features_name="road"))


def test_a_damaged_oversized_or_foreign_graph_is_refused(general):
    graph = graph_of(general)
    for arrays, cause in (
        (graph[: len(graph) // 2], "cannot be run"),
        (np.zeros(2**24 + 1, np.uint8), "limit of 16 MiB"),
    ):
        with pytest.raises(ModelError, match=cause):
            LearnedFeatures.from_arrays({"network": arrays})
    onnx = pytest.importorskip("onnx")
    foreign = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["" : 13]>'
        "same (float[1, 8, 60, 80] x) => (float[1, 8, 60, 80] y) { y = Relu(x) }"
    )
    with pytest.raises(ModelError, match="does not fit"):
        network.FrozenNetwork(foreign.SerializeToString())


def test_training_borrows_a_network_with_the_terms_of_its_data(general, drive):
    offroad = Model.load("offroad")
    default, free = (train(drive[:2], ROAD_SCENE, SMALL, base=base) for base in (None, offroad))
    for model, base in ((default, general), (free, offroad)):
        assert np.array_equal(graph_of(model), graph_of(base))
        assert model.describe()["network_data"] == base.describe()["data"]
    plain = train(drive[:2], ROAD_SCENE, replace(SMALL, features="color"))
    with pytest.raises(InputError, match="has no network"):
        train(drive[:2], ROAD_SCENE, SMALL, base=plain)


@pytest.mark.parametrize("turns", [0, 1])
def test_a_covered_part_is_unknown_and_the_rest_is_labelled(general, drive, turns):
    frame, truth = drive[0].image, drive[0].labels
    mud = np.zeros(truth.shape, np.float32)
    cv2.circle(mud, (60, 330), 190, 1, -1)
    mud = cv2.GaussianBlur(mud, (0, 0), 8)
    frame = (frame * (1 - mud[..., None]) + mud[..., None] * (35, 55, 80)).astype(np.uint8)
    segmenter = Segmenter(general.predictor, view=ViewSettings(rotation=90 * turns))
    result = segmenter.segment(np.rot90(frame, turns))
    labels, confidence = np.rot90(result.labels, -turns), np.rot90(result.confidence, -turns)
    assert result.problem is None and np.mean(labels[mud > 0.9] == UNKNOWN) > 0.9
    assert not confidence[labels == UNKNOWN].any()
    assert np.mean((labels == truth)[mud < 0.01]) > 0.85


def test_a_faint_frame_is_labelled_like_a_clear_one(general, drive):
    segmenter, frame = Segmenter(general.predictor), drive[0].image
    faint = segmenter.segment(cv2.convertScaleAbs(frame, alpha=0.15, beta=170))
    assert faint.problem is None
    assert np.mean(faint.labels == segmenter.segment(frame).labels) > 0.93


def test_labels_hold_steady_under_noise_and_show_a_newcomer_at_once(general, drive):
    rng, segmenter, frame = np.random.default_rng(0), Segmenter(general.predictor), drive[0].image
    noisy = [
        (frame + rng.normal(0, 5, frame.shape)).clip(0, 255).astype(np.uint8) for _ in range(9)
    ]

    def flicker(label):
        roads = np.array([label(image).labels == ROAD for image in noisy])
        return (roads[1:] != roads[:-1]).sum()

    assert flicker(segmenter.segment_next) < 0.7 * flicker(segmenter.segment)
    crate, entered = np.s_[190:300, 270:370], frame.copy()
    entered[crate] = (30, 40, 170)
    alone, in_sequence = segmenter.segment(entered), segmenter.segment_next(entered)
    assert np.mean(alone.labels[crate] == ROAD) < 0.1
    assert np.mean(in_sequence.labels[crate] == ROAD) < np.mean(alone.labels[crate] == ROAD) + 0.01
    # Another scene owes nothing to this one.
    other = drive[5].image[::-1]
    assert np.array_equal(segmenter.segment_next(other).labels, segmenter.segment(other).labels)


def test_fog_does_not_hide_a_change_of_scene(general, drive):
    segmenter = Segmenter(general.predictor)
    first, second = (cv2.convertScaleAbs(drive[i].image, alpha=0.15, beta=170) for i in (0, 9))
    segmenter.segment_next(first)
    second = second[:, ::-1]
    assert (
        np.mean(segmenter.segment_next(second).labels == segmenter.segment(second).labels) > 0.995
    )
