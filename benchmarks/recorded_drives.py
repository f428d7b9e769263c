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
# Two BGR colours that each paint is mottled of, and its blotches' length and width in metres.
# The default model takes snow, leaves or rubble in a road's place for road, so these are plants.
PAINTS = {
    "foliage": ((5, 25, 10), (50, 140, 70), (0.12, 0.12)),
    "flowers": ((10, 50, 35), (30, 220, 230), (0.2, 0.25)),
    "heather": ((20, 20, 25), (170, 90, 170), (0.25, 0.7)),
}
# Metres left of the path. The verge is ballast or grass all along both drives.
_PAINTED, _PATH, _VERGE = (-1.5, 5.5), (-0.7, 0.7), (-7.0, -4.5)
_NOISE = cv2.GaussianBlur(np.random.default_rng(0).normal(0.5, 1.2, (256, 256)), (0, 0), 1)


class RecordedDrive:
    def __init__(self, name: str, paint: str | None = None) -> None:
        self.name, self.paint = name, paint
        self._folder = folder = Path(os.environ["ROADSEG_DATA"], f"drive-{name}")
        self.files = sorted((folder / "images").iterdir())
        camera = yaml.safe_load((folder / "camera.yaml").read_text())
        fx, _, cx, _, fy, cy, *_ = camera["k"]
        self.lens = Lens(camera["width"], camera["height"], fx, fy, cx, cy)
        self.mount = (*camera["translation"], *camera["rotation_xyzw"])
        self._shape = self.lens.height, self.lens.width
        mount = rigid.from_quaternion(self.mount[:3], self.mount[3:])
        self._projection = Projection(Framing.of_frame(self.lens, self._shape), mount)
        self.times, self.poses, self.track = START + np.arange(len(self)) / 10, None, []
        if (folder / "poses.txt").exists():
            table = np.loadtxt(folder / "poses.txt")
            self.times, self.poses = START + table[:, 0], table[:, 1:]
            self.track = [rigid.from_quaternion(pose[:3], pose[3:]) for pose in self.poses]
            # Both drives end on open road, so the truth goes on as the last second did.
            onward = rigid.invert(self.track[-11]) @ self.track[-1]
            for _ in range(50):
                self.track.append(self.track[-10] @ onward)

    def __len__(self) -> int:
        return len(self.files)

    def stamp_ns(self, number: int) -> int:
        return round(self.times[number] * 1e9)

    def image(self, number: int) -> np.ndarray:
        image = cv2.imread(str(self.files[number]))
        if self.paint:
            dark, light, size = PAINTS[self.paint]
            rows, columns = np.nonzero(self._strip(number, _PAINTED, 45))
            ground = np.nan_to_num(self._projection.to_ground(np.c_[columns, rows]))
            placed = rigid.apply(
                rigid.invert(self.track[len(self) // 2]) @ self.track[number], ground
            )
            x, y = (2 * placed[:, :2] / size).astype(int).T % 256
            color = dark + np.subtract(light, dark) * _NOISE[y, x].clip(0, 1)[:, None]
            # The real road's shadows and glare stay, and so does the real error of the poses.
            grey = image[rows, columns].mean(axis=1, keepdims=True)
            image[rows, columns] = (color * (grey / np.median(grey)) ** 0.4).clip(0, 255)
        return image

    def points(self, number: int) -> np.ndarray | None:
        file = self._folder / "points" / f"{self.files[number].stem}.npy"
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

    def _ahead(self, number: int, metres: float) -> np.ndarray:
        """The vehicle's next poses, as seen from this one."""
        ahead = rigid.invert(self.track[number]) @ np.array(self.track[number:])
        return ahead[np.cumsum(np.hypot(*np.diff(ahead[:, :2, 3], axis=0, prepend=0).T)) <= metres]

    def _strip(self, number: int, sides: tuple[float, float], metres: float) -> np.ndarray:
        ahead = self._ahead(number, metres)
        right, left = (self._projection.to_pixels((ahead @ (0, y, 0, 1))[:, :3])[0] for y in sides)
        outline = np.r_[right, left[::-1]]
        outline = outline[np.isfinite(outline).all(axis=1)].clip(-1e4, 1e4).round().astype(np.int32)
        return cv2.fillPoly(np.zeros(self._shape, np.uint8), [outline], 1) > 0


class Following(RecordedDrive):
    """A drive without its lidar, with a real vehicle's rear pasted on the path `gap` metres on."""

    def __init__(self, name: str, rear: np.ndarray, gap: float) -> None:
        super().__init__(name)
        self._rear, self._gap = rear, gap

    def image(self, number: int) -> np.ndarray:
        image = super().image(number)
        return cv2.warpAffine(
            self._rear, self._placement(number), self._shape[::-1], image, cv2.INTER_LINEAR,
            cv2.BORDER_TRANSPARENT,
        )  # fmt: skip

    def points(self, number: int) -> None:
        return None

    def vehicle(self, number: int) -> np.ndarray:
        """The pixels of the vehicle, without the road between its wheels."""
        body = np.ones(self._rear.shape[:2], np.uint8)
        body[-len(body) // 10 :] = 0
        return cv2.warpAffine(body, self._placement(number), self._shape[::-1]) > 0

    def _placement(self, number: int) -> np.ndarray:
        gap, track = self._gap * (1 + 0.1 * np.sin(number / 9)), self._ahead(number, 40)[:, :3, 3]
        foot = np.array([[np.interp(gap, np.hypot(*track[:, :2].T), axis) for axis in track.T]])
        x, y = self._projection.to_pixels(foot)[0][0]
        height, width = self._rear.shape[:2]
        scale = 1.8 * self.lens.fx / (foot[0, 0] - self.mount[0]) / width
        return np.array([[scale, 0, x - scale * width / 2], [0, scale, y - scale * height]])


def vehicle_rears(count: int = 10) -> list[np.ndarray]:
    """The largest vehicles straight ahead in `vehicles-day`, which labels only their middles."""
    folder, boxes = Path(os.environ["ROADSEG_DATA"], "vehicles-day"), []
    for file in sorted((folder / "obstacles").iterdir()):
        mask = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        for x, y, w, h, area in cv2.connectedComponentsWithStats(mask)[2][1:].tolist():
            if (
                area == w * h
                and 0.8 < w / h < 1.4
                and abs((x + w / 2) / mask.shape[1] - 0.5) < 0.12
            ):
                boxes.append(
                    (area, file.stem, (round(1.4 * w), round(1.4 * h)), (x + w / 2, y + h / 2))
                )
    return [
        cv2.getRectSubPix(cv2.imread(str(folder / "images" / f"{stem}.jpg")), size, middle)
        for _, stem, size, middle in sorted(boxes, reverse=True)[:count]
    ]
