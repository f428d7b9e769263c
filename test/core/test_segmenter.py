import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadseg_ros import Segmenter
from roadseg_ros.classes import ROAD, UNKNOWN
from roadseg_ros.errors import InputError, ModelError
from roadseg_ros.frame.picture import shrink
from roadseg_ros.model.model import Model
from roadseg_ros.refine.upsample import decide, upsample_confidence, upsample_labels
from roadseg_ros.settings import SegmentSettings, ViewSettings


@pytest.fixture(scope="module")
def segmenter(general):
    return Segmenter(general.predictor)


def viewing(general, **view):
    return Segmenter(general.predictor, view=ViewSettings(**view))


@pytest.mark.parametrize("settings", [{}, {"refine": "none"}, {"threads": 2}])
def test_it_labels_a_rendered_road(general, drive, settings):
    result = Segmenter(general.predictor, SegmentSettings(**settings)).segment(drive[0].image)
    assert np.mean(result.labels == drive[0].labels) > 0.85
    right = result.labels == drive[0].labels
    assert result.confidence[right].mean() > result.confidence[~right].mean()


@given(st.integers(1, 700), st.integers(2, 700), st.booleans(), st.sampled_from([0, 90, 180, 270]))
def test_any_size_gives_outputs_of_that_size(general, drive, height, width, grey, rotation):
    frame = cv2.resize(drive[0].image, (width, height))
    result = viewing(general, rotation=rotation, crop_top=0.1).segment(
        frame[..., 1] if grey else frame
    )
    assert result.labels.shape == result.confidence.shape == (height, width)
    assert result.labels.dtype == result.confidence.dtype == np.uint8
    assert set(np.unique(result.labels)) <= {0, 1, 2, UNKNOWN}


def test_memory_layout_does_not_matter_and_the_frame_is_left_alone(segmenter, drive):
    frame = drive[0].image.copy()
    expected = segmenter.segment(frame).labels
    assert frame.flags.writeable and np.array_equal(frame, drive[0].image)
    for other in (np.asfortranarray(frame), frame[..., ::-1].copy()[..., ::-1]):
        assert np.array_equal(segmenter.segment(other).labels, expected)


@pytest.mark.parametrize(
    "frame",
    [
        None,
        np.zeros((9, 9, 3)),
        np.zeros((9, 9, 4), np.uint8),
        np.zeros(9, np.uint8),
        np.zeros((1, 1, 3), np.uint8),
        np.zeros((0, 9, 3), np.uint8),
        np.broadcast_to(np.uint8(0), (9000, 9000)),
    ],
)
def test_what_is_no_frame_is_refused(segmenter, frame):
    with pytest.raises(InputError, match="frame"):
        segmenter.segment(frame)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_camera_gives_the_turned_labels(general, drive, turns):
    crops = {"crop_bottom": 0.1, "crop_left": 0.2}
    upright = viewing(general, **crops).segment(drive[0].image).labels
    turned = viewing(general, rotation=90 * turns, **crops).segment(np.rot90(drive[0].image, turns))
    assert np.mean(turned.labels == np.rot90(upright, turns)) > 0.99
    assert (upright[-5:] == UNKNOWN).all() and (upright[:, :5] == UNKNOWN).all()


@pytest.mark.parametrize("form", ["grey", "zero and one", "black on clear", "16 bits"])
def test_what_a_mask_hides_is_unknown_and_has_no_effect(general, drive, tmp_path, form):
    frame = drive[0].image
    shown = np.full(frame.shape[:2], 255, np.uint8)
    cv2.circle(shown, (frame.shape[1] // 2, frame.shape[0]), 90, 0, -1)
    forms = {"grey": shown, "zero and one": shown // 255, "16 bits": shown.astype(np.uint16) * 257}
    forms["black on clear"] = np.dstack([0 * frame, ~shown])
    cv2.imwrite(str(tmp_path / "mask.png"), forms[form])
    segmenter = viewing(general, mask=str(tmp_path / "mask.png"))
    result = segmenter.segment(frame)
    assert np.array_equal(result.labels == UNKNOWN, shown == 0)
    assert not result.confidence[shown == 0].any()
    painted = np.where(shown[..., None], frame, np.uint8(255))
    assert np.array_equal(*(segmenter.keyframe(f).to_bgra() for f in (painted, frame)))


def surfaces():
    y, x = np.indices((240, 320))
    noise = np.random.default_rng(0).normal(0, 3, (240, 320))
    vignette = 1 - ((x - 160) ** 2 + (y - 120) ** 2) / 120_000
    joints = (y % 20 < 2) | ((x + y // 20 % 2 * 20) % 40 < 2)
    yield "black", 4 + noise
    yield "blown out", 252 + noise
    yield "covered", 120 * vignette + noise
    yield "blocked by a surface", np.where(joints, 170, 80) * vignette + noise


@pytest.mark.parametrize(("problem", "image"), list(surfaces()))
def test_a_frame_without_a_scene_is_unknown(segmenter, problem, image):
    result = segmenter.segment(image.clip(0, 255).astype(np.uint8))
    assert result.problem == problem
    assert (result.labels == UNKNOWN).all() and not result.confidence.any()


def test_a_border_follows_an_edge_that_lies_inside_a_cell():
    frame = np.full((64, 64), 40, np.uint8)
    frame[:, 27:] = 200
    greys = cv2.resize(frame, (4, 4), interpolation=cv2.INTER_AREA)
    light = (greys.astype(np.float32) - 40) / 160
    probabilities = np.array([1 - light, light])
    labels = upsample_labels(probabilities, decide(probabilities)[0], greys, frame)
    assert np.array_equal(labels == ROAD, frame == 200)


@pytest.mark.parametrize("size", [(1280, 720), (320, 240), (621, 188), (50, 1200), (7, 1)])
def test_the_short_cuts_give_what_a_bilinear_resize_does(size):
    rng = np.random.default_rng(0)
    frame = rng.integers(0, 256, (*size[::-1], 3), np.uint8)
    assert np.array_equal(shrink(frame), cv2.resize(frame, (320, 240)))
    cells = rng.integers(0, 256, (60, 80), np.uint8)
    exact = cv2.resize(cells.astype(np.float32), size)  # On Arm, the 8-bit resize is off by 3.
    assert np.abs(upsample_confidence(cells, *size[::-1]) - exact).max() <= 2


def test_a_model_of_another_base_is_not_swapped_in(segmenter, general):
    with pytest.raises(ModelError, match="descends from"):
        segmenter.swap(Model.load("offroad").predictor)
    assert segmenter.predictor is general.predictor


def test_warming_up_leaves_nothing_to_compile_and_loads_no_ros():
    code = """
import sys, numpy as np
from numba.core import event
from roadseg_ros import Segmenter
from roadseg_ros.demo.scene import Scene, look_at
frame = Scene().render(0, look_at(0))[0]
segmenter = Segmenter.load()
segmenter.warm_up()
with event.install_recorder("numba:compiler_lock") as record:
    for image in (frame, frame[..., 0], frame[3:, 5:], np.broadcast_to(frame, frame.shape)):
        assert segmenter.segment(image).problem is None
assert not record.buffer
assert not {"rclpy", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
