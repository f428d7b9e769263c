"""Label a live camera: ros2 launch roadseg_ros camera.launch.py image:=/camera/image_raw"""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from ament_index_python import get_package_share_directory, get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from roadseg_ros import topic_names
from roadseg_ros.nodes import rviz, settings, tuning
from roadseg_ros.nodes.support.process import BAD_SETTINGS

CONFIG = Path(get_package_share_directory("roadseg_ros"), "config")
INPUTS = (topic_names.IMAGE, topic_names.ODOM, topic_names.POINTS)  # Each is an argument too.


def generate_launch_description():
    arguments = [
        ("image", topic_names.IMAGE, "The camera's topic"),
        ("odom", topic_names.ODOM, "The odometry's topic, for a vehicle without TF"),
        ("points", topic_names.POINTS, "The topic of a lidar or depth camera"),
        ("namespace", "", "One for each camera"),
        ("params_file", "", "A parameter file, such as a copy of config/params.yaml"),
        ("nodes", "both", "both, or segmenter or adapter where they are on two computers"),
        ("rviz", "auto", "true, false, or auto: where RViz and a display exist"),
        ("rviz_config", "", "Your own RViz file, in place of a temporary copy of ours"),
        ("use_sim_time", "false", "true for a simulator or for ros2 bag play --clock"),
        # Every parameter is an argument too. Left empty, it does not override the parameter file.
        *(
            (s.name, "", f"{s.description} (default: {s.default!r})")
            for s in settings.BY_NAME.values()
        ),
    ]
    choices = {
        "nodes": ["both", "segmenter", "adapter"],
        "rviz": ["auto", "true", "false", "True", "False"],
    }
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(
                    name, default_value=default, description=text, choices=choices.get(name)
                )
                for name, default, text in arguments
            ),
            OpaqueFunction(function=start),
        ]
    )


def start(context):
    given = context.launch_configurations
    # A missing file must stop the launch: launch_ros would only warn, and run on the defaults.
    file = given["params_file"]
    files = [str(Path(file).expanduser().resolve(strict=True))] if file else []
    shared = {"use_sim_time": typed("use_sim_time", bool)}
    actions = [SetEnvironmentVariable(*item) for item in tuning.additions(os.environ).items()]
    # No more than a warning: a launch file that includes this one passes on all its arguments.
    # bag.launch.py's `speed` is no typo for `seed`.
    for typo in settings.find_typos(given, [*settings.BY_NAME, "speed"]):
        get_logger("roadseg_ros").warning(typo)
    wanted = {"segmenter": settings.SEGMENTER, "adapter": settings.ADAPTER}
    if given["adapt"] == "none":
        del wanted["adapter"]
    for name, specs in wanted.items():
        if given["nodes"] in ("both", name):
            values = {
                spec.name: typed(spec.name, type(spec.default))
                for spec in settings.SHARED + specs
                if given[spec.name]
            }
            actions.append(
                Node(
                    package="roadseg_ros",
                    executable=f"{name}_node",
                    # Named in full, so that arguments win over a file's section for this node.
                    name=f"{name}_node",
                    namespace=given["namespace"],
                    parameters=[*files, shared | values],
                    remappings=[(topic, given[topic]) for topic in INPUTS],
                    output="screen",
                    respawn=True,
                    respawn_delay=2.0,
                    on_exit=stop_on_bad_settings,
                )
            )
    if wants_rviz(given):
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=given["namespace"],
                arguments=["-d", rviz_view(given, files)],
                parameters=[shared],
            )
        )
    return actions


def rviz_view(given, files):
    if given["rviz_config"]:
        return str(Path(given["rviz_config"]).expanduser().resolve(strict=True))
    node = Path("/", given.get("ros_namespace", ""), given["namespace"], "segmenter_node")
    frame = given["grid_frame"] or rviz.find_grid_frame(files, str(node))
    folder = tempfile.mkdtemp(prefix="roadseg_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    rviz.write_view(CONFIG / "roadseg.rviz", frame, view := Path(folder, "temporary.rviz"))
    return str(view)


def typed(name, kind):
    return ParameterValue(LaunchConfiguration(name), value_type=kind)


def stop_on_bad_settings(event, context):
    # Only an exception gives `ros2 launch` a status other than 0.
    if event.returncode == BAD_SETTINGS and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} cannot start: see its error above")


def wants_rviz(given):
    if given["rviz"] != "auto":
        return given["rviz"].lower() == "true"
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return given["nodes"] != "adapter" and has_display and "rviz2" in get_packages_with_prefixes()
