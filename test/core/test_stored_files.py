"""What users stored must open, and label as it did, in every later release."""

import json

import cv2
import numpy as np
import pytest

from roadseg_ros import AdaptiveSegmenter, AdaptSettings, Model, Segmenter
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.state import State
from roadseg_ros.adaptation.store import Store
from roadseg_ros.cli.main import main
from roadseg_ros.model.archive import unpacked
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes.adapter.learner import Learner

QUICK = AdaptSettings(batch=2, particles=2)


def adapt(model, examples):
    stream = AdaptiveSegmenter(model, QUICK)
    for example in examples:
        stream.process(example.image)
    return stream


@pytest.mark.parametrize("name", ["site.roadseg", "vehicle.state"])
def test_files_of_format_1_label_as_they_did_and_go_on_adapting(data, drive, name):
    path = data / "format-1" / name
    frame = cv2.imread(str(min((data / "paved-day/images").iterdir())))
    model = Model.load(path)
    for same in (model, Model.from_bytes(model.to_bytes())):
        labels = Segmenter(same.predictor).segment(frame).labels
        assert np.mean(labels == cv2.imread(f"{path}.png", cv2.IMREAD_UNCHANGED)) > 0.9995
    assert model.describe()["format"] == 1 and model.classes.drivable
    assert adapt(model, drive[:2]).adapter.status.generation == 1


def test_a_state_of_format_1_is_migrated_whole(data):
    stored = (data / "format-1/vehicle.state").read_bytes()
    with unpacked("state", stored, len(stored)) as (meta, arrays):
        base = Predictor.from_parts(meta, arrays)
    migrated = State.from_bytes(stored, base).to_bytes()
    with unpacked("state", migrated, len(migrated)) as (new_meta, new_arrays):
        assert new_meta["memories"] == meta["memories"] and meta["path_batches"] > 0
    for part in ("features", "labels"):
        batches = [arrays.pop(f"path{i}/{part}") for i in range(meta["path_batches"])]
        arrays[f"memory/scene_prior/{part}"] = np.concatenate(batches)
    assert arrays.keys() == new_arrays.keys()
    assert all(np.array_equal(arrays[name], new_arrays[name]) for name in arrays)


@pytest.mark.parametrize("frames", [0, 2])
@pytest.mark.parametrize("base_is_gone", [False, True])
def test_a_saved_state_serves_as_a_model(general, drive, tmp_path, base_is_gone, frames):
    base = adapt(general, drive[8:10]).adapter.snapshot() if base_is_gone else general
    vehicle = adapt(base, drive[:frames])
    (tmp_path / "a.state").write_bytes(vehicle.adapter.state_bytes())
    model = Model.load(tmp_path / "a.state")
    mine, theirs = (
        s.segment(drive[5].image) for s in (Segmenter(model.predictor), vehicle.segmenter)
    )
    assert np.array_equal(mine.labels, theirs.labels)
    assert np.array_equal(mine.confidence, theirs.confidence)
    assert bool(model.teacher_head) != base_is_gone
    assert adapt(model, drive[4:6]).adapter.status.generation == 1


def test_info_describes_a_saved_state(general, tmp_path, capsys):
    (tmp_path / "a.state").write_bytes(Adapter(general).state_bytes())
    assert not main(["info", str(tmp_path / "a.state"), "--json"])
    about = json.loads(capsys.readouterr().out)
    assert about["saved_state"] and about["adapted_over_batches"] == about["particles"] == 0
    assert about["adapted_from"] == general.predictor.base_id


def test_a_state_of_the_earlier_default_model_is_named_once_and_left_alone(data, general, tmp_path):
    stored = (data / "format-1/vehicle.state").read_bytes()
    old = tmp_path / f"{Model.from_bytes(stored).notes['adapted_from']}.state"
    old.write_bytes(stored)

    def start():
        adapter = Adapter(general)
        learner = Learner(adapter, Store(adapter, str(tmp_path), "/"), True, lambda _: None)
        said = learner.restore()
        learner.reset()  # This saves a state.
        learner.leave_disk()
        return said

    assert f"starting afresh, since {old.name} belongs to another base model" in start()
    assert old.name not in start()
    assert old.read_bytes() == stored
