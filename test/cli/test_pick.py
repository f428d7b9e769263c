import json

import cv2
import numpy as np
import pytest
from recordings import image_fields, write_bag
from sklearn.metrics import pairwise_distances_argmin_min

from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.cli.main import main
from roadseg_ros.demo.scene import Scene, look_at
from roadseg_ros.errors import InputError
from roadseg_ros.frame.picture import Picture, shrink
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.io.datasets.formats import cvat
from roadseg_ros.io.datasets.outlines import trace_outlines
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.support.sampling import thin_out
from roadseg_ros.training.picking import Candidate, _gaps, pick_frames

SHARES = [0.05] * 5 + [0.55] * 5  # Asphalt, then autumn leaves.


@pytest.fixture(scope="module")
def frames():
    scene = Scene()
    return [scene.render(9.0 * i, look_at(share))[0] for i, share in enumerate(SHARES)]


@pytest.fixture(scope="module")
def bag(frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("pick") / "drive"
    write_bag(path, {"/image": [image_fields(frame) for frame in (0 * frames[0], *frames)]})
    return path


def pick(source, folder, *options):
    return main(["pick", str(source), "-o", str(folder), *map(str, options)])


def change(path, edit):
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))


def test_picked_frames_cover_the_recording_and_add_to_labelled_ones(frames):
    predictor = Segmenter.load().predictor
    small = [Candidate.of(predictor, Picture(shrink(frame))) for frame in frames]
    assert sorted(SHARES[i] for i in pick_frames(small, 2)) == [0.05, 0.55]
    for labelled, lacking in ((small[:2], 0.55), (small[8:], 0.05)):
        assert [SHARES[2 + i] for i in pick_frames(small[2:8], 1, labelled)] == [lacking]


def test_gaps_agree_with_scikit_learn():
    probes, cells = np.random.default_rng(0).normal(200, 1, (2, 150, 30)).astype(np.float32)
    cells[0] = probes[0]
    _, expected = pairwise_distances_argmin_min(probes, cells)
    assert _gaps(probes, cells) == pytest.approx(expected, abs=0.01)


def test_a_short_stretch_is_found_among_frames_that_are_passed_over(frames, tmp_path):
    small = [cv2.resize(frame, (160, 90)) for frame in frames]
    shown = [*small[:5] * 20, *[small[7]] * 6, *small[:5] * 4]
    bag = write_bag(tmp_path / "drive", {"/image": list(map(image_fields, shown))})
    assert pick(bag, tmp_path / "out", "-n", 2) == 0
    saved = {int(path.stem[-6:]): cv2.imread(str(path)) for path in tmp_path.glob("out/*.png")}
    assert all(np.array_equal(image, shown[number]) for number, image in saved.items())
    assert len(saved) == 2 and saved.keys() & range(100, 106)


def test_outlines_count_once_they_are_corrected_or_checked(bag, tmp_path, caplog):
    assert pick(bag, tmp_path, "-n", 3) == 0
    with pytest.raises(InputError, match=r"only the model's own outlines \(3 such files\)"):
        Dataset(tmp_path)
    corrected, checked, saved = sorted(tmp_path.glob("*.json"))
    change(corrected, lambda document: document["shapes"][1].update(label="path"))
    change(checked, lambda document: document["flags"].update(checked=True))
    change(saved, lambda document: document.update(version="7.0"))
    dataset = Dataset(tmp_path)
    assert "path" in dataset.classes.names and saved.name in caplog.text
    assert dataset.unlabelled == [saved.with_suffix(".png")]
    outlined = np.array(dataset.classes.names)[dataset[1].labels]
    predicted = np.array([*ROAD_SCENE.names, *"?" * 253])
    assert (outlined == predicted[Segmenter.load().segment(dataset[1].image).labels]).mean() > 0.93


def test_a_second_run_adds_other_frames_and_replaces_nothing(bag, frames, tmp_path, capsys):
    assert pick(bag, tmp_path, "-n", 2) == 0
    first, second = sorted(tmp_path.glob("*.json"))
    first.write_text("my corrections")
    second.with_suffix(".png").unlink()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert pick(bag, tmp_path, "-n", 50) == 0
    assert all(path.read_bytes() == data for path, data in before.items())
    pictures = [cv2.imread(str(path)).tobytes() for path in tmp_path.glob("*.png")]
    assert 2 < len(set(pictures)) == len(pictures) and set(pictures) < {f.tobytes() for f in frames}
    assert pick(bag, tmp_path) == pick(tmp_path, tmp_path) == pick(bag, tmp_path, "-n", 0) == 1
    errors = capsys.readouterr().err
    assert "no usable frame" in errors and "holds the input" in errors and "from 1 to" in errors


def touched(xml):
    """As CVAT exports it once a shape of the first picture was changed."""
    return xml.replace(b'source="auto"', b'source="semi-auto"', 1)


@pytest.mark.parametrize("source", [b"auto", b"file"])
def test_only_the_pictures_that_were_corrected_in_cvat_count(bag, tmp_path, caplog, source):
    assert pick(bag, tmp_path, "-n", 3, "--format", "cvat") == 0
    xml = tmp_path / "annotations.xml"
    xml.write_bytes(touched(xml.read_bytes()).replace(b'"auto"', b'"%s"' % source))
    assert len(Dataset(tmp_path)) == 1 and "2 such files" in caplog.text
    # Another model's shapes, which the user has chosen to keep, do not cover the whole picture.
    xml.write_bytes(xml.read_bytes().replace(b'points="0,0;', b'points="9,9;'))
    assert len(Dataset(tmp_path)) == 3


def test_pictures_are_saved_as_the_model_sees_them_and_outlined_for_cvat(frames, tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "side.png"), np.rot90(frames[0]).copy())
    options = tmp_path / "side.png", tmp_path / "out", "--format", "cvat"
    assert pick(*options, "--rotation", 90, "--crop-bottom", 0.25) == 0
    with pytest.raises(InputError, match="only the model's own outlines"):
        Dataset(tmp_path / "out")
    xml = tmp_path / "out" / "annotations.xml"
    xml.write_bytes(touched(xml.read_bytes()))
    (example,) = Dataset(tmp_path / "out")
    assert np.array_equal(example.image, frames[0][: len(frames[0]) * 3 // 4])
    assert (example.labels == Segmenter.load().segment(example.image).labels).mean() > 0.9
    assert pick(*options) == 1 and "may hold your corrections" in capsys.readouterr().err


def test_outlines_keep_holes_islands_and_what_is_unknown(tmp_path):
    labels = np.zeros((120, 160), np.uint8)
    labels[:30], labels[50:], labels[60:110, 40:120], labels[70:90, 60:90] = 2, 1, 0, 1
    labels[35:45, :30] = 255
    shapes = trace_outlines(labels, ROAD_SCENE)
    cv2.imwrite(str(tmp_path / "<a>.png"), labels)
    xml = cvat.model_labelled([("<a>.png", (160, 120), shapes)])
    (tmp_path / "a.xml").write_bytes(touched(xml))
    assert np.array_equal(Dataset(tmp_path)[0].labels, labels)
    assert [len(shape.points) for shape in shapes] == [4] * 6


@pytest.mark.parametrize("length", [0, 3, 21, 1000])
def test_a_stream_is_thinned_out_evenly(length):
    kept = thin_out(iter(range(length)), 10)
    assert len(kept) == min(length, 10)
    assert np.diff([-1, *kept, length]).max() <= length / 5 + 1
