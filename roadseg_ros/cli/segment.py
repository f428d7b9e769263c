"""Label a folder of pictures, a video or a bag, and adapt to it on the way.

Each frame is labelled before anything is learned from it.
"""

from __future__ import annotations

import argparse
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from roadseg_ros.cli.options import add_group, progress, read_group
from roadseg_ros.errors import InputError
from roadseg_ros.settings import AdaptSettings, MountSettings, SegmentSettings, ViewSettings
from roadseg_ros.topic_names import CAMERA_INFO

if TYPE_CHECKING:
    from roadseg_ros.adaptation.stream import AdaptiveSegmenter
    from roadseg_ros.cli.health_summary import HealthSummary
    from roadseg_ros.io.frames.base import Frame, Source
    from roadseg_ros.segmenter import Segmentation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="Folder of pictures, picture, video or bag")
    add(
        *("-o", "--output"),
        type=Path,
        required=True,
        metavar="OUT",
        help="NAME.mp4 for an overlay video, NAME.mcap for a bag in one file, or a folder",
    )
    add(
        "--format",
        choices=("masks", "bag"),
        help="What a folder gets: OUT/<stem>.png masks of class ids, or a bag "
        "(default: a bag if INPUT is one, else masks)",
    )
    add("--overwrite", action="store_true", help="Replace an earlier result; never an input")
    add("--topic", help="The bag's camera topic (default: its only one)")
    add("--odom", help="The bag's Odometry topic (default: odom, or its only one)")
    add("--points", help="The bag's PointCloud2 topic (default: points, or its only one)")
    add("--model", default="general", metavar="M", help="general (default), offroad or a file")
    add("--save-model", type=Path, metavar="FILE", help="Save the adapted model at the end")
    for group in (AdaptSettings, SegmentSettings, ViewSettings, MountSettings):
        add_group(parser, group)


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.adaptation.stream import AdaptiveSegmenter
    from roadseg_ros.cli.health_summary import HealthSummary
    from roadseg_ros.io.frames.opening import open_source
    from roadseg_ros.io.writers.outputs import choose_format
    from roadseg_ros.model.model import Model

    adapt = read_group(args, AdaptSettings)
    settings, view = read_group(args, SegmentSettings), read_group(args, ViewSettings)
    mount = read_group(args, MountSettings)
    with open_source(args.input, args.topic) as source:
        kind = choose_format(args.output, source, args.format)
        _check_outputs(args, kind, source)
        model = Model.load(args.model)
        stream = AdaptiveSegmenter(model, adapt, settings, view, mount)
        health = HealthSummary(model, view)
        uses_sensors = stream.adapter and stream.adapter.uses_sensors
        camera = source.read_sensors(args.odom, args.points) if uses_sensors else ""
        _label(source, stream, health, camera, args.output, kind)
    if stream.adapter is not None:
        stream.finish()
        status = stream.adapter.status
        print(f"Learned from {status.frames_learned} frames; model generation {status.generation}")
        for name, state in stream.sources.items():
            print(f"Source {name}: {state}")
        if args.save_model:
            stream.adapter.snapshot().save(args.save_model)
            why = stream.adapter.why_unadapted
            what = f"the model unchanged, because {why}," if why else "the adapted model"
            print(f"Saved {what} as {args.save_model}")
    health.show()


def _check_outputs(args: argparse.Namespace, kind: str, source: Source) -> None:
    """Refuse now what would otherwise fail, or destroy something, after a long run."""
    from roadseg_ros.io.writers.outputs import files_at_risk
    from roadseg_ros.io.writers.staging import check_replaceable, scratch_folder

    inputs = [*source.files, *(Path(name).expanduser() for name in (args.model, args.mask) if name)]
    if source.path.is_file():  # one storage file of a bag folder
        inputs.append(source.path.with_name("metadata.yaml"))
    check_replaceable(files_at_risk(args.output, kind), inputs, args.overwrite)
    if args.save_model:
        if args.adapt == "none":
            raise InputError("--save-model has nothing to save with --adapt none")
        if args.save_model.resolve() == args.output.resolve():
            raise InputError("--save-model and --output name the same place")
        inputs.append(source.path / "metadata.yaml")
        check_replaceable([args.save_model], inputs, args.overwrite)
        with scratch_folder(args.save_model.parent):
            pass  # it is writable


def _label(
    source: Source,
    stream: AdaptiveSegmenter,
    health: HealthSummary,
    camera: str,
    output: Path,
    kind: str,
) -> None:
    from roadseg_ros.io.pipeline import run_pipeline
    from roadseg_ros.io.writers.outputs import open_output

    problems: Counter[str] = Counter()
    takers = stream.sensors.takers
    takers[CAMERA_INFO] = partial(stream.add_camera_info, image_topic=camera)

    def process(frame: Frame) -> Segmentation:
        for name, message in frame.sensed:
            takers[name](message)
        # The time of recording keeps running where a camera's stamps stay zero or jump back.
        seconds = None if frame.time_ns is None else frame.time_ns / 1e9
        result = stream.process(frame.image, seconds, frame.stamp_ns)
        health.see(stream.segmenter, frame.image, seconds)
        if result.problem:
            problems[result.problem] += 1
        return result

    with open_output(output, kind, source, stream.segmenter.classes) as write:
        count = run_pipeline(progress(source, "Labelling", source.count or None), process, write)
    print(f"Wrote {count} labelled frames to {output} ({kind})")
    if source.skipped:
        print(f"Skipped {source.skipped} frames that could not be decoded")
    for problem, frames in problems.most_common():
        print(f"{frames} frames were unusable: {problem}")
