"""A launch that fails says why in its own terms, and ends with a status that a script can see."""

import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from recordings import image_fields, write_bag
from rig import picture

pytest.importorskip("launch_ros", reason="needs launch_ros and a colcon workspace")

# What `ros2 launch` does, without needing its command line.
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
arguments = [argument.split(":=", 1) for argument in sys.argv[2:]]
service = LaunchService(argv=sys.argv[2:])
include = IncludeLaunchDescription(sys.argv[1], launch_arguments=arguments)
service.include_launch_description(LaunchDescription([include]))
sys.exit(service.run())
"""


def failed_launch(name, **arguments):
    arguments |= {"rviz": "false", "nodes": "segmenter", "namespace": f"n{uuid.uuid4().hex[:8]}"}
    command = [sys.executable, "-c", LAUNCH, Path(__file__).parents[2] / "launch" / name]
    command += [f"{key}:={value}" for key, value in arguments.items()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=180)
    output = result.stdout + result.stderr
    assert result.returncode == 1, output
    assert "Traceback" not in output
    return output


def test_a_bag_with_two_cameras_asks_for_the_launch_argument(tmp_path):
    frames = [image_fields(picture())]
    bag = write_bag(tmp_path / "bag", {"/front/image": frames, "/rear/image": frames})
    output = failed_launch("bag.launch.py", bag=bag, crop_botom=0.2)
    assert "choose one with topic:=" in output
    assert "--topic" not in output
    assert re.findall(r"did you mean (\w+)", output) == ["crop_bottom"]


def test_a_node_that_cannot_start_is_not_respawned(tmp_path):
    (tmp_path / "tabs.yaml").write_text("/**:\n\tros__parameters:\n\t\tcrop_top: 0.1\n")
    output = failed_launch("camera.launch.py", params_file=tmp_path / "tabs.yaml")
    assert "not with tabs" in output
    assert output.count("process started") == 1
