import re
from functools import cache

import cv2
import numpy as np
import pytest

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.cli.main import main
from roadseg_ros.demo.scene import Scene, look_at
from roadseg_ros.frame.example import Example
from roadseg_ros.geometry import rigid
from roadseg_ros.health.faults import BONNET, COVERED, TURNED
from roadseg_ros.health.frozen import FreezeDetector
from roadseg_ros.health.monitor import HealthMonitor
from roadseg_ros.io.frames.opening import open_source
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import AdaptSettings, TrainSettings, ViewSettings
from roadseg_ros.training.fitting import train

# The steps give about two frames a second. The dashcam sets are left out: they show real bonnets.
STREAMS = {
    **dict.fromkeys(["paved-day", "paved-dusk", "offroad-mixed", "offroad-drive", "campus"], 1),
    **dict.fromkeys(["drive-straight", "drive-turn", "drive-queue", "paved-video"], 5),
}


@pytest.fixture(scope="module")
def model():
    return Model.load()


@cache
def drive():
    scene = Scene()
    return [Example(*scene.render(9.0 * i, look_at(0.05))) for i in range(10)]


def frames():
    return [example.image for example in drive()]


def with_bonnet(frame):
    """It fills the bottom fifth, and mirrors the sky."""
    height, width = frame.shape[:2]
    inside = np.zeros((height, width), np.uint8)
    cv2.ellipse(inside, (width // 2, height), (width, height // 5), 0, 0, 360, 1, -1)
    return np.where(inside[..., None], frame[::-1] // 8 + np.uint8([40, 20, 15]), frame)


def behind_a_cover(frame):
    return np.full_like(frame, 90)


SPOILERS = {TURNED: lambda frame: frame[::-1, ::-1], BONNET: with_bonnet, COVERED: behind_a_cover}


def watch(model, pictures, **view):
    """The monitor after the pictures, and every kind of fault that it named on the way."""
    view = ViewSettings(**view)
    segmenter, monitor = Segmenter(model.predictor, view=view), HealthMonitor(model, view)
    named = set()
    for picture in pictures:
        monitor.look(segmenter.keyframe(np.ascontiguousarray(picture)), model.predictor)
        named |= monitor.faults.keys()
    return monitor, named


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("given", [0, 90])
def test_a_turned_camera_is_told_its_rotation(model, rotation, given):
    turned = [np.rot90(frame, rotation // 90) for frame in frames()[:5]]
    monitor, _ = watch(model, turned, rotation=given)
    cure = f"the picture is not upright: set rotation to {rotation}"
    assert monitor.faults == ({} if rotation == given else {TURNED: cure})


def test_the_cure_for_a_bonnet_cures_it(model):
    pictures = [with_bonnet(frame) for frame in frames()]
    warning = watch(model, pictures, crop_top=0.1)[0].faults[BONNET]
    crop = float(re.search(r"crop_bottom to ([\d.]+),", warning)[1])
    assert 0.2 <= crop < 0.27
    assert not watch(model, pictures, crop_bottom=crop)[1]


def test_a_masked_bonnet_and_a_stop_line_are_no_faults(model, tmp_path):
    pictures = [with_bonnet(frame) for frame in frames()]
    mask = (with_bonnet(np.full_like(pictures[0], 255))[..., 0] == 255) * np.uint8(255)
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    assert not watch(model, pictures, mask=str(tmp_path / "mask.png"))[1]
    standing = [frames()[0].copy() for _ in range(10)]
    for number, picture in enumerate(standing):
        picture[300:315] = 230
        picture[150:210, 50 * number : 50 * number + 140] = 30 + 20 * number  # Cross traffic.
    assert not watch(model, standing)[1]


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_warning_comes_with_its_fault_and_goes_with_it(model, kind):
    spoiled = [SPOILERS[kind](frame) for frame in frames()]
    assert watch(model, frames() + spoiled * 2)[0].faults.keys() == {kind}
    assert not watch(model, spoiled + frames())[0].faults
    assert not watch(model, [*frames(), spoiled[0], *frames()[:3]])[1]


@pytest.mark.parametrize("kind", SPOILERS)
def test_nothing_is_learned_from_a_faulty_camera(model, kind):
    adapter, segmenter = Adapter(model, AdaptSettings(batch=8)), Segmenter(model.predictor)
    for frame in frames() * 2:
        assert not adapter.learn(segmenter.keyframe(np.ascontiguousarray(SPOILERS[kind](frame))))
    assert (adapter.status.faults, adapter.status.frames_skipped > 10) == ((kind,), True)


def test_the_shares(model):
    monitor, _ = watch(model, frames())
    truth = np.mean([example.labels == 1 for example in drive()[-6:]])
    assert monitor.shares["drivable_share"] == pytest.approx(truth, abs=0.1)
    assert monitor.shares["relabelled_share"] == 0


def test_other_features_tell_what_is_unfamiliar_and_how_far_a_model_has_moved(model):
    settings = TrainSettings(features="color", trees=4, samples=3000, augment=False)
    own = train(drive(), model.classes, settings)
    monitor, named = watch(own, frames())
    assert not named and monitor.shares["unfamiliar_share"] < 0.15
    assert (
        watch(own, [frame[..., [1, 2, 0]] for frame in frames()])[0].shares["unfamiliar_share"]
        > 0.4
    )
    monitor = HealthMonitor(own)
    swapped = [Example(example.image, (example.labels + 1) % 3) for example in drive()]
    other = train(swapped, model.classes, settings).predictor
    monitor.look(Segmenter(own.predictor).keyframe(frames()[0]), other)
    assert monitor.shares["relabelled_share"] > 0.9


@pytest.mark.parametrize("name", STREAMS)
def test_real_streams_raise_no_warning(model, data, name):
    files = sorted((data / name / "images").iterdir())[:: STREAMS[name]]
    assert not watch(model, (cv2.imread(str(file)) for file in files))[1]


@pytest.mark.parametrize("name", ["paved-day", "drive-turn"])
def test_real_frames_upside_down_are_noticed(model, data, name):
    files = sorted((data / name / "images").iterdir())[:30:5]
    monitor, _ = watch(model, (cv2.imread(str(file))[::-1, ::-1] for file in files))
    assert monitor.faults[TURNED].endswith("180")


def test_only_the_highway_clip_with_a_bonnet_is_warned_of_one(model, data):
    for name, step, expected in ("test_video", 2, {BONNET}), ("solidWhiteRight", 12, set()):
        with open_source(data / "videos" / f"{name}.mp4", None) as source:
            pictures = (frame.image for number, frame in enumerate(source) if number % step == 0)
            assert watch(model, pictures)[1] == expected


def test_segment_ends_with_the_warning(tmp_path, capsys):
    for number, frame in enumerate(frames()[:6]):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), frame[::-1, ::-1])
    command = ["segment", str(tmp_path), "--adapt=none", "--overwrite", "-o", str(tmp_path / "out")]
    assert main(command) == 0
    assert capsys.readouterr().out.endswith("set rotation to 180\n")
    assert main([*command, "--rotation=180"]) == 0
    assert re.search(r"\d+% drivable, 0% relabelled, \d+% unfamiliar\n$", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("repeats", "speed", "turn", "simulated", "frozen_at"),
    [
        (60, None, 0, False, 20),
        (60, None, 0, True, None),
        (60, 0, 0, False, None),
        (60, 1, 0, True, 5),
        (60, 0, 1, True, 5),
        (3, 20, 0, False, None),  # A driver that doubles frames to keep up its rate.
        (1, None, 0, False, None),
    ],
)
def test_when_repeated_frames_count_as_frozen(repeats, speed, turn, simulated, frozen_at):
    detector, verdicts = FreezeDetector(), []
    for number in range(60):
        seconds = number / 10
        detector.see(frames()[number // repeats % 10], number, seconds)
        pose = (
            None
            if speed is None
            else rigid.from_angles((speed * seconds, 0, 0), 0, 0, turn * seconds)
        )
        verdicts.append(detector.judge(pose, simulated, patience=2.0))
    assert next((number for number, why in enumerate(verdicts) if why), None) == frozen_at


def test_a_repeated_stamp_is_frozen_even_in_a_simulator_that_stands():
    detector = FreezeDetector()
    for seconds in range(3):
        detector.see(frames()[0], 7, seconds)
    assert "and its stamp" in detector.judge(np.eye(4), simulated=True, patience=2.0)
