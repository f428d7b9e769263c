"""Finish an install, so that the nodes start at once.

In a colcon workspace, download the libraries that the system lacks into the workspace's install
folder. The system stays as it is. Then, after any kind of install, compile the kernels.
"""

from __future__ import annotations

import argparse

from roadseg_ros.errors import InputError
from roadseg_ros.install.workspace import wheel_folder

_KEYFRAMES, _METRES_APART = 5, 3.0  # Enough to drive over what the first frame saw.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "more", nargs="*", metavar="PACKAGE", help="More for pip to add, such as torch transformers"
    )


def run(args: argparse.Namespace) -> None:
    if folder := wheel_folder():
        from roadseg_ros.install.installer import install

        print(f"Installing what the system lacks into {folder}", flush=True)
        install(folder, args.more)
    elif args.more:
        raise InputError(f"no colcon workspace is sourced: use pip install {' '.join(args.more)}")
    print("Compiling the kernels", flush=True)
    _warm_up()
    print("Ready")


def _warm_up() -> None:
    """Do what the nodes do at their start, and learn from a few frames of the rendered drive."""
    import numpy as np

    from roadseg_ros import AdaptiveSegmenter, AdaptSettings, Model, MountSettings
    from roadseg_ros.demo import scene
    from roadseg_ros.geometry import mapper

    adapt = AdaptSettings(batch=1, particles=1)
    mount = MountSettings(camera_height=scene.CAMERA_HEIGHT)
    stream = AdaptiveSegmenter(Model.load("general"), adapt, mount=mount)
    stream.segmenter.warm_up()
    mapper.warm_up()
    stream.calibrate(scene.LENS)
    road, ground = scene.Scene(), np.mgrid[2:20:0.2, -4:4:0.2, :1].reshape(3, -1).T
    for number in range(_KEYFRAMES):
        metres, stamp_ns = number * _METRES_APART, number * 10**9
        stream.sensors.poses.add(
            mount.odom_frame, mount.grid_frame, stamp_ns, scene.pose_at(metres)
        )
        stream.sensors.add_points(ground, mount.grid_frame, stamp_ns)
        stream.process(road.render(metres, scene.LOOKS[0])[0], stamp_ns=stamp_ns)
    stream.finish()
