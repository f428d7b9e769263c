import math
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from benchmarks.vehicle_messages import camera_info, cloud, make
from roadseg_ros.errors import InputError
from roadseg_ros.frame.view import View
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.cloud import decode_points
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.link import NoPoseError
from roadseg_ros.geometry.mount import OPTICAL, find_mount
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.geometry.projection import Framing, Projection
from roadseg_ros.settings import MountSettings, ViewSettings

LENS = Lens(640, 480, 400.0, 410.0, 322.0, 236.0, "plumb_bob", (-0.15, 0.03, 0.002, 0.001))
MOUNT = MountSettings(camera_height=1.5, camera_pitch=12.0, camera_x=0.5)


def test_a_lens_is_read_from_either_ros_and_is_rectified_by_its_topic():
    info = camera_info(0, "camera", LENS)
    info.p[0] = 380
    ros1 = SimpleNamespace(**{k.upper() if len(k) == 1 else k: v for k, v in vars(info).items()})
    assert Lens.from_info(info, "/rect/image_raw") == Lens.from_info(ros1) == LENS
    rectified = Lens.from_info(info, "/camera/image_rect/compressed")
    assert rectified == replace(LENS, fx=380, distortion=())


@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_spot_on_the_ground_is_found_in_the_turned_and_cropped_picture(rotation, model):
    lens, spot = replace(LENS, model=model), np.array([[4.5, 1.0, 0.0]])
    mount = find_mount(MOUNT, rotation, Poses(), "", 0)
    frame = np.zeros((960, 1280), np.uint8)
    x, y = Projection(Framing.of_frame(lens, frame.shape), mount).to_pixels(spot)[0][0].round()
    frame[int(y) - 9 : int(y) + 10, int(x) - 9 : int(x) + 10] = 255
    view = View(ViewSettings(rotation, crop_top=0.2, crop_right=0.1))
    window = view.window(frame)
    drawn = np.argwhere(view.picture(frame, window)[..., 0] > 127).mean(axis=0)[::-1]
    projection = Projection(Framing.of_picture(lens, window, rotation), mount)
    pixels, seen = projection.to_pixels(np.r_[spot, -spot, [[3, 9, 0]]])
    assert pixels[0] == pytest.approx(drawn, abs=0.7)
    assert drawn[0] < 150 and drawn[1] > 100, "left of the middle, and low"
    assert seen.tolist() == [True, False, False]
    ground = projection.to_ground(np.array([pixels[0], [160, 0]]))
    assert ground[0] == pytest.approx(spot[0], abs=0.01)
    assert np.isnan(ground[1]).all()


@pytest.mark.parametrize("frame", ["optical", "body"])
def test_the_mount_comes_from_tf_unless_settings_give_it(frame):
    poses = Poses()
    poses.add("base_footprint", "body", None, (1, 0.2, 2, *rigid.quaternion(0.1, 0.2, 0.3)))
    poses.add("body", "optical", None, (0, 0, 0, -0.5, 0.5, -0.5, 0.5))
    for settings, position, angles in [
        (MountSettings(), (1, 0.2, 2), (0.1, 0.2, 0.3)),
        (MountSettings(camera_pitch=5.0), (1, 0.2, 2), (0.1, math.radians(5), 0.3)),
        (MOUNT, (0.5, 0, 1.5), (0, math.radians(12), 0)),
    ]:
        expected = rigid.from_angles(position, *angles) @ OPTICAL
        assert find_mount(settings, 0, poses, frame, 0) == pytest.approx(expected)
    assert find_mount(MountSettings(), 90, poses, "optical", 0) == pytest.approx(
        poses.lookup("base_footprint", "optical", 0)
    )
    with pytest.raises(NoPoseError, match="frame on the ground"):
        find_mount(MountSettings(grid_frame="body"), 0, poses, frame, 0)
    with pytest.raises(NoPoseError, match=r"camera_height.*'other'"):
        find_mount(MountSettings(), 0, poses, "other", 0)


def test_a_cloud_is_read_whatever_its_layout():
    points = np.array([[1, 2, 3], [np.nan, 0, 1], [0, 0, 0], [4, 5, 6]])
    message = cloud(0, "lidar", points)
    assert decode_points(message).tolist() == [[1, 2, 3], [4, 5, 6]]
    rows = np.zeros((2, 9), ">f8")
    rows[:, :8] = np.c_[np.ones(4), points[:, ::-1]].reshape(2, 8)
    fields = [make("sensor_msgs/PointField", n, 8 * i, 8, 1) for i, n in enumerate("izyx")]
    layout = {"height": 2, "width": 2, "point_step": 32, "row_step": 72, "is_bigendian": True}
    padded = replace(message, fields=fields, data=rows.tobytes(), **layout)
    assert decode_points(padded).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert decode_points(cloud(0, "lidar", np.ones((500, 3))), limit=100).shape == (100, 3)
    assert decode_points(cloud(0, "lidar", [])).shape == (0, 3)
    for change, why in ("fields", fields[:3]), ("width", 10**9), ("point_step", 8):
        with pytest.raises(InputError, match="cloud"):
            decode_points(replace(message, **{change: why}))


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_distortion_is_that_of_opencv(count):
    rng = np.random.default_rng(count)
    terms, rays = rng.normal(0, 0.05, count), rng.uniform(-0.8, 0.8, (50, 2))
    model = "plumb_bob" if count < 8 else "rational_polynomial"
    lens = Lens(2, 2, 1.0, 1.0, 0.0, 0.0, model, tuple(terms))
    still = np.zeros(3)
    expected, _ = cv2.projectPoints(np.c_[rays, np.ones(50)], still, still, np.eye(3), terms)
    np.testing.assert_allclose(lens.project(rays), expected[:, 0], atol=1e-12)
