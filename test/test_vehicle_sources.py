"""The driven path and the range sensor, on a textured plane with things standing on it."""

import math
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from benchmarks.recorded_drives import Following, RecordedDrive, vehicle_rears
from benchmarks.vehicle_messages import cloud
from roadseg_ros.adaptation.sources.base import Origin
from roadseg_ros.adaptation.sources.driven_path import DrivenPath
from roadseg_ros.adaptation.sources.range import Range
from roadseg_ros.adaptation.vehicle.future import MAX_WAITING
from roadseg_ros.adaptation.vehicle.located import Calibration
from roadseg_ros.adaptation.vehicle.sensors import Sensors
from roadseg_ros.classes import ROAD_SCENE, Classes
from roadseg_ros.features.color import ColorFeatures
from roadseg_ros.features.learned import LearnedFeatures
from roadseg_ros.features.network import OBSTACLE
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import at_cells, shrink
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.mount import find_mount
from roadseg_ros.geometry.projection import Framing, Projection
from roadseg_ros.settings import MountSettings

FRAMING = Framing.of_frame(Lens(320, 240, 250.0, 250.0, 159.5, 119.5), (240, 320))
CALIBRATION = Calibration(FRAMING, "camera", MountSettings(camera_height=1.0, camera_pitch=10.0))
CAMERA = Projection(FRAMING, find_mount(CALIBRATION.mount, 0, None, "", 0))
GROUND = CAMERA.to_ground(np.mgrid[:240, :320][::-1].reshape(2, -1).T).reshape(240, 320, 3)
AHEAD, LEFT, _ = at_cells(GROUND).transpose(2, 0, 1)
TEXTURE = cv2.GaussianBlur(np.random.default_rng(0).normal(120, 150, (256, 256, 1)), (0, 0), 2)
ALL = np.ones((240, 320), bool)


def render(x, y=0.0, yaw=0.0):
    places = rigid.apply(rigid.from_angles((x, y, 0), 0, 0, yaw), np.nan_to_num(GROUND))
    grey = TEXTURE[tuple((places[..., i] * 12).astype(int) % 256 for i in (0, 1))]
    return np.where(np.isnan(GROUND), 230, grey[..., None]).astype(np.uint8)


def drive(odometry, seconds=6, picture=None, sensors=None, lag=0.0):
    """The keyframes that a drive releases. `odometry` gives x, y and yaw at a time."""
    sensors, ready = sensors or Sensors(), []
    for tick in range(10 * seconds):
        x, y, yaw = (*odometry(tick / 10 - lag), 0, 0)[:3]
        pose = x, y, 0, *rigid.quaternion(0, 0, yaw)
        sensors.poses.add("odom", "base_footprint", round((tick / 10 - lag) * 1e9), pose)
        if tick % 5 == 0:
            bgr = picture(tick / 10) if picture else render(*odometry(tick / 10))
            ready += sensors.locate(Keyframe(bgr, ALL, tick * 10**8), CALIBRATION)
    return ready, sensors


def odds(source, keyframes, obstacles=0, classes=3):
    features = np.zeros((60, 80, LearnedFeatures.n_features), np.uint8)
    features[..., OBSTACLE] = obstacles
    batch = [
        SimpleNamespace(keyframe=k, valid=at_cells(k.valid), features=features) for k in keyframes
    ]
    said = source.evidence(batch, np.empty((len(batch), classes, 60, 80)), {}, None)
    assert source.origin is Origin.SENSOR
    return said.odds


def driven(keyframes, width=0.5, features=None, **options):
    features = features or ColorFeatures()
    source = DrivenPath(SimpleNamespace(classes=ROAD_SCENE, features=features), width)
    return odds(source, keyframes, **options)[:, 1] > 1


def wall(x, heights=(0.0, 1.0)):
    y, z = np.meshgrid(np.linspace(-1, 1, 200), np.linspace(*heights, 60))
    return np.c_[np.full(y.size, x), y.ravel(), z.ravel()]


def test_the_track_is_marked_through_a_bend_and_nothing_else():
    ready, sensors = drive(lambda t: (20 * math.sin(t / 5), 20 - 20 * math.cos(t / 5), t / 5))
    assert [k.stamp_ns for k in ready] == [i * 5 * 10**8 for i in range(6)], "each waits for 11 m"
    assert sensors.waiting == 6 and sensors.missing["driven_path"] == ""
    off_track, marked = np.abs(np.hypot(AHEAD, LEFT - 20) - 20), driven(ready[1:])
    assert marked[:, (off_track < 0.2) & (AHEAD < 7)].all()
    assert not marked[:, ~(off_track < 0.25 + 0.03 * AHEAD)].any()


def test_the_track_is_the_same_a_thousand_kilometres_from_the_origin():
    def marks(start):
        ready, _ = drive(lambda t: (start + 4.1 * t, -start), picture=lambda t: render(4.1 * t))
        return driven(ready[1:])

    near, far = marks(0.0), marks(1e6)
    assert near.any(axis=(1, 2)).all() and (near != far).sum() <= 0.01 * near.sum()


def test_all_drivable_classes_get_the_same_odds_and_the_rest_none():
    classes = Classes(("a", "b", "c"), ((0, 0, 0),) * 3, ("drivable", "other", "drivable"))
    ready, _ = drive(lambda t: (4 * t,), 4)
    source = DrivenPath(SimpleNamespace(classes=classes, features=ColorFeatures()), 0.5)
    said = odds(source, [ready[1], Keyframe(ready[1].bgr, ALL)])
    assert set(np.unique(said[0, 0])) == {1, 100} and (said[0, 0] == said[0, 2]).all()
    assert (said[0, 1] == 1).all() and (said[1] == 1).all()
    assert source.frames_marked == 1


@pytest.mark.parametrize(
    ("odometry", "picture", "why"),
    [
        (lambda t: (0.01 * math.sin(9 * t),), None, "stands"),
        (lambda t: (0, 0, t), None, "turns on the spot"),
        (lambda t: (-4 * t,), None, ""),
        (lambda t: (4 * t,), lambda t: render(0), "wheel slip"),
        (lambda t: (5 * int(t),), lambda t: render(t / 100, t), "jumps"),
    ],
)
def test_no_path_is_claimed_that_was_not_driven_in_view(odometry, picture, why):
    ready, sensors = drive(odometry, picture=picture)
    assert why in sensors.missing["driven_path"] and sensors.waiting <= 6
    ready += sensors.flush()
    assert len(ready) == 12 and not driven(ready).any()


@pytest.mark.parametrize(
    "afterwards", [lambda t: (24 - 4 * t,), lambda t: (12,), lambda t: (4 * t, 3.0)]
)
def test_the_path_ends_where_the_vehicle_backs_off_stops_or_jumps(afterwards):
    ready, _ = drive(lambda t: (4 * t,) if t <= 3 else afterwards(t))
    marked = driven(ready[2:3])[0]  # It was taken 8 m before.
    assert 4 < AHEAD[marked].max() < 8


def test_late_poses_are_waited_for_and_missing_ones_are_not():
    on_time, late = (drive(lambda t: (4 * t,), 5, lag=lag)[0] for lag in (0, 0.3))
    assert driven(late[1:3]).any() and (driven(late[1:3]) == driven(on_time[1:3])).all()
    ready, sensors = drive(lambda t: (4 * t,), lag=3.0)
    assert len(ready) == 10
    assert "s old" in sensors.missing["driven_path"]
    sensors, keyframe = Sensors(), Keyframe(render(0), ALL, 0)
    assert len(sensors.locate(keyframe, CALIBRATION)) == 1
    assert "no transform from 'odom'" in sensors.missing["driven_path"]


def test_time_going_back_releases_all_and_a_crawl_is_bounded():
    first, sensors = drive(lambda t: (4 * t,), 4)
    second, _ = drive(lambda t: (4 * t,), 4, sensors=sensors)
    assert len(first + second) + sensors.waiting == 16 and sensors.waiting == 6
    assert driven(second[-1:]).any()
    _, sensors = drive(lambda t: (0.2 * t,), 36)
    assert sensors.waiting == MAX_WAITING


@pytest.mark.parametrize("finder", ["parallax", "network", "lidar"])
def test_each_of_three_finds_a_vehicle_ahead(finder):
    foot = int(CAMERA.to_pixels(np.array([[6.0, 0, 0]]))[0][0, 1])
    vehicle = np.zeros((240, 320), bool)
    vehicle[40:foot, 120:200] = True

    def picture(t):  # Only for the parallax is the vehicle visible at all.
        return np.where(vehicle[..., None] & (finder == "parallax"), 20, render(4 * t))

    keyframe = drive(lambda t: (4 * t,), 5, picture)[0][2]
    options = {}
    if finder == "lidar":
        keyframe = replace(keyframe, points=wall(6.0))
    if finder == "network":
        options = {"features": LearnedFeatures(None), "obstacles": 255 * at_cells(vehicle)}
    marked = driven([keyframe], **options)[0]
    assert marked.any() and not marked[at_cells(vehicle)].any()


def test_real_vehicles_are_never_marked_and_a_repainted_road_is(data):
    def marks(recorded):
        sensors, ready = Sensors(), []
        framing = replace(Framing.of_frame(recorded.lens, recorded.image(0).shape), size=(320, 240))
        for number in range(31):
            for name, message in recorded.sensed(number):
                if name.startswith("/tf"):
                    sensors.takers[name](message)
            if number % 5 == 0:
                bgr, stamp = shrink(recorded.image(number)), round(recorded.times[number] * 1e9)
                calibration = Calibration(framing, "camera_optical", MountSettings())
                ready += sensors.locate(Keyframe(bgr, ALL, stamp), calibration)
        return driven(ready[1:3], 0.3)

    assert marks(RecordedDrive("straight", "foliage")).sum() > 60
    for rear in vehicle_rears():
        for gap in 4.5, 9.0:
            following = Following("straight", rear, gap)
            for marked, number in zip(marks(following), (5, 10), strict=True):
                vehicle = at_cells(shrink(following.vehicle(number).view(np.uint8)))[..., 0]
                assert not vehicle[marked].any()


def standing(points, frame="base_footprint", offset=0):
    sensors = Sensors()
    sensors.poses.add("base_footprint", "lidar", None, (0, 0, 2, 0, 0, 1, 0))
    sensors.add_cloud(cloud(1 + offset, frame, points))
    ready = sensors.locate(Keyframe(render(0), ALL, 10**9), CALIBRATION) + sensors.flush()
    said = odds(Range(ROAD_SCENE), ready)[0]
    assert (said[[0, 2]] == 1).all()
    return said[1] < 1, sensors.missing["range"]


def test_what_stands_is_marked_and_ground_of_any_likely_shape_is_not():
    flat = at_cells(GROUND)[AHEAD < 20]
    marked, _ = standing(np.r_[flat[flat[:, 0] < 5], wall(5.0)])
    (left, top), (right, bottom) = CAMERA.to_pixels(np.array([[5, 1, 1], [5, -1, 0.3]]))[0] // 4
    box = np.s_[int(top) : int(bottom), int(left) + 1 : int(right)]
    assert marked[box].all() and marked.sum() <= np.prod(np.add(marked[box].shape, (2, 3)))
    turned = (np.r_[flat[flat[:, 0] < 5], wall(5.0)] - (0, 0, 2)) * (-1, -1, 1)
    assert (standing(turned, "lidar")[0] == marked).mean() > 0.995
    ramp = flat + np.outer((flat[:, 0] - 3).clip(0), (0, 0, 0.15))
    for harmless in flat, ramp, np.r_[flat, wall(5.0, (-2, -1))], np.r_[flat, [[3, 0, 1.2]]]:
        assert not standing(harmless)[0].any()


def test_a_cloud_of_another_time_or_an_unknown_frame_is_not_used():
    for options, why in ({"offset": -0.5}, "-0.50 s off"), ({"frame": "sonar"}, "'sonar'"):
        marked, missing = standing(wall(5.0), **options)
        assert why in missing and not marked.any()
