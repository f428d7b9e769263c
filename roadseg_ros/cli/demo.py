"""Run both nodes on a drive, and leave a video of frozen beside adapted labels, and a plot.

Without INPUT the drive is rendered: asphalt, then changing ground and light, with a grass track
that the model learns from the rendered odometry.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from roadseg_ros.cli.options import add_group, progress, read_group
from roadseg_ros.errors import InputError
from roadseg_ros.settings import AdaptSettings, ViewSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", type=Path, help="a folder of pictures, video or bag")
    parser.add_argument("--topic", help="the camera topic, for a bag that has several")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("demo_output"), help="default: demo_output"
    )
    parser.add_argument("--model", default="general", help="a bundled model's name or a model file")
    parser.add_argument(
        "--frames", type=int, metavar="N", help="length of the rendered drive, or most to take"
    )
    add_group(parser, ViewSettings)
    add_group(parser, AdaptSettings, skip=("adapt",))


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.nodes.support.process import require_ros

    view, adapt = read_group(args, ViewSettings), read_group(args, AdaptSettings)
    if args.frames is not None and args.frames < 1:
        raise InputError(f"--frames must be at least 1, not {args.frames}")
    require_ros()

    from roadseg_ros.demo.comparison import compare
    from roadseg_ros.demo.drives import open_drive

    with open_drive(args.input, args.topic, args.frames, args.output) as drive:
        print(compare(drive, args.model, view, adapt, args.output, progress))
