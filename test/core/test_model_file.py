import hashlib
import io
import os
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadseg_ros.classes import ROAD_SCENE, Classes
from roadseg_ros.errors import InputError, ModelError
from roadseg_ros.frame.example import Example
from roadseg_ros.model.archive import pack, unpacked
from roadseg_ros.model.model import BUNDLED, BUNDLED_FOLDER, Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import TrainSettings
from roadseg_ros.training import variations
from roadseg_ros.training.fitting import train

SMALL = {"trees": 8, "samples": 5000}


def receive(data):
    return Predictor.from_bytes(data, default_predictor())


@cache
def default_predictor():
    return Model.load().predictor


@pytest.fixture(scope="module")
def payload(general):
    return general.predictor.to_bytes()


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_models_are_small_credited_and_carry_a_head(name):
    assert (BUNDLED_FOLDER / f"{name}.roadseg").stat().st_size <= 8_000_000
    about = Model.load(name).describe()
    assert about["teacher"] and len(about["data"]) == {"general": 5, "offroad": 3}[name]
    assert all(credit.endswith("CC BY 4.0") for credit in about["data"]) == (name == "offroad")


def test_a_saved_model_is_the_same_model(general, tmp_path):
    general.save(tmp_path / "copy")
    assert Model.load(tmp_path / "copy").to_bytes() == general.to_bytes()


def test_a_failed_save_leaves_the_old_file_and_nothing_else(general, tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        general.save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@given(st.floats(0, 0.9999), st.integers(1, 255))
def test_any_changed_or_missing_byte_is_noticed(payload, place, bits):
    at, damaged = int(place * len(payload)), bytearray(payload)
    damaged[at] ^= bits
    for data in (bytes(damaged), payload[:at]):
        with pytest.raises(ModelError):
            receive(data)


def test_each_missing_or_ill_typed_part_is_refused(general):
    meta, arrays = general.predictor.to_parts()
    cases = [(meta | {key: value}, arrays) for key in meta for value in (None, [[]], -1)]
    for name, array in arrays.items():
        if name != "calibration":  # Format 1 has none.
            cases.append((meta, {key: a for key, a in arrays.items() if key != name}))
        cases += [(meta, arrays | {name: a}) for a in (array[1:], array.astype(np.int64))]
    for case in cases:
        data = pack("model", *case, compress=False)
        with pytest.raises(ModelError), unpacked("model", data, 2**26) as parts:
            Predictor.from_parts(*parts)


def test_pickled_arrays_are_never_loaded(payload):
    file = io.BytesIO()
    np.savez(file, meta=np.array([{}], object))
    with pytest.raises(ModelError, match="allow_pickle"):
        receive(payload[:12] + hashlib.sha256(file.getvalue()).digest() + file.getvalue())


def test_the_cause_is_named(payload, tmp_path):
    with pytest.raises(ModelError, match="format 3"):
        receive(payload[:8] + b"\3" + payload[9:])
    with pytest.raises(ModelError, match="limit of 64 MiB"):
        receive(pack("predictor", {}, {"zeros": np.zeros(2**26, np.uint8)}))
    with pytest.raises(ModelError, match="predictor, not a model"):
        Model.from_bytes(payload)
    with pytest.raises(ModelError, match=r"No such file.*general, offroad"):
        Model.load(tmp_path / "missing")


@pytest.mark.parametrize("features", ["road", "walsh"])
def test_training_is_repeatable_and_learns_custom_classes(drive, features):
    classes = Classes(("a", "b", "c", "unseen"), ((0, 0, 0),) * 4)
    settings = TrainSettings(features=features, augment=False, **SMALL)
    first, again = (train(drive[:4], classes, settings) for _ in range(2))
    assert first.to_bytes() == again.to_bytes()
    assert first.predictor.features.n_features == {"road": 64, "walsh": 194}[features]
    segmenter = Segmenter(Model.from_bytes(first.to_bytes()).predictor)
    assert np.mean(segmenter.segment(drive[9].image).labels == drive[9].labels) > 0.9


def test_frames_past_those_kept_in_memory_give_the_same_variations(drive, monkeypatch):
    def some():
        frames = variations.Variations(drive, ROAD_SCENE, TrainSettings(), lambda items, _: items)
        return [frames[i].image for i in range(0, len(frames), 3)]

    kept = some()
    monkeypatch.setattr(variations, "_KEPT_FRAMES", 2)
    assert np.array_equal(kept, some())


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda labels: labels[1:], "frame 0: the labels and the image differ in size"),
        (lambda labels: labels + 5, "names no class"),
        (lambda labels: (labels == 1).astype(np.uint8) * 255, "no pixel is labelled road"),
        (np.ones_like, "fewer than two classes"),
    ],
)
def test_unusable_labels_are_refused(drive, change, problem):
    with pytest.raises(InputError, match=problem):
        train([Example(drive[0].image, change(drive[0].labels))], ROAD_SCENE)


@pytest.mark.parametrize("close_ups", [0, 1])
def test_flat_pictures_are_labelled_only_by_a_model_that_was_trained_on_some(drive, close_ups):
    wall = np.random.default_rng(0).integers(100, 140, (240, 320, 3), np.uint8)
    examples = drive[:2] + [Example(wall, np.zeros((240, 320), np.uint8))] * close_ups
    classes = Classes(("wall", "floor", "ceiling"), ROAD_SCENE.colors)
    model = train(examples, classes, TrainSettings(augment=False, **SMALL))
    result = Segmenter(Model.from_bytes(model.to_bytes()).predictor).segment(wall)
    assert np.median(result.labels) == (0 if close_ups else 255)
