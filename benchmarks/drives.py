"""What the driven path and the range sensor teach on three real drives.

    python -m benchmarks.drives [--model M] [--seed N] [--only TEXT] [--bags FOLDER]

Every frame is a keyframe, and is labelled before anything is learned from it. A repainted drive
is scored on the five frames after its first 40, and a real one on all frames after an update.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.recorded_drives import PAINTS, RecordedDrive
from benchmarks.tables import format_table
from roadseg_ros import AdaptiveSegmenter, AdaptSettings, Classes, Model, Role, Segmenter
from roadseg_ros.topic_names import CAMERA_INFO

KEYFRAMES, SCORED = 40, 5
REPAINTED = [(name, paint) for name in ("straight", "turn") for paint in PAINTS]
REAL = [(name, None) for name in ("straight", "turn", "queue")]
MEASURES = ("path", "verge", "standing")


def score(
    drive: RecordedDrive, classes: Classes, labelled: Iterable[tuple[int, np.ndarray]]
) -> dict[str, float]:
    """The percentage of the path, the verge and the standing points that is called drivable."""
    called: dict[str, list[np.ndarray]] = {}
    for number, labels in labelled:
        has = {"standing": drive.points(number) is not None}
        for name in MEASURES:
            if has.get(name, drive.poses is not None):
                truth = getattr(drive, name)(number)
                called.setdefault(name, []).append(classes.where(Role.DRIVABLE, labels[truth]))
    return {name: 100 * float(np.concatenate(parts).mean()) for name, parts in called.items()}


def feed_sensors(stream: AdaptiveSegmenter, messages: Iterable[tuple[str, Any]]) -> None:
    takers: dict[str, Callable] = {**stream.sensors.takers, CAMERA_INFO: stream.add_camera_info}
    for name, message in messages:
        takers[name](message)


def feed(
    drive: RecordedDrive, number: int, stream: AdaptiveSegmenter, sensors: bool = True
) -> None:
    """One frame, after the messages that come before it."""
    feed_sensors(stream, drive.sensed(number) if sensors else ())
    stream.process(drive.image(number), stamp_ns=drive.stamp_ns(number))


def run(drive: RecordedDrive, stream: AdaptiveSegmenter) -> tuple[dict, dict]:
    """The scores of the frozen and of the adapted model, on the same frames."""
    frozen, before, after = Segmenter(stream.segmenter.predictor), [], []
    for number in range(KEYFRAMES + SCORED if drive.paint else len(drive)):
        image = drive.image(number)
        if number >= KEYFRAMES if drive.paint else stream.segmenter.predictor.generation:
            before.append((number, frozen.segment(image).labels))
            after.append((number, stream.segmenter.segment(image).labels))
        if number < KEYFRAMES or not drive.paint:
            feed(drive, number, stream)
    return score(drive, frozen.classes, before), score(drive, frozen.classes, after)


def meets_target(drive: RecordedDrive, before: dict, after: dict) -> bool:
    if drive.paint:
        return after["path"] >= 90 and after["verge"] - before["verge"] <= 5
    return bool(after) and after.get("path", 100) >= 98 and after.get("standing", 0) <= 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="general")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--track-width", type=float, default=AdaptSettings().track_width)
    parser.add_argument("--only", default="", help="Part of a row's name, such as foliage or real")
    parser.add_argument("--bags", type=Path, help="Write the drives here as bags, and stop")
    args = parser.parse_args()
    model, rows = Model.load(args.model), []
    for name, paint in REPAINTED + REAL:
        title, drive = f"{name}-{paint or 'real'}", RecordedDrive(name, paint)
        if args.only not in title:
            continue
        if args.bags:
            print(drive.write_bag(args.bags / title, use_tf=name != "turn"))
            continue
        adapt = AdaptSettings(seed=args.seed, track_width=args.track_width)
        stream = AdaptiveSegmenter(model, adapt)
        before, after = run(drive, stream)
        cells = [f"{before[m]:.1f} → {after[m]:.1f}" if m in after else "" for m in MEASURES]
        status = stream.adapter.status
        verdict = "met" if meets_target(drive, before, after) else "missed"
        rows.append([title, *cells, status.generation, status.guard, verdict])
    if rows:
        shares = [f"{name.capitalize()} drivable, %" for name in MEASURES]
        print(format_table(["Drive", *shares, "Updates", "Guard", "Target"], rows))


if __name__ == "__main__":
    main()
