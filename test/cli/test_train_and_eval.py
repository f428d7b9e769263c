import json

import cv2
import numpy as np
import pytest
from sklearn.metrics import jaccard_score, recall_score

from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.cli.main import main
from roadseg_ros.demo.scene import Scene, look_at
from roadseg_ros.evaluation.metrics import Confusion
from roadseg_ros.evaluation.protocols import run_stream
from roadseg_ros.frame.example import Example
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.model.model import Model
from roadseg_ros.settings import AdaptSettings

QUICK = ["--batch", "2", "--particles", "2"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("set"), Scene()
    for i in range(4):
        for kind, image in zip(("images", "labels"), scene.render(9.0 * i, look_at(0.05))):
            (folder / kind).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / kind / f"{i}.png"), image)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    path = folder / "new" / "model.roadseg"
    assert main(["train", str(folder), "-o", str(path), "--trees", "8", "--samples", "3000"]) == 0
    return str(path)


def evaluate(capsys, *arguments):
    capsys.readouterr()
    assert main(["eval", *map(str, arguments), *QUICK]) == 0
    return capsys.readouterr().out


def test_scores_agree_with_scikit_learn():
    truth, predicted = np.random.default_rng(0).choice([0, 1, 2, 255], (2, 30, 40)).astype(np.uint8)
    confusion = Confusion(3)
    confusion.add(predicted, Example(None, truth, truth == 0))
    scores, pair = confusion.scores(), (truth[truth < 3], predicted[truth < 3])
    options = {"labels": [0, 1, 2], "average": None}
    assert scores.class_errors == pytest.approx(100 - 100 * recall_score(*pair, **options))
    assert scores.iou == pytest.approx(100 * jaccard_score(*pair, **options))
    assert scores.average_error == pytest.approx(np.mean(scores.class_errors))
    assert scores.total_error == pytest.approx(100 * np.mean(pair[0] != pair[1]))
    assert scores.obstacle_error == pytest.approx(100 * np.mean(predicted[truth == 0] == 1))


def test_methods_are_compared_over_seeds(folder, model, capsys):
    report = json.loads(
        evaluate(capsys, folder, "--model", model, "--compare", "--seeds", 2, "--json")
    )
    methods = report["methods"]
    assert list(methods) == ["fixed mask", "none", "naive", "prior", "bayes"]
    assert report["average_error"] == methods["bayes"]["average_error"] < 10
    assert report["obstacle_error"] is None
    assert report["seeds"] == 2 and report["spread"]["average_error"] > 0


@pytest.mark.parametrize("protocol", ["online", "whole"])
def test_a_table_and_plots_come_out(folder, model, capsys, tmp_path, protocol):
    table = evaluate(capsys, folder, "--model", model, "--protocol", protocol, "--plots", tmp_path)
    assert "average error" in table and "road IoU" in table
    assert all(cv2.imread(str(tmp_path / name)).std() > 10 for name in ("errors.png", "strip.png"))


def test_the_labels_never_reach_adaptation(folder, model):
    def learned(examples):
        stream = AdaptiveSegmenter(Model.load(model), AdaptSettings(batch=2, particles=2))
        assert run_stream(stream, examples, 2, whole_set=True).frames_seen == [0, 2, 4]
        return stream.adapter.state_bytes()

    examples = list(Dataset(folder))
    assert learned(examples) == learned([Example(e.image, 2 - e.labels) for e in examples])


def test_the_teachers_head_is_fitted_and_used(folder, capsys, tmp_path):
    pytest.importorskip("transformers", reason="needs the teacher extra: make extras")
    path = tmp_path / "taught.roadseg"
    assert main(["train", str(folder), "-o", str(path), "--teacher", "--trees", "8"]) == 0
    report = json.loads(evaluate(capsys, folder, "--model", path, "--teacher", "--json"))
    assert report["average_error"] < 10
    assert main(["eval", str(folder), "--teacher", "--teacher-model", str(tmp_path)]) == 1
    assert "neither a folder that holds DINOv2" in capsys.readouterr().err
