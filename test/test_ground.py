from dataclasses import replace

import cv2
import numpy as np
import pytest

from roadseg_ros.classes import BACKGROUND, ROAD, ROAD_SCENE, SKY, UNKNOWN
from roadseg_ros.errors import InputError
from roadseg_ros.frame.view import View
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.mapper import GroundMapper
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.geometry.settings import FREE, OCCUPIED, UNSEEN, GroundSettings
from roadseg_ros.settings import ViewSettings

LENS = Lens(640, 480, 400.0, 410.0, 322.0, 236.0)
MATRIX = np.array([[400, 0, 322], [0, 410, 236], [0, 0, 1.0]])
GROUND = GroundSettings(camera_height=1.5, camera_pitch=12.0, grid_length=10.0, grid_width=8.0)
PIXELS = np.mgrid[:480, :640][::-1].reshape(2, -1).T[:, None].astype(float)


def render(rays=None):
    """A road from 1 m right to 2 m left of the camera, up to 7 m ahead, by casting rays."""
    rays = cv2.undistortPoints(PIXELS, MATRIX, None) if rays is None else rays
    right, down = rays.reshape(480, 640, 2).transpose(2, 0, 1)
    pitch = np.radians(GROUND.camera_pitch)
    fall = np.sin(pitch) + down * np.cos(pitch)
    x, y = (np.cos(pitch) - down * np.sin(pitch)) * 1.5 / fall, -right * 1.5 / fall
    labels = np.where((x < 7) & (y > -1) & (y < 2), ROAD, BACKGROUND)
    return np.where(fall > 0, labels, SKY).astype(np.uint8)


def occupancy(labels, lens=LENS, rotation=0, settings=GROUND, poses=None):
    mapper = GroundMapper(settings, ROAD_SCENE, poses or Poses(), rotation)
    layout = mapper.layout(lens, "camera", 0, View(ViewSettings(rotation)).window(labels))
    return layout.grid.occupancy(labels, ROAD_SCENE)


def assert_is_the_road(grid):
    assert grid.shape == (80, 100)
    assert (grid[31:59, 30:68] == FREE).all()
    assert not (grid[:30] == FREE).any()
    assert not (grid[60:] == FREE).any()
    assert (grid[30:60, 71:] == OCCUPIED).all()
    assert (grid[:, :7] == UNSEEN).all()


def test_the_grid_has_the_roads_true_place_and_size():
    assert_is_the_road(occupancy(render()).cells)


@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
def test_distortion_is_undone(model):
    coefficients = np.array([-0.15, 0.03, 0.002, 0.001])
    library = cv2.fisheye if model == "equidistant" else cv2
    labels = render(library.undistortPoints(PIXELS, MATRIX, coefficients))
    lens = Lens(640, 480, 400.0, 410.0, 322.0, 236.0, model, tuple(coefficients))
    assert_is_the_road(occupancy(labels, lens).cells)


def test_a_polynomial_that_folds_back_frees_nothing_beside_the_camera():
    lens = Lens(640, 480, 400.0, 410.0, 322.0, 236.0, "plumb_bob", (-0.3, 0, 0, 0, 0))
    grid = occupancy(np.full((480, 640), ROAD, np.uint8), lens).cells
    assert (grid[:10, :20] == UNSEEN).all()
    assert (grid[35:45, 30:] == FREE).all()


@pytest.mark.parametrize(
    ("rotation", "lens"),
    [
        (90, Lens(480, 640, 410.0, 400.0, 236.0, 639 - 322.0)),
        (180, Lens(640, 480, 400.0, 410.0, 639 - 322.0, 479 - 236.0)),
        (270, Lens(480, 640, 410.0, 400.0, 479 - 236.0, 322.0)),
    ],
)
def test_turned_cameras(rotation, lens):
    labels = np.rot90(render(), rotation // 90)
    assert_is_the_road(occupancy(labels, lens, rotation).cells)


def test_a_scaled_picture_keeps_its_calibration_and_a_cut_one_is_refused():
    labels = cv2.resize(render(), (1280, 960), interpolation=cv2.INTER_NEAREST)
    assert_is_the_road(occupancy(labels).cells)
    with pytest.raises(InputError, match="640x480 frames, not 640x360"):
        occupancy(render()[:360])


def test_a_thin_pole_blocks_its_cell_and_the_bonnet_is_not_free():
    labels = render()
    labels[:, 325:331] = BACKGROUND
    labels[400:] = UNKNOWN
    grid = occupancy(labels).cells
    assert (grid[39, 25:35] == OCCUPIED).all()
    assert (grid[:, :20] == UNSEEN).all()


@pytest.mark.parametrize(("turns", "origin"), [(1, (-5, 0)), (2, (-11, -4)), (3, (-5, -10))])
def test_the_grid_follows_the_mount_and_keeps_the_vehicles_axes(turns, origin):
    yaw = (90.0 * turns + 180) % 360 - 180
    grid = occupancy(render(), settings=replace(GROUND, camera_yaw=yaw, camera_x=-1.0))
    assert grid.origin == pytest.approx((*origin, 0))
    assert_is_the_road(np.rot90(grid.cells, turns))


def test_the_mount_comes_from_tf_with_its_roll():
    roll = np.radians(15)
    rays = cv2.undistortPoints(PIXELS, MATRIX, None)
    labels = render(rays @ [[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
    poses = Poses()
    poses.add(
        "base_footprint", "body", None, (0, 0, 1.5, *rigid.quaternion(roll, np.radians(12), 0))
    )
    poses.add("body", "camera", None, (0, 0, 0, -0.5, 0.5, -0.5, 0.5))
    unset = replace(GROUND, camera_height=0.0, camera_pitch=0.0)
    assert_is_the_road(occupancy(labels, settings=unset, poses=poses).cells)


def test_what_cannot_give_a_grid_is_refused():
    with pytest.raises(InputError, match="not calibrated"):
        Lens(640, 480, 0.0, 0.0, 0.0, 0.0)
    with pytest.raises(InputError, match="'omni'"):
        Lens(640, 480, 400.0, 400.0, 320.0, 240.0, "omni", (0.1,))
    with pytest.raises(InputError, match="cells"):
        GroundSettings(grid_resolution=0.01)
