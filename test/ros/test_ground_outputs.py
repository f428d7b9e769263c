"""What Nav2 would get from a segmenter on the rendered road, seeing and blind."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import OccupancyGrid
from rig import ERROR, OK, WARN
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2
from std_srvs.srv import Trigger

from benchmarks.costmaps import cells_at, off_the_middle, places
from roadseg_ros import topic_names as names
from roadseg_ros.demo import scene
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.cloud import decode_points
from roadseg_ros.geometry.grid import Occupancy
from roadseg_ros.geometry.poses import stamp_ns
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.nodes.support import topics

TFMessage = pytest.importorskip("tf2_msgs.msg", reason="needs tf2_msgs").TFMessage
OUTPUTS = {
    names.GRID: (OccupancyGrid, topics.LATCHED),
    names.COSTMAP: (OccupancyGrid, topics.LATCHED),
    names.SCAN: (LaserScan, topics.RELIABLE),
    names.OBSTACLES: (PointCloud2, topics.RELIABLE),
}
AHEAD, STEP, PATIENT = 0.7, 0.8, 30.0  # The lens ahead of the vehicle, metres a frame, seconds.
_road = scene.Scene()


@cache
def picture_at(number):
    return _road.render(number * STEP, scene.LOOKS[0])[0]


def transform(parent, child, pose, stamp=0):
    link = TransformStamped(child_frame_id=child)
    link.header.frame_id = parent
    link.header.stamp.sec, link.header.stamp.nanosec = divmod(stamp, 10**9)
    t, r = link.transform.translation, link.transform.rotation
    t.x, t.y, t.z, r.x, r.y, r.z, r.w = map(float, pose)
    return TFMessage(transforms=[link])


def vehicle_pose(number):
    pose = scene.pose_at(number * STEP)
    return (*rigid.apply(rigid.from_quaternion(pose[:3], pose[3:]), np.r_[-AHEAD, 0, 0]), *pose[3:])


def occupancy(message):
    info, corner = message.info, message.info.origin.position
    assert info.origin.orientation.w == 1
    cells = np.reshape(message.data, (info.height, info.width))
    return Occupancy(cells, (corner.x, corner.y, corner.z), info.resolution)


class Vehicle:
    def __init__(self, rig, stack):
        self.rig, self.stamp, self.number = rig, 0, 0
        self.heard = {n: stack.enter_context(rig.listen(k, n, q)) for n, (k, q) in OUTPUTS.items()}
        self._tf = stack.enter_context(rig.publisher(TFMessage, names.TF))
        mount = transform("base_footprint", "camera", (AHEAD, 0, 1.5, -0.5, 0.5, -0.5, 0.5))
        info = CameraInfo(width=scene.WIDTH, height=scene.HEIGHT)
        info.k = [scene.FOCAL, 0.0, 320.0, 0.0, scene.FOCAL, scene.HORIZON - 0.5, 0.0, 0.0, 1.0]
        for topic, message in (names.TF_STATIC, mount), (names.CAMERA_INFO, info):
            stack.enter_context(rig.publisher(type(message), topic, topics.LATCHED)).publish(
                message
            )

    def step(self, image=None, moves=True, seconds=0.1, located=True):
        self.stamp, self.number = self.stamp + round(seconds * 1e9), self.number + moves
        if located:
            pose = vehicle_pose(self.number)
            self._tf.publish(transform("odom", "base_footprint", pose, self.stamp))
        self.rig.label(picture_at(self.number) if image is None else image, self.stamp)

    def last(self, name):
        return self.heard[name][-1]

    def step_until(self, condition, **how):
        """Meanwhile the vehicle stands, and its frames repeat as a simulator's do."""
        for _ in range(2000):
            self.step(moves=False, **how)
            if condition():
                return
        raise AssertionError(self.rig.segmenter)

    def catch_up(self):
        def answered():
            return all(stamp_ns(self.last(name).header) == self.stamp for name in OUTPUTS)

        self.rig.wait_for(answered, "every output")

    def unknown(self):
        return [
            set(self.last(names.GRID).data) == {-1},
            set(self.last(names.COSTMAP).data) <= {-1, 100},
            np.isnan(self.last(names.SCAN).ranges).all(),
            not self.last(names.OBSTACLES).width,
        ]


@pytest.fixture(scope="module")
def running(new_rig):
    with new_rig() as rig, ExitStack() as stack:
        node = rig.start("segmenter", stale_after=PATIENT)
        rig.wait_for_nodes(adapter=False)
        yield Vehicle(rig, stack)
        assert node.stop() == 0
        assert "Traceback" not in node.output


@pytest.fixture
def vehicle(running):
    running.number = 0
    for messages in running.heard.values():
        messages.clear()
    running.step_until(lambda: all(running.heard.values()) and not any(running.unknown()))
    for _ in range(4):
        running.step()
    running.catch_up()
    return running


def test_every_output_finds_the_edges_of_the_road_through_a_bend(vehicle):
    for _ in range(12):
        vehicle.step()
    vehicle.catch_up()
    pose = vehicle_pose(vehicle.number)
    pose = rigid.from_quaternion(pose[:3], pose[3:])
    scan, cloud = vehicle.last(names.SCAN), vehicle.last(names.OBSTACLES)
    with vehicle.rig.listen(TFMessage, names.TF_STATIC, topics.LATCHED) as messages:
        (link,) = vehicle.rig.wait_for(
            lambda: [
                t
                for m in messages
                for t in m.transforms
                if t.child_frame_id == scan.header.frame_id
            ],
            "the scan's frame",
        )
    assert link.header.frame_id == cloud.header.frame_id == "base_footprint"
    ranges = np.array(scan.ranges)
    bearings = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    assert bearings[-1] == pytest.approx(scan.angle_max, abs=1e-3)
    assert np.isposinf(ranges[np.abs(bearings) < 0.05]).all()
    hit = np.isfinite(ranges)
    hits = np.c_[np.cos(bearings), np.sin(bearings), 0 * bearings][hit] * ranges[hit, None]
    for points in np.add(hits, (link.transform.translation.x, 0, 0)), decode_points(cloud):
        errors = off_the_middle(rigid.apply(pose, points[points[:, 0] < 8])) - scene.HALF_ROAD
        right = points[points[:, 0] < 8, 1] < 0  # Models differ on the oncoming lane.
        assert len(errors) > 50 and np.median(np.abs(errors[right])) < 0.4 and errors.max() < 1
    assert vehicle.last(names.COSTMAP).header.frame_id == "odom"
    costmap = occupancy(vehicle.last(names.COSTMAP))
    assert off_the_middle(places(costmap, costmap.cells == 100)).min() > 1
    assert off_the_middle(places(costmap, costmap.cells == 0)).max() < scene.HALF_ROAD + 0.5
    assert 0 <= cells_at(costmap, pose[None, :2, 3])[0] < 30, "the ground under the vehicle"
    status = vehicle.rig.status("segmenter", camera="ok", ground="ok", level=OK)
    assert float(status["blind_range_m"]) == pytest.approx(4.4, abs=0.2)
    assert 0.1 < float(status["drivable_share"]) < 0.5
    assert vehicle.rig.call(Trigger, "segmenter_node/clear_costmap").success
    vehicle.step()
    vehicle.catch_up()
    assert cells_at(occupancy(vehicle.last(names.COSTMAP)), pose[None, :2, 3])[0] == -1


def stop_the_camera(vehicle):
    with vehicle.rig.tuned(stale_after=(0.2, PATIENT)):
        return vehicle.rig.status("segmenter", "no frames", camera="stale", level=ERROR)


def send_torn_frames(vehicle):
    torn = frame_message(picture_at(0), vehicle.stamp)
    torn.data = torn.data[:100]
    with vehicle.rig.tuned(stale_after=(1.0, PATIENT)):
        vehicle.rig.repeat(
            lambda: vehicle.rig.camera.publish(torn),
            lambda: vehicle.rig.segmenter["camera"] == "undecodable",
        )
    assert "skipping frames" in vehicle.rig.segmenter["message"]


def cover_the_lens(vehicle):
    for grey in range(80, 84):
        vehicle.step(np.full_like(picture_at(0), grey))
    vehicle.rig.status("segmenter", "unusable: covered", camera="unusable", level=WARN)


def freeze_the_camera(vehicle):
    frozen = picture_at(vehicle.number)
    for _ in range(8):
        vehicle.step(frozen)
    vehicle.rig.status("segmenter", "while the vehicle moves", camera="frozen", level=ERROR)


def stop_the_odometry(vehicle):
    vehicle.step(seconds=PATIENT, located=False)
    vehicle.rig.status("segmenter", "the pose is stale", camera="ok", level=ERROR)


def deactivate(vehicle):
    assert vehicle.rig.transition("segmenter", "deactivate")
    assert vehicle.rig.transition("segmenter", "activate")
    vehicle.rig.wait_for_nodes(adapter=False)
    vehicle.rig.status("segmenter", camera="waiting")


@pytest.mark.parametrize(
    "blind",
    [
        stop_the_camera,
        send_torn_frames,
        cover_the_lens,
        freeze_the_camera,
        stop_the_odometry,
        deactivate,
    ],
)
def test_blind_is_not_free(vehicle, blind):
    blind(vehicle)
    vehicle.rig.wait_for(lambda: all(vehicle.unknown()), "every output to be unknown")
    before, after = (np.equal(message.data, 100) for message in vehicle.heard[names.COSTMAP][-2:])
    assert before.any() and (before == after).all(), "nothing is cleared"
    scans = [np.isnan(scan.ranges).all() for scan in vehicle.heard[names.SCAN]]
    assert scans[-2:] == [False, True], "then silence, which stops Nav2"
    assert [field.name for field in vehicle.last(names.OBSTACLES).fields] == ["x", "y", "z"]
    with vehicle.rig.listen(OccupancyGrid, names.GRID, topics.LATCHED) as late:
        assert set(vehicle.rig.wait_for(lambda: late, "the latched grid")[0].data) == {-1}


def test_a_simulated_robot_may_stand_and_drive_off(vehicle):
    for _ in range(50):
        vehicle.step(moves=False, seconds=0.9)
    vehicle.rig.status("segmenter", camera="ok", level=OK)
    vehicle.step()
    vehicle.catch_up()
    assert not any(vehicle.unknown())


def test_a_turned_camera_frees_no_ground_and_is_cured_live(vehicle):
    turned = np.ascontiguousarray(picture_at(vehicle.number)[::-1, ::-1])
    vehicle.step_until(
        lambda: vehicle.rig.segmenter["camera"] == "turned", image=turned, seconds=0.5
    )
    vehicle.rig.status("segmenter", "set rotation to 180", camera="turned", level=WARN)
    vehicle.rig.wait_for(lambda: all(vehicle.unknown()), "every output to be unknown")
    with vehicle.rig.tuned(rotation=(180, 0)):
        vehicle.step(turned, moves=False)
        vehicle.rig.status("segmenter", camera="ok", level=OK)


def test_rviz_sees_the_ground_and_a_dead_camera(vehicle):
    rig = vehicle.rig
    with (
        rig.listen(Image, names.DASHBOARD) as images,
        rig.listen(PointCloud2, names.GROUND) as clouds,
    ):
        vehicle.step_until(lambda: images and clouds)
        stop_the_camera(vehicle)
        rig.wait_for(lambda: not clouds[-1].width, "the ground to go")
        live, shape = images[0], (-1, images[0].width, 3)
        rig.wait_for(
            lambda: not np.ptp(np.reshape(images[-1].data, shape)[:400], axis=2).any(), "grey"
        )
    red, green, blue = np.reshape(live.data, shape)[420, 400].astype(int)
    assert blue > max(red, green) + 50, "the road is tinted"
    assert np.reshape(images[-1].data, shape)[452, -1].argmax() == 0, "the banner is red"
    points = np.frombuffer(clouds[0].data, "<f4").reshape(-1, 4)
    blue, green, red, _ = points[np.hypot(points[:, 0] - 6, points[:, 1]).argmin(), 3:].view("u1")
    assert blue > max(red, green)


def test_without_odometry_there_is_a_grid_until_the_camera_freezes(rig):
    rig.start("segmenter", stale_after=PATIENT)
    rig.wait_for_nodes(adapter=False)
    with ExitStack() as stack:
        vehicle = Vehicle(rig, stack)
        vehicle.step_until(lambda: vehicle.heard[names.GRID], located=False, seconds=0.01)
        vehicle.step(picture_at(2), located=False, seconds=PATIENT)
        rig.status("segmenter", "no costmap: no transform from 'odom'", camera="ok", level=WARN)
        assert 0 in vehicle.last(names.GRID).data and not vehicle.heard[names.COSTMAP]
        vehicle.step(picture_at(2), located=False, seconds=PATIENT)
        rig.status("segmenter", "use_sim_time", camera="frozen", level=ERROR)
        rig.wait_for(lambda: set(vehicle.last(names.GRID).data) == {-1}, "an unknown grid")
        vehicle.step(picture_at(3), located=False)
        rig.wait_for(lambda: 0 in vehicle.last(names.GRID).data, "a grid")
    rig.status("segmenter", ground="not subscribed", level=OK)
    assert not rig.node.count_subscribers(f"{rig.namespace}/{names.ODOM}")
    rig.status("segmenter")
    with rig.listen(OccupancyGrid, names.GRID, topics.LATCHED) as late:
        assert set(rig.wait_for(lambda: late, "the latched grid")[0].data) == {-1}
