"""The adapter on a second host. Both hosts are network namespaces that this test makes."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from rig import open_rig

from roadseg_ros.settings import AdaptSettings

# Fast DDS would reach the other host through a /dev/shm that they share, so each gets its own.
OWN_SHARED_MEMORY = ["sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "-"]


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True).stdout


@pytest.fixture
def hosts():
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("needs root and iproute2, to make network namespaces")
    names = [f"roadseg-{role}-{uuid.uuid4().hex[:8]}" for role in ("vehicle", "server")]
    with ExitStack() as made:
        for name in names:
            try:
                ip("netns", "add", name)
            except subprocess.CalledProcessError as error:
                pytest.skip(f"cannot make a network namespace: {error.stderr.decode()}")
            made.callback(ip, "netns", "delete", name)
        peer = ["peer", "name", "wire", "netns", names[1]]
        ip("-n", names[0], "link", "add", "wire", "type", "veth", *peer)
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "wire")
            ip("-n", name, "link", "set", "lo", "up")
            ip("-n", name, "link", "set", "wire", "up")
        # The kernel reports a link as running up to a second later. Fast DDS looks only once, at
        # its start, and never uses an interface that was not running then.
        deadline = time.monotonic() + 30
        while not all(b"state UP" in ip("-n", name, "link", "show", "wire") for name in names):
            assert time.monotonic() < deadline, "the link did not come up"
        yield names


def test_models_cross_a_link_that_is_cut_and_restored(hosts, tmp_path):
    script = [sys.executable, __file__, hosts[1], str(tmp_path)]
    command = ["ip", "netns", "exec", hosts[0], *OWN_SHARED_MEMORY, *script]
    environment = {**os.environ, "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    environment.pop("ROS_LOCALHOST_ONLY", None)
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rate = float(result.stdout.split()[-1])
    print(f"adaptation takes {rate / 1e6:.2f} MB/s")
    assert 50_000 < rate < 1e6


def on_the_vehicle(server, folder):
    """Runs in the first namespace. Prints the link's bytes for each second of driving."""

    def traffic():
        counters = json.loads(ip("-j", "-s", "link", "show", "wire"))[0]["stats64"]
        return counters["rx"]["bytes"] + counters["tx"]["bytes"]

    default = AdaptSettings()
    with open_rig("/front", folder) as rig:
        rig.start("segmenter", diagnostics_period=1.0)
        prefix = ["ip", "netns", "exec", server, *OWN_SHARED_MEMORY]
        sizes = {"batch": default.batch, "particles": default.particles}
        rig.start("adapter", prefix=prefix, diagnostics_period=1.0, **sizes)
        rig.wait_for_nodes()
        rig.settle()

        before = traffic()
        rig.repeat(rig.send_frame, lambda: int(rig.segmenter["model_generation"]) >= 2, "models")
        generation = rig.settle()
        seconds = int(rig.adapter["keyframes_received"]) / default.keyframe_rate
        print((traffic() - before) / seconds)

        ip("-n", server, "link", "set", "wire", "down")
        rig.repeat(rig.send_frame, lambda: rig.segmenter["adapter"] == "stale", "the loss")
        rig.drive(5)
        ip("-n", server, "link", "set", "wire", "up")
        rig.repeat(
            rig.send_frame,
            lambda: int(rig.segmenter["model_generation"]) > generation,
            "a model after the link is back",
        )


if __name__ == "__main__":
    on_the_vehicle(sys.argv[1], Path(sys.argv[2]))
