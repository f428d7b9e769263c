"""Label a bag, a video or a folder: ros2 launch roadseg_ros bag.launch.py bag:=my_drive

It also takes the arguments of camera.launch.py.
"""

import sys
from pathlib import Path

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.conditions import evaluate_condition_expression
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import SetRemap

from roadseg_ros.topic_names import ODOM, POINTS, TF, TF_STATIC

REPLAY = "replay"  # The bag's poses go here, where they cannot mislead a robot on the same network.


def generate_launch_description():
    camera = PythonLaunchDescriptionSource(str(Path(__file__).with_name("camera.launch.py")))
    # A replay neither resumes nor overwrites what the vehicle has learned.
    fixed = {"persist": "false", ODOM: f"{REPLAY}/{ODOM}", POINTS: f"{REPLAY}/{POINTS}"}
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A bag, a video or a folder of pictures"),
            DeclareLaunchArgument("topic", default_value="", description="One of several cameras"),
            DeclareLaunchArgument("speed", default_value="1.0", description="Times real time"),
            DeclareLaunchArgument("loop", default_value="false", description="Play on and on"),
            # In a group, so that the remappings reach no node of a file that includes this one.
            GroupAction(
                [
                    *(SetRemap(name, f"{REPLAY}{name}") for name in (TF, TF_STATIC)),
                    IncludeLaunchDescription(camera, launch_arguments=fixed.items()),
                    OpaqueFunction(function=play),
                ]
            ),
        ]
    )


def play(context):
    given = context.launch_configurations
    # Topic names join as paths do.
    namespace = Path("/", given.get("ros_namespace", ""), given["namespace"])
    image = namespace / given["image"]
    command = [sys.executable, "-m", "roadseg_ros.cli.main", "play", f"--to={image}"]
    command += ["--launched", f"--speed={given['speed']}", f"--sensors-to={namespace / REPLAY}"]
    if given["topic"]:
        command.append(f"--topic={given['topic']}")
    if evaluate_condition_expression(context, [LaunchConfiguration("loop")]):
        command.append("--loop")
    return [
        ExecuteProcess(
            cmd=[*command, "--", str(Path(given["bag"]).expanduser())],
            name="play",
            output="screen",
            on_exit=stop_on_failure,
        )
    ]


def stop_on_failure(event, context):
    """After a good end the nodes stay, so that the adapted model can still be saved."""
    # Only an exception gives `ros2 launch` a status other than 0.
    if event.returncode and not context.is_shutdown:
        raise RuntimeError("the recording cannot be played: see the error above")
