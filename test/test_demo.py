import subprocess
import sys

import cv2
import numpy as np
import pytest
from recordings import street, write_video

from roadseg_ros.classes import BACKGROUND, ROAD, SKY
from roadseg_ros.demo import scene
from roadseg_ros.demo.drives import open_drive, rendered
from roadseg_ros.errors import InputError
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.mount import find_mount
from roadseg_ros.geometry.projection import Framing, Projection
from roadseg_ros.settings import MountSettings


def demo(*arguments):
    pytest.importorskip("rclpy", reason="needs ROS 2: source it, or install the ros extra")
    command = [sys.executable, "-m", "roadseg_ros.cli.main", "demo", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def frame_count(path):
    return cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT)


def test_the_rendered_drive_is_repeatable_and_its_ground_and_light_change():
    shots = list(rendered(6).shots)
    assert [shot.stretch for shot in shots] == [
        "asphalt",
        "red earth",
        *["grass track"] * 3,
        "dusk",
    ]
    assert np.array_equal(shots[3].image, list(rendered(6).shots)[3].image)
    for shot in shots:
        assert set(np.unique(shot.truth)) == {BACKGROUND, ROAD, SKY}
        assert shot.truth[-1, 320] == ROAD
    colors = [shot.image[shot.truth == ROAD].mean(axis=0) for shot in shots]
    assert np.ptp(colors[0]) < 15 < np.ptp(colors[1])
    assert shots[5].image.mean() < 0.7 * shots[0].image.mean()


def test_the_rendered_poses_lead_along_the_rendered_lane():
    mount = find_mount(MountSettings(camera_height=scene.CAMERA_HEIGHT), 0, None, "", 0)
    framing = Framing.of_frame(scene.LENS, (scene.HEIGHT, scene.WIDTH))
    for start in 0, 70, 150:
        now, later = (
            rigid.from_quaternion(p[:3], p[3:]) for p in map(scene.pose_at, (start, start + 15))
        )
        across = rigid.apply(later, np.array([[0, y, 0] for y in (4.1, 3.7, -1.9, -2.3)]))
        x, y = Projection(framing, now @ mount).to_pixels(across)[0].round().astype(int).T
        truth = scene.Scene().render(start, scene.LOOKS[0])[1]
        assert truth[y, x].tolist() == [BACKGROUND, ROAD, ROAD, BACKGROUND]


def test_the_demo_adapts_through_the_real_nodes(tmp_path):
    # Long enough for the path to teach even if the first poses, sent best effort, are lost.
    result = demo("-o", tmp_path, "--frames=70", "--batch=2", "--particles=2")
    assert result.returncode == 0, result.stderr
    assert "SYNTHETIC drive: 70 frames" in result.stdout
    assert "driven path: in use" in result.stdout
    assert " 0 new models" not in result.stdout
    assert frame_count(tmp_path / "comparison.mp4") == 70
    assert cv2.imread(str(tmp_path / "error.png")).std() > 0


def test_the_demo_takes_a_video_and_claims_no_error_for_it(tmp_path):
    video = write_video(tmp_path / "a $b_{ c$.mp4", [street(seed) for seed in range(6)])
    result = demo(video, "-o", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert "pixels that differ" in result.stdout
    assert frame_count(tmp_path / "out/comparison.mp4") == 6


def test_a_data_sets_images_come_with_their_labels(data, tmp_path):
    with open_drive(data / "offroad-drive/images", None, 3, tmp_path) as drive:
        assert [shot.truth.shape == shot.image.shape[:2] for shot in drive.shots] == [True] * 3


def test_the_demo_never_overwrites_its_input(tmp_path):
    video = write_video(tmp_path / "comparison.mp4", [street()])
    with pytest.raises(InputError, match="overwritten"), open_drive(video, None, None, tmp_path):
        pass
