"""Each of the thesis's systems: trained, saved, served and adapted like the default one."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.rules import guarded
from roadseg_ros.adaptation.state import State
from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.errors import MissingExtraError, ModelError
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import Picture
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.refine.dense_crf import dense_crf
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import AdaptSettings, SegmentSettings, TrainSettings
from roadseg_ros.training.fitting import train

SYSTEMS = ["color forest", "patch structured", "texton forest", "patch gentleboost"]


def scene(seed):
    """Sky, verges and a road, whose horizon, course and light differ from frame to frame."""
    rng = np.random.default_rng(seed)
    labels, horizon, far = np.zeros((240, 320), np.uint8), *rng.integers((60, 90), (120, 230))
    labels[:horizon] = 2
    corners = [(20, 240), (far - 10, horizon), (far + 10, horizon), (300, 240)]
    cv2.fillConvexPoly(labels, np.array(corners, np.int32), 1)
    colors = np.array([(50, 120, 60), (105, 105, 110), (235, 190, 140)])
    light = cv2.resize(rng.uniform(0.75, 1.05, (6, 8)), (320, 240))[..., None]
    image = colors[labels] * light + rng.normal(0, 4, (240, 320, 3))
    return Example(image.clip(0, 255).astype(np.uint8), labels)


def error(segmenter):
    example = scene(99)
    return np.mean(segmenter.segment(example.image).labels != example.labels)


@pytest.fixture(scope="module", params=SYSTEMS)
def model(request):
    features, learner = request.param.split()
    small = {"trees": 8, "depth": 8, "samples": 4000, "augment": False}
    settings = TrainSettings(features=features, learner=learner, **small)
    return train([scene(seed) for seed in range(8)], ROAD_SCENE, settings)


@pytest.mark.parametrize("refine", ["none", "edge", "crf"])
def test_a_saved_model_labels_as_the_trained_one_did(model, refine, tmp_path):
    if refine == "crf":
        pytest.importorskip("pydensecrf")
    model.save(tmp_path / "model")
    settings, frame = SegmentSettings(refine=refine), scene(50).image
    loaded = Segmenter.load(tmp_path / "model", settings)
    ours, theirs = Segmenter(model.predictor, settings).segment(frame), loaded.segment(frame)
    assert np.array_equal(ours.labels, theirs.labels)
    assert np.array_equal(ours.confidence, theirs.confidence)
    assert error(loaded) < 0.05


def test_a_missing_short_or_retyped_array_is_refused(model):
    meta, arrays = model.predictor.to_parts()
    del arrays["calibration"]  # It may be missing.
    for name, array in arrays.items():
        others = {key: value for key, value in arrays.items() if key != name}
        for damaged in ({}, {name: array[:-1]}, {name: array.astype(np.float64)}):
            with pytest.raises(ModelError):
                Predictor.from_parts(meta, others | damaged)


@pytest.mark.parametrize("rule", ["naive", "bayes"])
def test_it_adapts_and_resumes(model, rule, monkeypatch):
    monkeypatch.setattr(guarded, "_LEAST_GAIN", -1)  # These scenes leave nothing to correct.
    model = Model.from_bytes(model.to_bytes())
    settings = AdaptSettings(adapt=rule, batch=3, particles=4)
    adapter, segmenter = Adapter(model, settings), Segmenter(model.predictor)
    adapter.warm_up()
    for seed in range(20, 32):
        if update := adapter.learn(segmenter.keyframe(scene(seed).image)):
            segmenter.swap(Predictor.from_bytes(update.to_bytes(), segmenter.predictor))
    assert segmenter.predictor.generation >= 2
    assert type(segmenter.predictor.classifier) is type(model.predictor.classifier)
    assert State.from_bytes(adapter.state_bytes(), model.predictor).particles
    assert (adapter.why_unadapted is None) == (adapter.status.guard == "ok")
    assert error(segmenter) < 0.05
    resumed = Adapter(model, settings)
    resumed.restore(adapter.state_bytes())
    assert resumed.predictor.as_base().base_id == adapter.predictor.as_base().base_id


def test_the_default_path_imports_none_of_them():
    script = "import sys, roadseg_ros as r; r.Segmenter.load(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    unwanted = {"color", "patch", "texton", "structured", "boosting"}
    assert "roadseg_ros.learners.forest" in modules
    assert not [m for m in modules if m.startswith("roadseg") and m.split(".")[-1] in unwanted]
    assert not {"sklearn", "pydensecrf"} & set(modules)


def test_the_crf_mends_noisy_votes_along_the_pictures_edges():
    pytest.importorskip("pydensecrf")
    example, rng = scene(0), np.random.default_rng(0)
    truth = example.labels[2::4, 2::4] == np.arange(3)[:, None, None]
    votes = (truth + 2 * rng.random(truth.shape)).astype(np.float32)
    votes /= votes.sum(axis=0)
    marginals = dense_crf(votes, Picture(example.image))
    assert np.mean(votes.argmax(axis=0) != truth.argmax(axis=0)) > 0.15
    assert np.mean(marginals.argmax(axis=0) != example.labels[::2, ::2]) < 0.01
    assert np.allclose(marginals.sum(axis=0), 1, atol=1e-4)


def test_a_missing_crf_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydensecrf.densecrf", None)
    with pytest.raises(MissingExtraError, match="pydensecrf2"):
        dense_crf(np.ones((3, 60, 80), np.float32), Picture(scene(0).image))
