import os
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import generated
import pytest

from roadseg_ros.nodes.harness.graph import stay_on_this_computer

pytest.importorskip("rclpy", reason="needs ROS 2: source it, or install the ros extra")

# Kept beside the wheels that they are built against.
generated.provide(Path(sys.prefix, "generated_messages"))
stay_on_this_computer()
os.environ["ROS_DOMAIN_ID"] = str(40 + os.getpid() % 60)  # Away from a robot that runs here.
pytest.register_assert_rewrite("rig", "scenarios")


@pytest.fixture(scope="session")
def new_rig(tmp_path_factory):
    """Makes rigs, each in a namespace and a folder of its own."""
    from rig import open_rig

    @contextmanager
    def make():
        with open_rig(f"/cam_{uuid.uuid4().hex[:8]}", tmp_path_factory.mktemp("rig")) as rig:
            yield rig

    return make


@pytest.fixture
def rig(new_rig):
    with new_rig() as rig:
        yield rig
