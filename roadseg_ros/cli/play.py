"""Publish a folder of pictures, a video or a bag's camera as a ROS camera."""

from __future__ import annotations

import argparse
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from roadseg_ros import topic_names
from roadseg_ros.cli.options import add_group, progress, read_group
from roadseg_ros.errors import InputError
from roadseg_ros.settings import Group, setting


@dataclass(frozen=True)
class PlaySettings(Group):
    """How the frames are played."""

    to: str = setting(topic_names.IMAGE, "Topic to publish on, such as /front/image")
    speed: float = setting(1.0, "Speed relative to the recording", 0.01, 100.0)
    rate: float = setting(0.0, "Frames a second; 0 is as recorded, or 10 for a folder", 0.0, 1000.0)
    loop: bool = setting(False, "Start again at the end")
    wait: bool = setting(True, "Start only once the topic has a subscriber")
    sensors_to: str = setting(
        "", "Also play a bag's CameraInfo, and under this prefix its TF, odometry and point clouds"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a folder of pictures, a video or a bag")
    parser.add_argument("--topic", help="the camera topic, for a bag that has several")
    parser.add_argument("--launched", action="store_true", help=argparse.SUPPRESS)
    add_group(parser, PlaySettings)


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.nodes.support.process import require_ros

    settings = read_group(args, PlaySettings)
    with suppress(KeyboardInterrupt):  # That is how a loop is meant to end.
        require_ros()
        try:
            _play(args.input, args.topic, settings)
        except InputError as error:
            if not args.launched:
                raise
            # Whoever ran bag.launch.py has its arguments to set, not our options.
            raise InputError(str(error).replace(" with --topic", " with topic:=NAME")) from error


def _play(path: Path, topic: str | None, settings: PlaySettings) -> None:
    from rclpy.exceptions import InvalidTopicNameException

    from roadseg_ros.io.frames.opening import open_source
    from roadseg_ros.nodes.harness.client import ros_node
    from roadseg_ros.nodes.harness.player import Player, timed
    from roadseg_ros.nodes.harness.sensor_player import SensorPlayer

    with open_source(path, topic) as source, ros_node(topic_names.PLAYER_NODE, "/") as node:
        try:
            player = Player(node, settings.to)
            sensors = None
            if settings.sensors_to:
                sensors = SensorPlayer(
                    node, settings.to, settings.sensors_to, source.read_sensors()
                )
        except InvalidTopicNameException as error:
            raise InputError(str(error)) from error
        if settings.wait:
            player.wait_for_subscriber()
        while True:
            frames = timed(progress(source, "playing", source.count or None), source.rate)
            if settings.rate:
                frames = ((frame, 1 / settings.rate) for frame, _ in frames)
            player.play(frames, settings.speed, sensors)
            if not settings.loop:
                return
