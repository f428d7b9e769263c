"""Bags through the live nodes: simulated time, odd stamps and `roadseg play`."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from nav_msgs.msg import OccupancyGrid
from recordings import image_fields, write_bag, write_folder, write_video
from rig import picture
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, PointCloud2

from benchmarks.recorded_drives import RecordedDrive
from roadseg_ros import topic_names
from roadseg_ros.geometry.cloud import decode_points
from roadseg_ros.nodes.harness.player import frame_message


@pytest.fixture(scope="module")
def replay(new_rig):
    with new_rig() as rig:
        rig.start("segmenter", use_sim_time=True)
        rig.start("adapter", use_sim_time=True)
        rig.wait_for_nodes()
        yield rig


@contextmanager
def play(rig, *arguments):
    rig.masks.clear()
    command = [sys.executable, "-m", "roadseg_ros.cli.main", "play", f"--to={rig.namespace}/image"]
    with subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_all_goes_on_while_simulated_time_is_absent_paused_or_jumps_back(replay):
    replay.adapt()
    with replay.publisher(Clock, "/clock") as clock:
        replay.wait_for(clock.get_subscription_count, "the clock's subscribers")
        for seconds in (1000, 5):
            tick = Clock()
            tick.clock.sec = seconds
            clock.publish(tick)
            replay.adapt()
    replay.status("segmenter", camera="stale")
    replay.drive(1)
    assert not (replay.folder / "state").exists()


def test_keyframes_follow_the_stamps_at_any_speed_and_through_a_loop(replay):
    with replay.listen(CompressedImage, topic_names.KEYFRAMES) as keyframes:
        replay.repeat(replay.send_frame, lambda: keyframes, "a keyframe")
        for start in (7000, 6000):
            for tenth in range(30):
                replay.label(picture(tenth), start * 10**9 + tenth * 10**8)
            replay.wait_for(
                lambda s=start: (
                    sum(k.header.stamp.sec // 1000 == s // 1000 for k in keyframes) >= 5
                ),
                "two keyframes for each second of the bag",
            )
    assert sum(keyframe.header.stamp.sec >= 6000 for keyframe in keyframes) <= 13


def test_stamps_that_stay_zero_still_lead_to_new_models(replay):
    places, generation = iter(range(1000)), replay.settle()
    replay.repeat(
        lambda: replay.camera.publish(frame_message(picture(next(places)), 0)),
        lambda: int(replay.segmenter["model_generation"]) > generation,
        "a new model",
    )
    assert replay.masks[0].header.stamp.sec == 0


def test_play_keeps_a_bags_headers_and_loops_until_it_is_stopped(replay, tmp_path):
    stamps = [9 * 10**12, 9 * 10**12 + 5, 8 * 10**12]
    frames = [image_fields(picture(number), "rgb8") for number in range(3)]
    bag = write_bag(tmp_path / "bag", {"/cam/image_raw": frames}, stamps=stamps)
    with play(replay, bag, "--loop", "--speed=2") as player:
        for _ in range(2):
            replay.wait_for(lambda: set(stamps) <= replay.masks.keys(), "a whole round")
            assert replay.masks[stamps[0]].header.frame_id == "front"
            replay.masks.clear()
        player.send_signal(signal.SIGINT)
        assert player.wait(60) == 0
        assert "Traceback" not in player.stderr.read()


@pytest.mark.parametrize("kind", ["folder", "video"])
def test_play_publishes_every_frame_and_ends(replay, tmp_path, kind):
    if kind == "folder":
        path = write_folder(tmp_path / "frames", 3)
    else:
        path = write_video(tmp_path / "drive.mp4", [picture(number) for number in range(3)])
    with play(replay, path, "--rate=3") as player:
        replay.wait_for(lambda: sum(stamp > 10**17 for stamp in replay.masks) == 3, "three masks")
        assert player.wait(60) == 0


def test_play_can_bring_a_bags_sensors_to_the_costmap(rig, data, tmp_path):
    pytest.importorskip("tf2_msgs.msg", reason="needs tf2_msgs")
    bag = RecordedDrive("straight").write_bag(tmp_path / "drive", frames=25)
    rig.start("segmenter", remappings=[f"/{name}:=replay/{name}" for name in ("tf", "tf_static")])
    rig.wait_for_nodes(adapter=False)
    with (
        rig.listen(OccupancyGrid, topic_names.COSTMAP) as maps,
        rig.listen(PointCloud2, "replay/points") as clouds,
        play(rig, bag, "--loop", f"--sensors-to={rig.namespace}/replay"),
    ):
        rig.wait_for(lambda: clouds and maps and 0 in maps[-1].data, "free ground")
    assert len(decode_points(clouds[0])) == 4000
