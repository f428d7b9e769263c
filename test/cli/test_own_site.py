import re
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import exports
import numpy as np
import pytest
from recordings import write_folder

from benchmarks import own_site
from benchmarks.recorded_drives import RecordedDrive
from roadseg_ros import Classes, Model, Segmenter, TrainSettings
from roadseg_ros.adaptation.unlabelled import label_frames
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.cli.main import main
from roadseg_ros.demo.scene import Scene, look_at
from roadseg_ros.evaluation.estimate import estimate
from roadseg_ros.frame.example import Example
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.io.datasets.outlines import trace_outlines
from roadseg_ros.training.fitting import train
from roadseg_ros.training.inheritance import inherit_samples

QUICK = TrainSettings(features="learned", trees=8, samples=20_000)
SITE = Classes(("background", "foot $path$", "sky"), ROAD_SCENE.colors)


@pytest.fixture(scope="module")
def base():
    return Model.load()


@pytest.fixture(scope="module")
def drive():
    scene = Scene()
    return [Example(*scene.render(9.0 * i, look_at(0.05)), name=f"{i}") for i in range(5)]


def export(folder, examples, classes):
    pages = [
        (e.name, e.image, [(s.label, s.points.tolist()) for s in trace_outlines(e.labels, classes)])
        for e in examples
    ]
    exports.labelme(folder, pages)
    return folder


def run_train(folder, output, *options):
    quick = ["--features", "learned", "--trees", "8", "--samples", "20000"]
    return main(["train", str(folder), "-o", str(output), *quick, *map(str, options)])


def test_from_an_export_to_a_model_an_estimate_and_a_sheet(
    base, drive, tmp_path, capsys, monkeypatch
):
    for name in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, name, None)
    folder, path = export(tmp_path / "set", drive[:3], SITE), tmp_path / "set/site.roadseg"
    cv2.imwrite(str(folder / "9.png"), drive[3].image)
    options = ["--drivable", "foot $path$", "--unlabelled", write_folder(tmp_path / "more")]
    assert run_train(folder, path, *options) == 0
    said = capsys.readouterr().out
    assert "LabelMe, 3 labelled pictures, 1 unlabelled" in said and "from 3 frames, by" in said
    assert "DINOv2: not in use" in said and "not in use: there is no CameraInfo" in said
    model = Model.load(path)
    measured = own_site.frozen(model, drive[3:]).mean_iou
    assert measured > 80 and re.search(r"foot \$path\$ IoU +\d", said)
    assert float(re.search(r"mean IoU +(\S+)", said)[1]) == pytest.approx(measured, abs=5)
    assert model.describe()["network_data"] == base.notes["data"]
    sheet = Path(f"{path}.sheet.jpg")
    assert cv2.imread(str(sheet)).std() > 30 and len(Dataset(folder).unlabelled) == 1
    assert run_train(folder, tmp_path / "m", *options, "--dinov2") == 1
    assert run_train(folder, tmp_path / "m", "--crop-top", 0.2) == 1
    assert run_train(folder, tmp_path / "m", "--from", path, "--features", "color") == 1
    errors = capsys.readouterr().err
    assert all(cause in errors for cause in ("PyTorch", "only to --unlabelled", "--from needs"))


def test_one_frame_gives_a_model_and_no_estimate(drive, tmp_path, capsys):
    stale = tmp_path / "m.sheet.jpg"
    stale.write_text("of an earlier model")
    assert run_train(export(tmp_path / "set", drive[:1], ROAD_SCENE), tmp_path / "m") == 0
    assert "no estimate: it needs two" in capsys.readouterr().out and not stale.exists()


def test_the_estimate_never_scores_a_frame_that_it_trained_on(drive):
    swapped = replace(drive[1], labels=np.array([2, 1, 0], np.uint8)[drive[1].labels])
    settings = replace(QUICK, features="color", augment=False)
    found = estimate([drive[0], swapped], ROAD_SCENE, settings, None)
    assert found.frames == 2 and max(found.scores.iou[::2]) < 5


def test_old_road_is_not_passed_on_to_other_classes(base):
    classes = Classes(("background", "lawn", "path"), ROAD_SCENE.colors).with_drivable(["path"])
    own = base.source.take(np.flatnonzero(base.source.classes == ROAD))
    own = replace(own, labels=own.labels + 1)
    kept = inherit_samples(base, classes, own, np.random.default_rng(0))
    assert set(kept.classes) == {0} and 0.05 < len(kept) / len(own) < 0.2


def test_labels_of_only_the_ground_keep_cars_and_people_off_it(base, data):
    _, frames = own_site.campus()
    classes = Classes(("background", "street", "sidewalk"), ROAD_SCENE.colors)
    classes, table = classes.with_drivable(classes.names[1:]), np.array([255, 255, 1, 2], np.uint8)
    five = [Example(e.image, table[e.labels]) for e in frames[::25]]
    model = train(five, classes, QUICK, base=base)
    scores = own_site.frozen(model, [replace(e, labels=table[e.labels]) for e in frames[1::4]])
    assert scores.obstacle_error < 15 and scores.class_errors[1] < 10


def test_five_real_frames_are_enough_and_scribbles_nearly(base, data):
    (classes, _), (five, others) = own_site.campus(), own_site.five_and_others(0)
    strokes = [own_site.scribble(e, classes, np.random.default_rng(0)) for e in five]
    full, scribbled = (
        own_site.frozen(train(labels, classes, QUICK, base=base), others[::2]).mean_iou
        for labels in (five, strokes)
    )
    assert full > 66 and scribbled > full - 6


def test_the_driven_path_of_a_bag_teaches_a_new_ground(base, data, tmp_path, capsys):
    real, painted = RecordedDrive("straight"), RecordedDrive("straight", "foliage")
    segmenter = Segmenter(base.predictor)
    images = [real.image(number) for number in (0, 30)]
    examples = [
        Example(im, segmenter.segment(im).labels, name=f"{i}") for i, im in enumerate(images)
    ]
    folder, bag = export(tmp_path / "set", examples, ROAD_SCENE), tmp_path / "bag"
    painted.write_bag(bag, frames=70)
    options = ["--unlabelled", bag, "--no-dinov2", "--no-estimate", "--track-width", 0.5]
    assert run_train(folder, tmp_path / "m", *options) == 0
    said = capsys.readouterr().out
    assert "driven_path: in use" in said and "range: in use" in said
    labels = Segmenter.load(tmp_path / "m").segment(painted.image(75)).labels
    assert (labels[painted.path(75)] == ROAD).mean() > 0.8
    standing = painted.standing(75)
    usual = (segmenter.segment(real.image(75)).labels[standing] == ROAD).mean()
    assert (labels[standing] == ROAD).mean() < usual + 0.05


def test_dinov2_labels_the_other_frames(base, drive):
    pytest.importorskip("transformers", reason="needs the teacher extra: make extras")
    embed, segmenter = own_site.cached_dinov2(QUICK.teacher_model), Segmenter(base.predictor)
    keyframes = [segmenter.keyframe(image) for image in (drive[4].image, 0 * drive[4].image)]
    (guess,), _ = label_frames(keyframes, drive[:2], ROAD_SCENE, QUICK, base, 0.3, embed)
    truth = cv2.resize(drive[4].labels, (320, 240), interpolation=cv2.INTER_NEAREST)
    assert (guess.labels == truth).mean() > 0.9
