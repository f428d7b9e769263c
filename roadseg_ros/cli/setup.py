"""Finish an install, so that the nodes start at once.

In a colcon workspace, download the libraries that the system lacks into the workspace's install
folder. The system stays as it is. Then, after any kind of install, compile the kernels.
"""

from __future__ import annotations

import argparse

from roadseg_ros.errors import InputError
from roadseg_ros.install.workspace import wheel_folder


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
    from roadseg_ros.adaptation.adapter import Adapter
    from roadseg_ros.geometry import mapper
    from roadseg_ros.model.model import Model
    from roadseg_ros.segmenter import Segmenter
    from roadseg_ros.settings import AdaptSettings

    model = Model.load("general")
    Segmenter(model.predictor).warm_up()
    mapper.warm_up()
    Adapter(model, AdaptSettings()).warm_up()
