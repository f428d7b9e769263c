"""Plays a drive through both real nodes, beside the frozen model."""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from roadseg_ros.demo import pictures
from roadseg_ros.demo.drives import Drive
from roadseg_ros.evaluation.metrics import Confusion
from roadseg_ros.frame.example import Example
from roadseg_ros.io.writers.video import VideoWriter
from roadseg_ros.nodes.harness.client import Client, ros_node
from roadseg_ros.nodes.harness.graph import NodeProcess, stay_on_this_computer
from roadseg_ros.nodes.harness.odometer import Odometer
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import AdaptSettings, ViewSettings


@contextmanager
def running_nodes(
    model: str, view: ViewSettings, adapt: AdaptSettings, camera_height: float, logs: Path
) -> Iterator[Client]:
    """Both nodes, kept to this computer and to a namespace of their own, and saving no state."""
    stay_on_this_computer()
    namespace = f"/roadseg_demo_{uuid.uuid4().hex[:8]}"
    # The drive waits for the adapter, so nothing is gained if it yields the CPU.
    parameters = {"model": model, "diagnostics_period": 0.1, "persist": False, "niceness": 0}
    parameters |= {
        "stale_after": 600.0,
        "camera_height": camera_height,
        **asdict(view),
        **asdict(adapt),
    }
    with ros_node("demo", namespace) as node, ExitStack() as processes:
        client = Client(node)
        for name in ("segmenter_node", "adapter_node"):
            process = NodeProcess(name, namespace, logs / f"{name}.log", parameters)
            client.watched.append(processes.enter_context(process))
        yield client


def compare(
    drive: Drive,
    model: str,
    view: ViewSettings,
    adapt: AdaptSettings,
    output: Path,
    progress: Callable[..., Iterable[Any]],
) -> str:
    """Write the video and the plot into `output`, and return a summary."""
    frozen = Segmenter.load(model, view=view)
    scored = drive.classes is not None and drive.classes.names == frozen.classes.names
    video_path, plot_path = output / "comparison.mp4", output / "error.png"
    curves: dict[str, list[float]] = defaultdict(list)
    stretches, generations = [], []
    # Frames go as fast as they are answered, with a stop wherever the adapter must catch up.
    between_stops = max(round((1 if adapt.taught else 5) * drive.rate / adapt.keyframe_rate), 1)
    output.mkdir(parents=True, exist_ok=True)
    with (
        running_nodes(model, view, adapt, drive.camera_height, output) as client,
        VideoWriter(video_path, drive.rate) as video,
    ):
        print("Starting both nodes. A first start compiles their kernels, which takes a minute.")
        frozen.warm_up()
        client.wait_for_nodes()
        odometer = drive.lens and Odometer(client, drive.lens)
        for number, shot in enumerate(progress(drive.shots, "driving", drive.count)):
            if number % between_stops == 0:
                generation = client.wait_for_adapter()
            before = frozen.segment_next(shot.image).labels
            stamp_ns = round((1 + number / drive.rate) * 1e9)
            if odometer and shot.pose:
                odometer.publish(shot.pose, stamp_ns)
            after = client.label(shot.image, stamp_ns)
            if scored and shot.truth is not None:
                for name, labels in (("frozen", before), ("adapted", after)):
                    confusion = Confusion(len(frozen.classes))
                    confusion.add(labels, Example(shot.image, shot.truth))
                    curves[name].append(confusion.scores().average_error)
            else:
                curves["adapted against frozen"].append(100 * float(np.mean(before != after)))
            stretches.append(shot.stretch)
            generations.append(generation)
            panels = {"frozen": before, f"adapted, model {generation}": after}
            footer = "  |  ".join(filter(None, (drive.title, shot.stretch, f"frame {number}")))
            video.write(pictures.side_by_side(shot.image, panels, frozen.classes, footer))
        generation = client.wait_for_adapter()
    measure = "average error of a frame, %" if scored else "pixels that differ, %"
    title = drive.title if scored else f"{drive.title}: no true labels, so no error to show"
    pictures.plot(plot_path, title, measure, curves, stretches, generations)
    means = ", ".join(f"{name} {np.nanmean(values):.1f}" for name, values in curves.items())
    return (
        f"{drive.title}: {len(generations)} frames, {generation} new models\n"
        f"keyframes: {client.adapter['keyframes_received']}, of which "
        f"{client.adapter['keyframes_skipped']} had nothing new; a model takes {adapt.batch}\n"
        f"driven path: {client.adapter['source_driven_path']}\n"
        f"{measure}: {means}\n{video_path}\n{plot_path}"
    )
