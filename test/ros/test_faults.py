"""Crashes, restarts, signals and bad disks. Each test has processes of its own."""

import os
import shlex
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from rig import WARN, picture
from sensor_msgs.msg import Image

import roadseg_ros
from roadseg_ros.nodes.harness.client import ros_node
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.nodes.support.process import BAD_SETTINGS


def state_files(rig, pattern="*.state"):
    return list((rig.folder / "state").rglob(pattern))


def assert_ends_cleanly(rig, node, how):
    children = psutil.Process(node.process.pid).children(recursive=True)
    assert rig.end(node, how) == 0
    assert "Traceback" not in node.output
    assert not any(child.is_running() for child in children)


def test_either_node_can_be_killed_and_the_pair_recovers(rig):
    adapter = rig.start("adapter", save_period=0.0)
    rig.status("adapter", state="active")
    segmenter = rig.start("segmenter")
    rig.wait_for_nodes()
    generation = rig.adapt()
    rig.wait_for(lambda: state_files(rig), "the first save")

    def freeze_in_mid_save():
        while not done:
            if state_files(rig, ".*.tmp"):
                adapter.process.send_signal(signal.SIGSTOP)
                os.waitid(os.P_PID, adapter.process.pid, os.WSTOPPED)
                if state_files(rig, ".*.tmp"):
                    return
                adapter.process.send_signal(signal.SIGCONT)

    done = False
    with ThreadPoolExecutor(1) as pool:
        try:
            rig.repeat(rig.send_frame, pool.submit(freeze_in_mid_save).done, "a save")
        finally:
            done = True
    rig.end(adapter, signal.SIGKILL)
    rig.drive(10)
    assert state_files(rig, ".*.tmp")

    adapter = rig.start("adapter")
    rig.wait_for(lambda: "resuming generation" in adapter.output, "the old state")
    rig.repeat(rig.send_frame, lambda: not state_files(rig, ".*.tmp"), "a new save")
    assert rig.adapt() > generation

    assert rig.trigger("pause").success
    generation, mask = rig.settle(), rig.mask_of(picture())
    rig.end(segmenter, signal.SIGKILL)
    segmenter = rig.start("segmenter")
    rig.status("segmenter", frames="0", model_generation=str(generation))
    assert np.array_equal(rig.answer(frame_message(picture(), rig.stamp())).data, mask.ravel())
    assert rig.trigger("resume").success
    rig.adapt()
    assert_ends_cleanly(rig, segmenter, signal.SIGINT)
    assert_ends_cleanly(rig, adapter, signal.SIGINT)


def test_state_is_resumed_only_when_it_should_be(rig):
    def restart(**parameters):
        if len(rig.watched) > 1:
            assert_ends_cleanly(rig, rig.watched[-1], signal.SIGTERM)
            rig.status("segmenter", adapter="stale")
        rig.start("adapter", **parameters)
        rig.wait_for_nodes()
        return int(rig.status("adapter", busy="False")["generation"])

    segmenter = rig.start("segmenter")
    assert restart() == 0
    rig.adapt()
    (path,) = rig.wait_for(lambda: state_files(rig), "the first save")
    first = path.read_bytes()
    generation = rig.adapt()
    assert path.read_bytes() == first, "flash memory is spared until the period is over"

    assert restart(use_sim_time=True) == 0
    saved = path.read_bytes()
    rig.adapt()
    assert restart(model="offroad") == 0
    rig.status("segmenter", "refused a model")
    assert restart() == generation
    assert path.read_bytes() == saved

    path.write_bytes(saved[: len(saved) // 2])
    assert restart() == 0
    rig.status("adapter", "cannot resume")
    assert len(state_files(rig, "*.refused")) == 1
    assert_ends_cleanly(rig, segmenter, signal.SIGTERM)


@pytest.mark.parametrize("player", ["rosbag2_player", "roadseg_play"])
def test_a_replay_leaves_the_saved_state_alone(rig, player):
    rig.start("segmenter")
    rig.start("adapter")
    rig.wait_for_nodes()
    rig.adapt()
    (path,) = rig.wait_for(lambda: state_files(rig), "the first save")
    driven = rig.adapt()  # This one waits for the next save.
    first = path.read_bytes()

    with ros_node(player, "/") as node:
        live, topic = rig.camera, rig.camera.topic_name
        rig.node.destroy_publisher(live)
        rig.camera = node.create_publisher(Image, topic, live.qos_profile)
        rig.repeat(lambda: rig.send_frame(picture()), lambda: rig.adapter["saving"] == "False")
        rig.settle()
        saved = path.read_bytes()
        assert saved != first, "what was learned before the replay is kept"
        assert rig.set("adapter", save_period=0.0).successful
        assert rig.adapt() > driven
        assert rig.trigger("reset").success
        rig.adapt()
    assert rig.status("adapter", busy="False")["saving"] == "False"
    assert path.read_bytes() == saved

    rig.camera = rig.node.create_publisher(Image, topic, live.qos_profile)
    rig.repeat(lambda: rig.send_frame(picture()), lambda: rig.adapter["saving"] == "True")
    assert rig.settle() == driven
    rig.adapt()
    rig.wait_for(lambda: path.read_bytes() != saved, "the next save")


@pytest.mark.parametrize(("options", "cause"), [("size=4k", "No space"), ("ro", "Read-only")])
def test_a_bad_disk_stops_nothing(rig, options, cause):
    folder = rig.folder / "state"
    folder.mkdir()
    mount = f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    rig.start("segmenter")
    adapter = rig.start("adapter", prefix=prefix)
    rig.wait_for_nodes()
    generation = rig.adapt()
    assert rig.status("adapter", cause)["level"] == WARN
    assert rig.adapt_past_the_guard() > generation
    snapshot = rig.trigger("save_snapshot")
    assert not snapshot.success
    assert cause in snapshot.message
    assert_ends_cleanly(rig, adapter, signal.SIGTERM)


def test_without_a_numba_cache_it_shows_progress_and_can_be_interrupted(rig):
    (rig.folder / "a_file").touch()
    nowhere = str(rig.folder / "a_file" / "cache")
    # Not even root can write below a file. A copy of the package has such a file for __pycache__.
    package = Path(roadseg_ros.__file__).parent
    copy = rig.folder / "site" / package.name
    shutil.copytree(package, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [copy, *filter(Path.is_dir, list(copy.rglob("*")))]:
        (folder / "__pycache__").touch()
    variables = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), nowhere)
    prefix = ["env", "-C", str(copy.parent)]

    interrupted = rig.start("segmenter", environment=variables, prefix=prefix)
    rig.wait_for(lambda: "compiles the kernels" in interrupted.output, "word of progress")
    assert_ends_cleanly(rig, interrupted, signal.SIGINT)
    rig.start("segmenter", environment=variables, prefix=prefix)
    rig.wait_for_nodes(adapter=False)
    assert rig.mask_of(picture()).shape == (360, 640)


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("segmenter", {"crop_top": 3.0}, "crop_top"),
        ("segmenter", {"model": "absent.roadseg"}, "absent.roadseg"),
        ("adapter", {"adapt": "quickly"}, "naive, prior, bayes"),
        ("adapter", {"state_dir": "~nobody-here/state"}, "state_dir: ~nobody-here"),
        ("segmenter", {"use_sim_time": "maybe"}, "use_sim_time"),
    ],
)
def test_bad_settings_end_a_node_with_the_reason(rig, name, parameters, cause):
    node = rig.start(name, **parameters)
    assert node.process.wait(120) == BAD_SETTINGS
    assert cause in node.output
    assert "Traceback" not in node.output


def start_with_file(rig, text):
    (rig.folder / "params.yaml").write_text(text)
    append = f'exec "$@" --params-file {shlex.quote(str(rig.folder / "params.yaml"))}'
    return rig.start("segmenter", prefix=["sh", "-c", append, "-"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**:\n\tros__parameters:\n\t\tcrop_top: 0.1\n", "not with tabs"),
        ("/**: {ros__parameters: {crop_botom: 0.2}}", "crop_botom: did you mean crop_bottom?"),
    ],
)
def test_a_faulty_parameter_file_ends_a_node_with_the_reason(rig, text, cause):
    node = start_with_file(rig, text)
    assert node.process.wait(120) == BAD_SETTINGS
    assert cause in node.output
    assert "Traceback" not in node.output


def test_a_parameter_file_may_be_shared_with_other_nodes(rig):
    node = start_with_file(rig, "/**: {ros__parameters: {batch: 5, wheel_base: 2.1, threads: 16}}")
    assert rig.status("segmenter", state="active")["parameters_ignored"] == "wheel_base"
    assert "ignoring unknown parameters: wheel_base" in node.output
    assert "only 2 can work on one frame" in node.output


def test_a_missing_teacher_says_what_to_install(rig):
    (rig.folder / "torch.py").write_text("raise ModuleNotFoundError('torch', name='torch')")
    path = os.pathsep.join([str(rig.folder), os.environ.get("PYTHONPATH", "")])
    node = rig.start("adapter", environment={"PYTHONPATH": path}, teacher=True)
    assert node.process.wait(120) == BAD_SETTINGS
    assert "pip install" in node.output
    assert "Traceback" not in node.output
