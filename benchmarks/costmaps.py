"""How right the outputs on the ground are, and what they cost. It writes docs/nav2.md's tables.

    python -m benchmarks.costmaps [--model M]

It needs ROADSEG_DATA, and ROS for the time. The model stays frozen.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.recorded_drives import RecordedDrive
from benchmarks.tables import write_table
from roadseg_ros import Model, Segmenter, ViewSettings
from roadseg_ros.demo import scene
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.grid import Occupancy
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.mapper import GroundMapper
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.geometry.settings import OCCUPIED, UNSEEN, GroundSettings
from roadseg_ros.io.frames.opening import open_source
from roadseg_ros.segmenter import Segmentation

PAGE = Path(__file__).parents[1] / "docs" / "nav2.md"
STILL, LEVEL = (0, 0, 0, 0, 0, 0, 1), (-0.5, 0.5, -0.5, 0.5)  # A pose, and an optical frame's turn.
RENDERED_LANE = 0.9  # Metres right of the middle.
# The clips have no calibration or odometry. These follow from a lane 3.7 m wide, and the horizon.
# Each has a lens, a height in metres and a crop for its bonnet. The vehicle goes straight on.
HIGHWAYS = {
    "test_video": (Lens(1280, 720, 1157, 1157, 640, 420), 1.2, 0.09),
    "solidWhiteRight": (Lens(960, 540, 868, 868, 480, 305), 1.25, 0.0),
}
HIGHWAY_SPEED, HIGHWAY_RATE = 28.0, 25.0
HALF_PATH, HALF_LANE = 0.9, 1.4  # Metres: half a car, and half a lane within its lines.


@dataclass
class Seen:
    pose: np.ndarray
    costmap: Occupancy
    edge: np.ndarray  # The points of segmentation/obstacles, in the odometry frame.
    near: float  # Metres ahead of the vehicle between which it sees the ground.
    far: float


def drive_through(
    segmenter: Segmenter,
    lens: Lens,
    mount: tuple,
    shots: Iterable[tuple],
    truths: Iterator[Segmentation] | None = None,
) -> Iterator[Seen]:
    """`shots` are seconds, a pose and a frame. `truths` take the place of the model's labels."""
    mapper = GroundMapper(GroundSettings(), segmenter.classes, poses := Poses())
    poses.add("base_footprint", "camera", None, mount)
    for seconds, pose, frame in shots:
        poses.add("odom", "base_footprint", stamp := round(seconds * 1e9), pose)
        result = next(truths) if truths else segmenter.segment_next(frame)
        fan = mapper.layout(lens, "camera", stamp, segmenter.window(frame)).fan
        sweep = fan.sweep(result.labels, result.confidence, mapper.costs, result.obstacles)
        mapper.fuse(sweep, stamp)
        pose, edge = mapper.pose(stamp), sweep.free_space()[1]
        edge = rigid.apply(pose, np.c_[edge, np.zeros(len(edge))])[:, :2]
        near, far = fan.foot[0] + fan.range_min, fan.foot[0] + fan.reach
        yield Seen(pose, mapper.costmap.occupancy(), edge, near, far)


def recorded(model: Model, drive: RecordedDrive) -> Iterator[Seen]:
    poses = [STILL] * len(drive) if drive.poses is None else drive.poses
    shots = zip(drive.times, poses, map(drive.image, range(len(drive))))
    return drive_through(Segmenter(model.predictor), drive.lens, drive.mount, shots)


def highway(model: Model, name: str) -> Iterator[Seen]:
    lens, height, crop = HIGHWAYS[name]
    segmenter = Segmenter(model.predictor, view=ViewSettings(crop_bottom=crop))
    with open_source(Path(os.environ["ROADSEG_DATA"], "videos", f"{name}.mp4"), None) as source:
        shots = (
            (i / HIGHWAY_RATE, (i * HIGHWAY_SPEED / HIGHWAY_RATE, *STILL[1:]), frame.image)
            for i, frame in enumerate(source)
        )
        yield from drive_through(segmenter, lens, (0, 0, height, *LEVEL), shots)


def rendered(model: Model, frames: int, true_labels: bool) -> Iterator[Seen]:
    road, metres = scene.Scene(), 0.8 * np.arange(frames)
    pictures = [road.render(each, scene.LOOKS[0]) for each in metres]
    shots = [(i / 10, scene.pose_at(metres[i]), frame) for i, (frame, _) in enumerate(pictures)]
    truths = (Segmentation(labels, np.full_like(labels, 250)) for _, labels in pictures)
    mount, segmenter = (0, 0, scene.CAMERA_HEIGHT, *LEVEL), Segmenter(model.predictor)
    return drive_through(segmenter, scene.LENS, mount, shots, truths if true_labels else None)


def places(occupancy: Occupancy, chosen: np.ndarray) -> np.ndarray:
    """The x and y of the chosen cells' centres."""
    return (np.argwhere(chosen)[:, ::-1] + 0.5) * occupancy.resolution + occupancy.origin[:2]


def cells_at(occupancy: Occupancy, points: np.ndarray) -> np.ndarray:
    columns, rows = ((points[:, :2] - occupancy.origin[:2]) // occupancy.resolution).astype(int).T
    inside = (np.minimum(columns, rows) >= 0) & (np.maximum(columns, rows) < len(occupancy.cells))
    return occupancy.cells[rows[inside], columns[inside]]


def distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each of the points to the nearest of the others."""
    return np.abs((points @ (1, 1j))[:, None] - others @ (1, 1j)).min(axis=1, initial=np.inf)


def path_row(name: str, drive: Iterable[Seen], half_width: float) -> list[str]:
    drive = list(drive)
    track = np.array([seen.pose[:2, 3] for seen in drive])
    shares = np.arange(0, len(track) - 1, 0.2)
    path = np.transpose([np.interp(shares, range(len(track)), axis) for axis in track.T])
    lethal, marked, known = [], [], []
    for seen in drive:
        near, costmap = path[distances(path, seen.pose[None, :2, 3]) < 20], seen.costmap
        cells = places(costmap, costmap.cells == OCCUPIED)
        lethal.append((distances(cells, near) < half_width).any())
        marked.append((distances(seen.edge, near) < half_width).any())
        ahead = rigid.apply(
            rigid.invert(seen.pose), np.c_[near, np.full(len(near), seen.pose[2, 3])]
        )
        costs = cells_at(costmap, near[(ahead[:, 0] > 0) & (ahead[:, 0] < 10)])
        known += list((costs != UNSEEN) & (costs < 50))
    return [name, len(drive), *(f"{np.mean(each):.1%}" for each in (lethal, known, marked))]


def off_the_middle(points: np.ndarray) -> np.ndarray:
    """Metres across the rendered road, for points in the odometry frame."""
    lane = np.array([scene.pose_at(x)[1] for x in points[:, 0]])
    return np.abs(points[:, 1] - lane - RENDERED_LANE)


def edge_errors(drive: Iterable[Seen]) -> dict[str, list[float]]:
    """How far from the rendered road's edges the free ground ends, up to 8 m ahead."""
    errors: dict[str, list[float]] = {"costmap": [], "obstacles": []}
    for seen in list(drive)[5:]:
        passable = ((seen.costmap.cells >= 0) & (seen.costmap.cells < OCCUPIED)).view(np.uint8)
        fronts = (seen.costmap.cells == OCCUPIED) & (cv2.dilate(passable, None) > 0)
        for kind, points in ("costmap", places(seen.costmap, fronts)), ("obstacles", seen.edge):
            ahead = points[:, 0] - seen.pose[0, 3]
            errors[kind] += list(
                off_the_middle(points[(ahead > 0) & (ahead < 8)]) - scene.HALF_ROAD
            )
    return errors


def edge_rows(model: Model) -> Iterator[list[str]]:
    for name, true_labels in ("True labels", True), ("The model's", False):
        errors = edge_errors(rendered(model, 80, true_labels)).values()
        spans = (np.percentile(each, [50, 1, 99]) for each in errors)
        yield [name, *("{:+.2f} m ({:+.2f} to {:+.2f})".format(*span) for span in spans)]


def lidar_rows(model: Model) -> list[list[str]]:
    """`drive-queue` has no poses and creeps, so the vehicle is taken to stand."""
    drive, free, errors, at_the_edge = RecordedDrive("queue"), [], [], []
    for number, seen in enumerate(recorded(model, drive)):
        points = drive.points(number)
        standing = points[(points[:, 2] > 0.4) & (points[:, 2] < 2)]
        costs = cells_at(seen.costmap, standing)
        free += list((costs != UNSEEN) & (costs < 50))
        lethal = places(seen.costmap, seen.costmap.cells == OCCUPIED)
        ours, true = (p[np.abs(p[:, 1]) < HALF_PATH, 0].min(initial=99) for p in (lethal, standing))
        if number >= 2 and true > seen.near:
            errors.append(min(ours, seen.far) - true)
        elif number >= 2:
            at_the_edge.append(ours < seen.near + 0.3)
    low, middle, high = np.percentile(errors, [5, 50, 95])
    return [
        ["Lidar points 0.4 to 2 m high on cells that cost under 50", f"{np.mean(free):.1%}"],
        [
            f"The car ahead is in view ({len(errors)} frames): first lethal cell less the lidar's "
            "range, median (5% to 95%)",
            f"{middle:+.2f} m ({low:+.2f} to {high:+.2f})",
        ],
        [
            f"It is in the blind zone ({len(at_the_edge)} frames): lethal within 0.3 m of the view",
            f"{np.mean(at_the_edge):.0%}",
        ],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="general")
    parser.add_argument("--only", choices=("accuracy", "time"))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    model = Model.load(args.model)
    if args.only != "time":
        rows = [
            path_row(f"drive-{name}", recorded(model, RecordedDrive(name)), HALF_PATH)
            for name in ("straight", "turn")
        ] + [path_row(name, highway(model, name), HALF_LANE) for name in HIGHWAYS]
        header = ["Drive", "Frames", "Costmaps with a lethal cell on the path"]
        header += ["Next 10 m known to cost under 50", "Clouds with a point on the path"]
        write_table(PAGE, "path", header, rows)
        write_table(
            PAGE, "edges", ["Labels", "`costmap`", "`obstacles` and `scan`"], edge_rows(model)
        )
        write_table(PAGE, "lidar", ["drive-queue", "Measured"], lidar_rows(model))
    if args.only != "accuracy":
        from benchmarks.ground_time import time_rows

        write_table(PAGE, "time", ["Subscribed", "ms a frame"], time_rows(args.model))


if __name__ == "__main__":
    main()
