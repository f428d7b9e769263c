"""The part of `roadseg train` that learns from recordings without labels."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from roadseg_ros.cli.options import add_group, progress, read_group
from roadseg_ros.errors import InputError, MissingExtraError
from roadseg_ros.settings import AdaptSettings, MountSettings, TrainSettings, ViewSettings, describe

if TYPE_CHECKING:
    from roadseg_ros.adaptation.sources.dinov2 import Embed
    from roadseg_ros.classes import Classes
    from roadseg_ros.frame.example import Example
    from roadseg_ros.frame.keyframe import Keyframe
    from roadseg_ros.model.model import Model

KEYFRAMES = 80
_SHOWN = 8

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    section = parser.add_argument_group("Unlabelled recordings, to which all options below apply")
    add = section.add_argument
    add(
        "--unlabelled",
        type=Path,
        action="append",
        default=[],
        metavar="INPUT",
        help="a bag, video or folder to learn from, by its driven path, its range and DINOv2",
    )
    add(
        "--dinov2",
        action=argparse.BooleanOptionalAction,
        help="let DINOv2 label it (default: if the teacher extra is installed)",
    )
    add("--topic", help="the bag's camera topic (default: its only one)")
    add("--odom", help="the bag's Odometry topic (default: odom, or its only one)")
    add("--points", help="the bag's PointCloud2 topic (default: points, or its only one)")
    unused = [spec.name for spec in describe(AdaptSettings) if spec.name != "track_width"]
    add_group(parser, AdaptSettings, skip=unused)
    add_group(parser, ViewSettings)
    add_group(parser, MountSettings)


def check_arguments(args: argparse.Namespace) -> None:
    """Refuse the options that would be taken to apply to the labelled pictures."""
    if not args.unlabelled and (args.dinov2 or read_group(args, ViewSettings) != ViewSettings()):
        raise InputError("--dinov2, --rotation, --crop-* and --mask apply only to --unlabelled")


def label(
    args: argparse.Namespace, pictures: Sequence[Path], examples: Sequence[Example],
    classes: Classes, settings: TrainSettings, base: Model | None,
) -> tuple[list[Keyframe], list[Example]]:  # fmt: skip
    """Some unlabelled frames to show, and the model-labelled ones to train on.

    `pictures` are the data sets' own unlabelled ones, which join the recordings if there are any.
    """
    from roadseg_ros.adaptation.unlabelled import label_frames
    from roadseg_ros.support.sampling import thin_out

    if not args.unlabelled:
        return _read_pictures(pictures, _SHOWN), []
    width = AdaptSettings(track_width=args.track_width).track_width
    keyframes, missing = _read_recordings(args, base)
    keyframes = thin_out([*keyframes, *_read_pictures(pictures, KEYFRAMES // 4)], KEYFRAMES)
    embed = _load_dinov2(args.dinov2, settings.teacher_model)
    guessed, sources = label_frames(
        keyframes, examples, classes, settings, base, width, embed, progress
    )
    for source in sources:
        why = missing[source.name] or source.silence
        state = f"on {source.frames_marked} keyframes" if source.frames_marked else ""
        print(f"Source {source.name}: " + (f"in use, {state}" if state else f"not in use: {why}"))
    print(f"Unlabelled: {len(guessed)} of {len(keyframes)} keyframes were model-labelled")
    return thin_out(keyframes, _SHOWN), guessed


def _read_recordings(
    args: argparse.Namespace, base: Model | None
) -> tuple[list[Keyframe], dict[str, str]]:
    """Their keyframes, and what each sensor's source of labels lacked."""
    from roadseg_ros.adaptation.stream import AdaptiveSegmenter
    from roadseg_ros.io.frames.keyframes import read_keyframes
    from roadseg_ros.io.frames.opening import open_source
    from roadseg_ros.model.model import Model

    view, mount = read_group(args, ViewSettings), read_group(args, MountSettings)
    model, keyframes = base or Model.load(), []
    for path in args.unlabelled:
        stream = AdaptiveSegmenter(model, AdaptSettings(adapt="none"), view=view, mount=mount)
        with open_source(path, args.topic) as source:
            camera = source.read_sensors(args.odom, args.points)
            keyframes += read_keyframes(source, camera, stream, KEYFRAMES, progress)
    return keyframes, stream.sensors.missing


def _read_pictures(paths: Sequence[Path], count: int) -> list[Keyframe]:
    import numpy as np

    from roadseg_ros.frame.keyframe import Keyframe
    from roadseg_ros.frame.picture import HEIGHT, WIDTH, shrink
    from roadseg_ros.io.frames.pictures import read_picture
    from roadseg_ros.support.sampling import thin_out

    keyframes = []
    for path in thin_out(paths, count):
        try:
            keyframes.append(Keyframe(shrink(read_picture(path)), np.ones((HEIGHT, WIDTH), bool)))
        except InputError as error:
            log.warning("skipping an unlabelled picture: %s", error)
    return keyframes


def _load_dinov2(wanted: bool | None, name: str) -> Embed | None:
    from roadseg_ros.adaptation.sources.dinov2 import load_network

    if wanted is False:
        return None
    try:
        embed = load_network(name)
    except MissingExtraError as error:
        if wanted:
            raise
        print(f"Source DINOv2: not in use: {error}")
        return None
    except InputError as error:
        raise InputError(f"{error}; --no-dinov2 trains without it") from error
    print("Source DINOv2: in use", flush=True)
    return embed
