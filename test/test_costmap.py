"""The scan, the obstacles and the costmap, from exact labels of a flat world."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.costmaps import cells_at, edge_errors, places, rendered
from roadseg_ros import Model
from roadseg_ros.classes import BACKGROUND, ROAD, ROAD_SCENE, SKY, UNKNOWN
from roadseg_ros.errors import InputError
from roadseg_ros.frame.view import View
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.mapper import GroundMapper
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.geometry.projection import Framing, Projection
from roadseg_ros.geometry.settings import FREE, OCCUPIED, UNSEEN, GroundSettings
from roadseg_ros.settings import ViewSettings

LENS, SHAPE = Lens(320, 240, 200.0, 200.0, 160.0, 120.0), (240, 320)
SETTINGS = GroundSettings(camera_height=1.5, camera_pitch=10.0, camera_x=0.5)
PIXELS = np.indices(SHAPE)[::-1].reshape(2, -1).T


def lane(x, y):
    return np.abs(y) < 2


def lane_up_to(metres):
    """A box 1 m wide stands there. For a camera at the origin, it hides all behind it."""
    return lambda x, y: lane(x, y) & ~((x > metres) & (np.abs(y) < 0.5 * x / metres))


class Drive:
    def __init__(self, settings=SETTINGS, rate=10, **view):
        self.mapper = GroundMapper(settings, ROAD_SCENE, Poses())
        window = View(ViewSettings(**view)).window(np.zeros(SHAPE, np.uint8))
        self.layout = self.mapper.layout(LENS, "", 0, window)
        projection = Projection(Framing.of_frame(LENS, SHAPE), self.layout.view.projection.mount)
        self._ground, self._period, self.stamp = projection.to_ground(PIXELS), 10**9 // rate, 10**18

    def labels(self, is_road, pose=np.eye(4)):  # noqa: B008
        x, y, _ = rigid.apply(pose, self._ground).T
        labels = np.where(np.isnan(x), SKY, np.where(is_road(x, y), ROAD, BACKGROUND))
        return labels.astype(np.uint8).reshape(SHAPE)

    def sweep(self, labels, sure=0.97):
        return self.layout.fan.sweep(labels, np.full_like(labels, 255 * sure), self.mapper.costs)

    def move(self, stamp, x=0.0, y=0.0, yaw=0.0):
        self.mapper.poses.add(
            "odom", "base_footprint", stamp, (x, y, 0, *rigid.quaternion(0, 0, yaw))
        )

    def see(self, is_road, frames=1, x=0.0, y=0.0, yaw=0.0, sure=0.97):
        sweep = self.sweep(self.labels(is_road, rigid.from_angles((x, y, 0), 0, 0, yaw)), sure)
        for _ in range(frames):
            self.stamp += self._period
            self.move(self.stamp, x, y, yaw)
            self.mapper.fuse(sweep, self.stamp)

    def cost(self, x, y=0.05):
        return cells_at(self.mapper.costmap.occupancy(), np.array([[x, y]]))[0]


def car_ahead(drive, metres, clearance=0.3):
    """The labels of a lane, with the rear of a car hanging over it."""
    rear = [(metres, y, z) for y, z in ((-1, clearance), (1, clearance), (1, 1.4), (-1, 1.4))]
    outline = drive.layout.view.projection.to_pixels(np.array(rear))[0].round().astype(np.int32)
    car = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [outline], 1)
    cells = cv2.resize(
        255 * car[drive.layout.view.window.area], (80, 60), None, 0, 0, cv2.INTER_AREA
    )
    return np.where(car, np.uint8(BACKGROUND), drive.labels(lane)), cells > 127


@pytest.mark.parametrize("view", [{}, {"crop_top": 0.2, "crop_left": 0.3}])
@pytest.mark.parametrize("metres", [4.0, 8.0, 11.5])
def test_the_road_that_shows_under_a_bumper_is_not_free(metres, view):
    drive = Drive(**view)
    labels, obstacles = car_ahead(drive, metres)

    def free_up_to(obstacles):
        edge = drive.layout.fan.sweep(labels, labels, drive.mapper.costs, obstacles).free_space()[1]
        grid = drive.layout.grid.occupancy(labels, ROAD_SCENE, obstacles)
        fronts = edge, places(grid, grid.cells == OCCUPIED)
        return np.array([p[np.abs(p[:, 1]) < 0.3, 0].min(initial=99) for p in fronts])

    assert (free_up_to(None) > 1.15 * metres).all()
    assert free_up_to(obstacles) == pytest.approx([0.97 * metres] * 2, rel=0.06)


def test_what_looks_like_a_vehicle_blocks_nothing_that_is_labelled_road_or_unseen():
    drive, labels = Drive(), np.full(SHAPE, ROAD, np.uint8)
    labels[150:] = UNKNOWN
    sweep = drive.layout.fan.sweep(labels, labels, drive.mapper.costs, np.ones((60, 80), bool))
    assert np.array_equal(sweep.costs, drive.sweep(labels).costs)


def test_the_scan_and_the_obstacles_end_where_the_road_does():
    drive = Drive()
    fan, (ranges, edge) = drive.layout.fan, drive.sweep(drive.labels(lane)).free_space()
    assert np.abs(np.abs(edge[:, 1]) - 2).max() < 0.1
    true = 2 / np.abs(np.sin(fan.bearings))
    hit = np.isfinite(ranges)
    assert hit.sum() > 150 and ranges[hit] == pytest.approx(true[hit], abs=0.4)
    assert np.isposinf(ranges[true > 13]).all()
    assert fan.increment <= np.radians(0.3) and fan.range_min == pytest.approx(1.73, abs=0.1)


def test_a_ray_through_a_covered_patch_clears_nothing_but_still_marks():
    drive = Drive()
    labels = drive.labels(lane_up_to(6))
    labels[200:220, 100:] = UNKNOWN
    ranges, edge = drive.sweep(labels).free_space()
    assert np.isnan(ranges[drive.layout.fan.bearings < 0.2]).all()
    assert np.hypot(*(edge - (6, 0)).T).min() < 0.1


def test_dirt_over_the_way_ahead_ends_the_free_ground_but_a_crop_does_not():
    drive, labels = Drive(crop_bottom=0.1), np.full(SHAPE, ROAD, np.uint8)
    labels[216:] = UNKNOWN
    assert not len(drive.sweep(labels).free_space()[1])
    labels[100:150, 140:180] = UNKNOWN
    nearest = drive.layout.view.projection.to_ground(np.array([[160.0, 149.5]]))[0, 0]
    assert drive.sweep(labels).free_space()[1][:, 0] == pytest.approx(nearest, abs=0.15)


@pytest.mark.parametrize(
    ("pitch", "view", "sees"), [(50.0, {}, 4.3), (10.0, {"crop_top": 0.6}, 4.9)]
)
def test_the_scan_clears_only_as_far_as_the_camera_sees(pitch, view, sees):
    drive = Drive(replace(SETTINGS, camera_pitch=pitch), **view)
    fan, (ranges, edge) = drive.layout.fan, drive.sweep(np.full(SHAPE, ROAD, np.uint8)).free_space()
    assert fan.range_max == pytest.approx(sees, abs=0.15)
    assert np.isposinf(ranges[np.abs(fan.bearings) < 0.4]).mean() > 0.9 and not len(edge)


@pytest.mark.parametrize("rate", [5, 10, 30, 60])
def test_an_obstacle_shows_within_a_fifth_of_a_second_and_goes_when_it_leaves(rate):
    drive = Drive(rate=rate)
    drive.see(lane, frames=rate)
    assert drive.cost(6.15) == drive.cost(8) == FREE
    drive.see(lane_up_to(6), frames=1 + rate // 5, sure=0.9)
    assert [drive.cost(x) for x in (5.8, 6.15, 8)] == [FREE, OCCUPIED, UNSEEN]
    drive.see(lane, frames=rate)
    assert drive.cost(6.15) == drive.cost(8) == FREE


@pytest.mark.parametrize("rate", [1, 10, 30])
@pytest.mark.parametrize("before", [0, 10])
def test_one_bad_frame_neither_marks_nor_clears(rate, before):
    drive = Drive(rate=rate)
    drive.see(lane, frames=before)
    drive.see(lane_up_to(6), sure=1.0)
    assert FREE < drive.cost(6.15) < OCCUPIED
    assert (drive.cost(8) == UNSEEN) == (not before)
    drive.see(lane_up_to(6), frames=20)
    drive.see(lane, sure=1.0)
    assert drive.cost(6.15) == OCCUPIED and drive.cost(8) != FREE


@pytest.mark.parametrize("speed", [-10, 10])
def test_a_fast_obstacle_is_lethal_and_leaves_no_trail(speed):
    drive = Drive()
    for metres in 7 + speed * np.arange(-3, 3) / 10:
        drive.see(lane_up_to(metres))
    costmap = drive.mapper.costmap.occupancy()
    lethal = places(costmap, costmap.cells == OCCUPIED)
    ahead = lethal[np.abs(lethal[:, 1]) < 0.2, 0]
    assert len(ahead) and np.abs(ahead - metres).max() < 1.5


def test_doubt_and_classes_have_their_costs():
    costs = []
    for sure in 0.95, 0.75, 0.55:
        (drive := Drive()).see(lane, frames=10, sure=sure)
        costs.append(drive.cost(5))
    assert FREE == costs[0] < costs[1] < costs[2] < OCCUPIED == drive.cost(5, 2.1)
    drive = Drive(replace(SETTINGS, class_costs=" road : 10; background:70,"))
    drive.see(lane, frames=10)
    assert [drive.cost(8, y) for y in (0, 2.1, 4)] == [10, 70, 70]
    assert not len(drive.sweep(drive.labels(lane)).free_space()[1])


@pytest.mark.parametrize("costs", ["grass:10", "road", "road:101", "road:-1", "road:0.5"])
def test_bad_class_costs_are_refused(costs):
    with pytest.raises(InputError, match="background, road, sky"):
        Drive(replace(SETTINGS, class_costs=costs))


def test_the_map_follows_a_turn_and_remembers_the_blind_zone():
    drive, radius = Drive(), 15
    for angle in np.arange(0, 1.5, 0.02):
        x, y = radius * np.sin(angle), radius * (1 - np.cos(angle))
        drive.see(lambda x, y: np.abs(np.hypot(x, y - radius) - radius) < 2, x=x, y=y, yaw=angle)
    costmap = drive.mapper.costmap.occupancy()
    free, lethal = (places(costmap, costmap.cells == cost) for cost in (FREE, OCCUPIED))
    off_free, off_lethal = (np.abs(np.hypot(*(p - (0, radius)).T) - radius) for p in (free, lethal))
    assert off_free.max() < 2.1 and off_lethal.min() > 1.8 and off_lethal.max() < 2.5
    assert drive.cost(x, y) == FREE
    assert np.hypot(*(lethal - (x, y)).T).min() < 2.1


def test_free_ground_is_forgotten_and_obstacles_are_not():
    drive = Drive(replace(SETTINGS, costmap_memory=1.0))
    drive.see(lane_up_to(6), frames=5)
    for yaw in np.linspace(0, 2, 8):
        drive.see(lane, yaw=yaw) if yaw > 1 else drive.see(lane_up_to(6), yaw=yaw)
    assert drive.cost(4) == FREE
    drive.see(lane, frames=10, yaw=2)
    assert (drive.cost(4), drive.cost(6.15)) == (UNSEEN, OCCUPIED)


@pytest.mark.parametrize("break_", ["jump", "gap", "rewind"])
def test_a_break_in_the_odometry_empties_the_map(break_):
    drive = Drive()
    drive.see(lane_up_to(6), frames=10)
    drive.stamp += {"jump": 0, "gap": 5 * 10**9, "rewind": -(10**10)}[break_]
    drive.see(lane, x=9.0 if break_ == "jump" else 5.0)
    assert drive.cost(6.15) == drive.cost(4) == UNSEEN


def test_a_frame_waits_for_its_late_pose():
    drive = Drive()
    drive.see(lane, frames=2)
    start, sweep = drive.stamp, drive.sweep(drive.labels(lane_up_to(6)))
    for tenths in range(2, 6):
        drive.mapper.fuse(sweep, start + tenths * 10**8)
    assert drive.mapper.fused_ns == start
    drive.move(start + 5 * 10**8, x=0.5)
    drive.mapper.fuse(sweep, start + 9 * 10**8)
    assert drive.mapper.fused_ns == start + 5 * 10**8
    assert (drive.cost(6.65), drive.cost(5.9) < OCCUPIED) == (OCCUPIED, True)


@given(
    st.floats(0.05, 8),
    st.floats(0, 90),
    st.floats(-180, 180),
    st.floats(-1e12, 1e12) | st.floats(-9, 9),
)
def test_any_mount_and_place_give_a_map_that_is_free_only_within_reach(height, pitch, yaw, x):
    drive = Drive(
        replace(
            SETTINGS,
            camera_height=height,
            camera_pitch=pitch,
            camera_yaw=yaw,
            max_range=25.0,
            costmap_resolution=0.5,
        )
    )
    drive.see(lambda x, y: np.ones(len(x), bool), frames=3, x=x)
    costmap = drive.mapper.costmap.occupancy()
    free = places(costmap, costmap.cells == FREE)
    assert bool(len(free)) == (abs(x) <= 1e8)
    assert (np.hypot(*(free - (x + 0.5, 0)).T) < min(25, 20 * height) + 0.5).all()


def test_a_camera_that_sees_no_ground_is_told_so():
    with pytest.raises(InputError, match="sees no ground"):
        Drive(replace(SETTINGS, camera_pitch=-45.0)).see(lane)


def test_the_rendered_roads_true_edges_are_found_through_its_bend():
    errors = edge_errors(rendered(Model.load(), frames=16, true_labels=True))
    assert len(errors["costmap"]) > 500 and np.abs(errors["costmap"]).max() < 0.3
    assert min(errors["obstacles"]) > -0.15 and abs(np.median(errors["obstacles"])) < 0.05
