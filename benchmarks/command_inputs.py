"""The recordings on which the commands are timed. Each shows `frames` in turn, at 30 Hz."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from benchmarks import vehicle_messages as messages
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.io.writers.video import VideoWriter

RATE, TF_RATE, CLOUD_RATE = 30, 200, 10
JOINTS, POINTS = 11, 100_000  # Transforms beside the vehicle's own, and points in a cloud.
SPEED, HEIGHT = 5.0, 1.3  # Of the vehicle and of its camera, in metres and seconds.

Record = tuple[str, float, Any]  # The topic, the seconds and the message.


def make_folder(path: Path, frames: list[np.ndarray], count: int) -> None:
    path.mkdir()
    for number, jpeg in enumerate(islice(cycle(map(_jpeg, frames)), count)):
        (path / f"{number}.jpg").write_bytes(jpeg)


def make_video(path: Path, frames: list[np.ndarray], count: int) -> None:
    with VideoWriter(path, RATE) as video:
        for frame in islice(cycle(frames), count):
            video.write(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))


def make_bag(path: Path, frames: list[np.ndarray], count: int) -> None:
    _write_bag(path, _camera(frames, count))


def make_drive(path: Path, frames: list[np.ndarray], count: int) -> None:
    """A bag that also has CameraInfo, TF and a lidar's view of a walled road."""
    _write_bag(path, _with_sensors(_camera(frames, count), *frames[0].shape[:2]))


def _camera(frames: list[np.ndarray], count: int) -> Iterator[Record]:
    for number, jpeg in enumerate(islice(cycle(map(_jpeg, frames)), count)):
        header = messages.header(number / RATE, "camera")
        message = messages.make("sensor_msgs/CompressedImage", header, "jpeg", jpeg)
        yield "/camera/image/compressed", number / RATE, message


def _with_sensors(camera: Iterable[Record], height: int, width: int) -> Iterator[Record]:
    lens, ticks = Lens(width, height, 0.7 * width, 0.7 * width, width / 2, height / 2), 0
    mount = 0, 0, HEIGHT, *rigid.quaternion(-math.pi / 2, 0, -math.pi / 2)
    points = np.random.default_rng(0).normal(0, (15, 15, 0.02), (POINTS, 3))
    points[np.abs(points[:, 1]) > 5, 2] += 1  # A wall on either side.
    yield "/tf_static", 0, messages.tf(0, "base_footprint", "camera", mount)
    for record in camera:
        while (time := ticks / TF_RATE) <= record[1]:
            message = messages.tf(time, "odom", "base_footprint", (SPEED * time, 0, 0, 0, 0, 0, 1))
            for joint in range(JOINTS):
                pose = joint, 0, 0, *rigid.quaternion(0, time, 0)
                turned = messages.tf(time, "base_footprint", f"joint_{joint}", pose)
                message.transforms += turned.transforms
            yield "/tf", time, message
            if ticks % (TF_RATE // CLOUD_RATE) == 0:
                yield "/points", time, messages.cloud(time, "base_footprint", points)
            ticks += 1
        yield "/camera/camera_info", record[1], messages.camera_info(record[1], "camera", lens)
        yield record


def _write_bag(path: Path, records: Iterable[Record]) -> None:
    connections, store = {}, messages.STORE
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        for topic, seconds, message in records:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=store)
            bag.write(connections[topic], round(seconds * 1e9), store.serialize_cdr(message, kind))


def _jpeg(frame: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", frame)[1].ravel()
