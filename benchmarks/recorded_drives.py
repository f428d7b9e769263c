"""The three `drive-*` sets as a vehicle's messages, with their ground truth and their repaints."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from rosbags import rosbag2

from benchmarks import vehicle_messages as messages
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.projection import Framing, Projection
from roadseg_ros.topic_names import CAMERA_INFO, ODOM, POINTS, TF, TF_STATIC

VEHICLE, CAMERA, START = "base_footprint", "camera_optical", 100.0
IMAGE = "/camera/image"
# Two BGR colours that each paint is mottled of, and the size of its blotches in metres.
PAINTS = {
    "foliage": ((25, 70, 35), (70, 165, 105), 0.25),
    "snow": ((235, 218, 210), (255, 255, 255), 0.6),
    "leaves": ((20, 40, 110), (50, 150, 225), 0.15),
}
# Metres left of the path. The verge is ballast or grass all along both drives.
_PAINTED, _PATH, _VERGE = (-1.5, 2.5), (-0.7, 0.7), (-7.0, -4.5)
_NOISE = cv2.GaussianBlur(np.random.default_rng(0).normal(0.5, 1.2, (256, 256)), (0, 0), 1)


class RecordedDrive:
    def __init__(self, name: str, paint: str | None = None) -> None:
        self.name, self.paint = name, paint
        self._folder = folder = Path(os.environ["ROADSEG_DATA"], f"drive-{name}")
        self._files = sorted((folder / "images").iterdir())
        camera = yaml.safe_load((folder / "camera.yaml").read_text())
        fx, _, cx, _, fy, cy, *_ = camera["k"]
        self.lens = Lens(camera["width"], camera["height"], fx, fy, cx, cy)
        self.mount = (*camera["translation"], *camera["rotation_xyzw"])
        self._shape = self.lens.height, self.lens.width
        mount = rigid.from_quaternion(self.mount[:3], self.mount[3:])
        self._projection = Projection(Framing.of_frame(self.lens, self._shape), mount)
        self.times, self.poses = START + np.arange(len(self)) / 10, None
        if (folder / "poses.txt").exists():
            table = np.loadtxt(folder / "poses.txt")
            self.times, self.poses = START + table[:, 0], table[:, 1:]
            self._track = [rigid.from_quaternion(pose[:3], pose[3:]) for pose in self.poses]
            # Both drives end on open road, so the truth goes on as the last second did.
            onward = rigid.invert(self._track[-11]) @ self._track[-1]
            for _ in range(50):
                self._track.append(self._track[-10] @ onward)

    def __len__(self) -> int:
        return len(self._files)

    def image(self, number: int) -> np.ndarray:
        image = cv2.imread(str(self._files[number]))
        if self.paint:
            dark, light, size = PAINTS[self.paint]
            rows, columns = np.nonzero(self._strip(number, _PAINTED, 45))
            ground = np.nan_to_num(self._projection.to_ground(np.c_[columns, rows]))
            x, y, _ = (2 * rigid.apply(self._track[number], ground) / size).astype(int).T % 256
            color = dark + np.subtract(light, dark) * _NOISE[y, x].clip(0, 1)[:, None]
            # The real road's shadows and glare stay, and so does the real error of the poses.
            grey = image[rows, columns].mean(axis=1, keepdims=True)
            image[rows, columns] = (color * (grey / np.median(grey)) ** 0.4).clip(0, 255)
        return image

    def points(self, number: int) -> np.ndarray | None:
        file = self._folder / "points" / f"{self._files[number].stem}.npy"
        return np.load(file).astype(np.float32) if file.exists() else None

    def path(self, number: int) -> np.ndarray:
        """The pixels of the path within 20 m."""
        return self._strip(number, _PATH, 20)

    def verge(self, number: int) -> np.ndarray:
        return self._strip(number, _VERGE, 20)

    def standing(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the lidar's points above 0.4 m."""
        points = self.points(number)
        pixels, seen = self._projection.to_pixels(points[points[:, 2] > 0.4])
        return tuple(np.floor(pixels[seen] + 0.5).astype(int).T[::-1])

    def sensed(self, number: int, use_tf: bool = True) -> Iterator[tuple[str, Any]]:
        """Each input's name and its message, as they come just before a frame."""
        time = self.times[number]
        if number == 0:
            yield TF_STATIC, messages.tf(time, VEHICLE, CAMERA, self.mount)
        yield CAMERA_INFO, messages.camera_info(time, CAMERA, self.lens)
        if self.poses is not None:
            name, make = (TF, messages.tf) if use_tf else (ODOM, messages.odometry)
            yield name, make(time, "odom", VEHICLE, self.poses[number])
        if (points := self.points(number)) is not None:
            yield POINTS, messages.cloud(time, VEHICLE, points)

    def write_bag(self, path: Path, use_tf: bool = True, frames: int | None = None) -> Path:
        topics = {CAMERA_INFO: "/camera/camera_info", ODOM: "/odom", POINTS: "/points"}
        with rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as bag:
            connections = {}
            for number, time in enumerate(self.times[:frames]):
                image = messages.image(time, CAMERA, self.image(number))
                for i, (name, message) in enumerate([*self.sensed(number, use_tf), (IMAGE, image)]):
                    kind, store = message.__msgtype__, messages.STORE
                    if name not in connections:
                        topic = topics.get(name, name)
                        connections[name] = bag.add_connection(topic, kind, typestore=store)
                    data = store.serialize_cdr(message, kind)
                    bag.write(connections[name], round(time * 1e9) + i, data)
        return path

    def _strip(self, number: int, sides: tuple[float, float], metres: float) -> np.ndarray:
        ahead = rigid.invert(self._track[number]) @ np.array(self._track[number:])
        ahead = ahead[np.cumsum(np.hypot(*np.diff(ahead[:, :2, 3], axis=0, prepend=0).T)) <= metres]
        right, left = (self._projection.to_pixels((ahead @ (0, y, 0, 1))[:, :3])[0] for y in sides)
        outline = np.r_[right, left[::-1]]
        outline = outline[np.isfinite(outline).all(axis=1)].clip(-1e4, 1e4).round().astype(np.int32)
        return cv2.fillPoly(np.zeros(self._shape, np.uint8), [outline], 1) > 0
