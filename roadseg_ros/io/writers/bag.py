"""Labels as a ROS 2 bag in MCAP storage, with the segmenter node's topic names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from roadseg_ros import topic_names
from roadseg_ros.classes import Classes
from roadseg_ros.frame.paint import overlay
from roadseg_ros.io.frames.base import Frame
from roadseg_ros.io.frames.transports import COMPRESSED, IMAGE
from roadseg_ros.io.writers.staging import scratch_folder

if TYPE_CHECKING:
    from roadseg_ros.io.writers.outputs import Write
    from roadseg_ros.segmenter import Segmentation

TOPICS = {
    f"/{topic_names.MASK}": IMAGE,
    f"/{topic_names.CONFIDENCE}": IMAGE,
    f"/{topic_names.OVERLAY}{topic_names.COMPRESSED_SUFFIX}": COMPRESSED,
}


@contextmanager
def write_bag(path: Path, rate: float, classes: Classes) -> Iterator[Write]:
    """Write a bag folder, or a bare storage file if `path` ends in .mcap."""
    bare = path.suffix.lower() == ".mcap" and not path.is_dir()
    folder = path.parent if bare else path
    with scratch_folder(folder) as scratch:
        drafts = scratch / (path.stem if bare else path.resolve().name)
        # Humble cannot parse the QoS profiles of version 9; later releases read both.
        writer = Writer(drafts, version=8, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        writer.set_custom_data("classes", ", ".join(classes.names))
        with writer:
            yield _Recorder(writer, rate, classes).write
        storage = drafts / f"{drafts.name}.mcap"
        storage.replace(path if bare else folder / storage.name)
        if not bare:
            (drafts / "metadata.yaml").replace(folder / "metadata.yaml")


class _Recorder:
    """Turns each result into one message a topic."""

    def __init__(self, writer: Writer, rate: float, classes: Classes) -> None:
        self._writer, self._rate, self._classes = writer, rate, classes
        self._store = get_typestore(Stores.ROS2_HUMBLE)
        self._types: dict[str, Any] = dict(self._store.types)
        self._connections = [
            writer.add_connection(topic, kind, typestore=self._store)
            for topic, kind in TOPICS.items()
        ]
        self._count = 0

    def write(self, frame: Frame, result: Segmentation) -> None:
        time_ns = round(self._count * 1e9 / self._rate) if frame.time_ns is None else frame.time_ns
        stamp = divmod(time_ns if frame.stamp_ns is None else frame.stamp_ns, 10**9)
        header = self._types["std_msgs/msg/Header"](
            self._types["builtin_interfaces/msg/Time"](*stamp), frame.frame_id
        )
        tinted = overlay(frame.image, result.labels, self._classes)
        jpeg = cv2.imencode(
            ".jpg", cv2.cvtColor(tinted, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85]
        )[1]
        messages = (
            self._mono8(header, result.labels),
            self._mono8(header, result.confidence),
            self._types[COMPRESSED](header, "bgr8; jpeg compressed bgr8", jpeg.ravel()),
        )
        for connection, message in zip(self._connections, messages):
            data = self._store.serialize_cdr(message, connection.msgtype)
            self._writer.write(connection, time_ns, data)
        self._count += 1

    def _mono8(self, header: Any, image: np.ndarray) -> Any:
        height, width = image.shape
        return self._types[IMAGE](header, height, width, "mono8", 0, width, image.ravel())
