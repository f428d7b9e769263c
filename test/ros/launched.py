"""Our launch files as launch_testing descriptions. Importing this skips where they cannot run."""

import pytest

_WHY = "needs launch_testing and a colcon workspace: run `colcon test`"
launch_testing = pytest.importorskip("launch_testing", reason=_WHY)


def launch_file(name, **arguments):
    from launch import LaunchDescription
    from launch.actions import IncludeLaunchDescription
    from launch_ros.substitutions import FindPackageShare

    source = [FindPackageShare("roadseg_ros"), f"/launch/{name}"]
    texts = [(key, str(value)) for key, value in {"rviz": "false", **arguments}.items()]
    include = IncludeLaunchDescription(source, launch_arguments=texts)
    return LaunchDescription([include, launch_testing.actions.ReadyToTest()])
