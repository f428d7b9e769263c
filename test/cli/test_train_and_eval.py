import json
import shutil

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
from roadseg_ros.model.archive import pack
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
    quick = ["--trees", "8", "--samples", "3000", "--no-estimate"]
    assert main(["train", str(folder), "-o", str(path), *quick]) == 0
    return str(path)


def evaluate(capsys, *arguments):
    capsys.readouterr()
    assert main(["eval", *map(str, arguments), *QUICK]) == 0
    return capsys.readouterr().out


def train(folder, output, *options):
    quick = ["--features", "color", "--trees", "2", "--samples", "500", "--no-estimate"]
    return main(["train", str(folder), "-o", str(output), *quick, *map(str, options)])


def relabelled(folder, target, table):
    """A copy of the data set, whose labels 0, 1 and 2 become the entries of `table`."""
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns("new"))
    for path in (target / "labels").iterdir():
        cv2.imwrite(str(path), np.array(table, np.uint8)[cv2.imread(str(path), 0)])
    return target


@pytest.mark.parametrize(
    "name", ["map.csv", "link.roadseg", "images/0.png", "car.state", "notes.roadseg", "labels"]
)
def test_training_replaces_no_file_but_a_model(folder, tmp_path, capsys, name):
    copy = relabelled(folder, tmp_path / "set", [0, 1, 2])
    (copy / "map.csv").write_text("id,class\n0,background\n1,road\n2,sky\n")
    (copy / "link.roadseg").symlink_to("map.csv")
    (copy / "car.state").write_bytes(pack("state", {}, {}))
    (copy / "notes.roadseg").write_text("mine")
    before = {path: path.read_bytes() for path in copy.rglob("*.*")}
    assert train(copy, copy / name, "--mapping", copy / "map.csv") == 1
    assert ("is not a model" if "." in name else "is a folder") in capsys.readouterr().err
    assert {path: path.read_bytes() for path in copy.rglob("*.*")} == before


def test_training_replaces_an_earlier_model(folder, model, tmp_path):
    path = shutil.copy(model, tmp_path / "mine")
    assert train(folder, path) == 0
    assert Model.load(path).settings.trees == 2


def test_a_class_without_pixels_is_named_and_not_counted(folder, tmp_path, capsys):
    indoors, path = relabelled(folder, tmp_path / "set", [0, 1, 255]), tmp_path / "m"
    assert train(indoors, path) == 0
    said = capsys.readouterr().out
    assert "No pixel is labelled sky" in said and "2 classes from 4 frames" in said
    assert Model.load(path).describe()["classes_without_pixels"] == ["sky"]
    assert "No pixel is labelled sky" in evaluate(capsys, indoors, "--model", path)
    report = json.loads(evaluate(capsys, indoors, "--model", path, "--json"))
    share = 100 * np.mean([example.labels == 2 for example in Dataset(folder)])
    assert report["classes_without_pixels"] == ["sky"]
    assert report["unlabelled"] == pytest.approx(share, abs=0.01)


def test_labels_of_nothing_but_road_and_sky_are_refused(folder, tmp_path, capsys):
    assert train(relabelled(folder, tmp_path / "set", [255, 1, 2]), tmp_path / "m") == 1
    assert "no pixel is labelled background" in capsys.readouterr().err
    assert not (tmp_path / "m").exists()


def test_a_black_background_stops_training_and_scoring(folder, model, tmp_path, capsys):
    cvat = relabelled(folder, tmp_path / "set", [(0, 0, 0), (255, 0, 0), (0, 0, 255)])
    assert train(cvat, tmp_path / "m") == main(["eval", str(cvat), "--model", model]) == 1
    assert capsys.readouterr().err.count("If black is background") == 2


def test_training_sets_and_tells_the_roles(folder, tmp_path, capsys):
    table, path = tmp_path / "c.csv", tmp_path / "m"
    table.write_text("name,r,g,b,role\nbush,0,1,0,obstacle\nfoot path,0,2,0,\nsky,0,3,0,\n")
    assert train(folder, path, "--classes", table, "--drivable", "Foot Path, ") == 0
    assert "Roles: drivable: foot path; sky: sky; obstacle: bush\n" in capsys.readouterr().out
    assert Model.load(path).classes.roles == ("obstacle", "drivable", "sky")
    assert train(folder, path, "--classes", table) == 0
    assert "No class is drivable" in capsys.readouterr().out
    assert train(folder, path, "--drivable", "road,lane") == 1
    assert "no class is named 'lane'" in capsys.readouterr().err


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
    options = ["--teacher", "--trees", "8", "--no-estimate"]
    assert main(["train", str(folder), "-o", str(path), *options]) == 0
    report = json.loads(evaluate(capsys, folder, "--model", path, "--teacher", "--json"))
    assert report["average_error"] < 10
    assert main(["eval", str(folder), "--teacher", "--teacher-model", str(tmp_path)]) == 1
    assert "neither a folder that holds DINOv2" in capsys.readouterr().err
