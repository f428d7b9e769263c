import math

import numpy as np
import pytest

from benchmarks.vehicle_messages import STORE, odometry, tf
from roadseg_ros.errors import InputError
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.link import SECOND, LatePoseError, NoPoseError
from roadseg_ros.geometry.poses import MAX_FRAMES, Poses
from roadseg_ros.geometry.tf_bytes import unpack_transforms


def pose(x=0.0, y=0.0, z=0.0, yaw=0.0):
    return x, y, z, *rigid.quaternion(0, 0, yaw)


def drive(path, times=None):
    poses = Poses()
    for t in np.arange(31) / 10 if times is None else times:
        poses.add_tf(tf(t, "odom", "base", path(t)))
    return poses


def x_at(poses, seconds, source="base", **options):
    return poses.lookup("odom", source, round(seconds * SECOND), **options)[0, 3]


def test_poses_are_interpolated_and_chained_across_the_tree():
    poses = drive(lambda t: pose(2 * t, yaw=(t + 2 + math.pi) % math.tau - math.pi))
    poses.add_tf(tf(99, "/base", "camera", pose(1, z=2)), static=True)
    poses.add_tf(tf(0, "base", "lidar", pose(y=1, yaw=math.pi / 2)), static=True)
    camera = poses.lookup("odom", "/camera", round(1.15 * SECOND))  # The yaw wraps here.
    expected = rigid.from_angles((2.3 + math.cos(3.15), math.sin(3.15), 2), 0, 0, 3.15)
    assert camera == pytest.approx(expected)
    assert poses.lookup("camera", "odom", round(1.15 * SECOND)) @ camera == pytest.approx(np.eye(4))
    assert poses.lookup("lidar", "camera", 10**18)[:3, 3] == pytest.approx([-1, -1, 2])


def test_a_late_pose_is_told_from_a_missing_one():
    poses = drive(lambda t: pose(t), [1.0, 1.2, 1.1, 3.0, 3.1])
    assert x_at(poses, 1.15) == pytest.approx(1.15)
    assert x_at(poses, 3.2, ahead_s=0.15) == pytest.approx(3.2)
    with pytest.raises(LatePoseError, match=r"0\.10 s old"):
        x_at(poses, 3.2)
    for seconds, source, why in (0.5, "base", "too late"), (2, "base", "missing"), (1, "x", "base"):
        with pytest.raises(NoPoseError, match=why) as caught:
            x_at(poses, seconds, source)
        assert caught.type is NoPoseError


@pytest.mark.parametrize(("speed", "jump"), [(0, pose(0.5)), (13, pose(y=1.5)), (1, pose(yaw=1))])
def test_nothing_is_interpolated_across_a_jump(speed, jump):
    poses = drive(lambda t: np.add(pose(speed * t), np.subtract(jump, pose()) * (t > 1.55)))
    for start, end in (0, 1.5), (1.6, 3):
        poses.check_smooth("odom", "base", round(start * SECOND), round(end * SECOND))
    with pytest.raises(NoPoseError, match="jumps"):
        poses.check_smooth("odom", "base", SECOND, 2 * SECOND)
    with pytest.raises(NoPoseError, match="jumps"):
        x_at(poses, 1.55)


def test_hard_braking_with_jittery_stamps_is_no_jump():
    rng = np.random.default_rng(0)
    poses = drive(lambda t: pose(30 * (t + rng.uniform(-0.01, 0.01)) - 4.5 * t * t))
    poses.check_smooth("odom", "base", 0, 3 * SECOND)
    assert x_at(poses, 2.05) == pytest.approx(42.6, abs=0.3)


def test_time_going_back_forgets_the_future_but_not_the_static_links():
    poses = drive(lambda t: pose(t), [50.0, 50.1])
    poses.add("base", "camera", None, pose(1))
    poses.add("odom", "base", SECOND, pose(7))
    assert x_at(poses, 1, "camera") == 8
    with pytest.raises(LatePoseError):
        x_at(poses, 50)
    with pytest.raises(NoPoseError, match="went back"):
        poses.check_smooth("odom", "base", 50 * SECOND, SECOND)


def test_odometry_serves_where_tf_does_not():
    poses = Poses()
    poses.add_odometry(odometry(1, "odom", "base_link", pose(5, z=0.2)))
    assert x_at(poses, 1, "base_footprint") == 5
    with pytest.raises(NoPoseError, match="odometry is of 'base_link' in 'odom'"):
        poses.lookup("world", "base_link", SECOND)
    poses.add("base_footprint", "base_link", None, pose(1, z=0.2))
    assert poses.lookup("odom", "base_footprint", SECOND)[:3, 3] == pytest.approx([4, 0, 0])
    poses.add("odom", "base_footprint", SECOND, pose(9))
    assert x_at(poses, 1, "base_footprint") == 9


def test_bad_poses_and_loops_do_no_harm():
    poses = drive(lambda t: pose(t))
    poses.add("odom", "base", SECOND, pose(math.nan))
    poses.add("odom", "base", SECOND, (5, 0, 0, 0, 0, 0, 0))
    poses.add("a", "b", None, pose())
    poses.add("b", "a", None, pose())
    assert x_at(poses, 1) == 1
    with pytest.raises(NoPoseError):
        x_at(poses, 1, "a")


def test_memory_is_bounded():
    poses = Poses()
    poses.add("base", "camera", None, pose(1))
    for i in range(15_000):
        poses.add("odom", "base", i * SECOND // 1000, pose(i / 1000))
        if i % 10 == 0:
            poses.add("odom", f"marker{i}", 0, pose())
    assert len(poses._links) == MAX_FRAMES
    assert len(poses._links["base"].stamps) <= 2000
    assert x_at(poses, 14.999, "camera") == pytest.approx(15.999)
    with pytest.raises(NoPoseError):
        x_at(poses, 4)


@pytest.mark.parametrize("little_endian", [True, False])
def test_serialised_tf_is_read_as_rosbags_wrote_it(little_endian):
    rng = np.random.default_rng(0)
    expected = [  # Names of all lengths, for each alignment of what follows them.
        (
            "p" * parent,
            "é" * (child // 2) + "c" * (child % 2),
            seconds * SECOND + SECOND // 4,
            place,
        )
        for parent in range(9)
        for child in range(9)
        for seconds, place in [(int(rng.integers(-9, 9999)), tuple(rng.normal(size=7)))]
    ]
    message = tf(0, "", "", pose())
    message.transforms = [
        tf(ns / SECOND, a, b, place).transforms[0] for a, b, ns, place in expected
    ]
    data = bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))
    assert unpack_transforms(data) == expected
    for damaged in (*(data[:end] for end in range(200)), data[:-1], data[:4] + b"\xff" * 99):
        with pytest.raises(InputError, match="damaged"):
            unpack_transforms(damaged)


def test_a_static_transform_that_is_sent_again_replaces_the_first():
    poses = Poses()
    for x in (1, 2):
        poses.add("odom", "base", None, pose(x))
        poses.lookup("odom", "base", 0)[:] = 0  # A caller may do as it likes with its result.
        assert x_at(poses, 0) == x
