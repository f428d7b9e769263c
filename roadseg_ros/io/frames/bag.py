"""The camera topic of a ROS 2 or ROS 1 bag, read without ROS."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from roadseg_ros import topic_names
from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.base import Frame, Source
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.messages import DepthImageError, decode_compressed, decode_image

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_DECODERS = {IMAGE: decode_image, COMPRESSED: decode_compressed}
_OUR_TOPICS = tuple(f"/{name}" for name in topic_names.OUR_IMAGES)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each storage and compression library has errors of its own
        raise InputError(
            f"{path}: cannot read the bag: {error} (if the recording was cut off, repair it with "
            "`mcap recover`, `ros2 bag reindex` or `rosbag reindex`)"
        ) from error


def _absolute(topic: str) -> str:
    return "/" + topic.strip("/")


class BagSource(Source):
    """One image topic of a bag, in the order of recording. Frames are named by their numbers."""

    def __init__(self, path: Path, files: list[Path], topic: str | None = None) -> None:
        super().__init__(path, files)
        # Images are alike in all distributions, so the bag's own definitions need not be parsed.
        self._ros1 = files[0].suffix.lower() == ".bag"
        self._types = get_typestore(Stores.ROS1_NOETIC if self._ros1 else Stores.ROS2_HUMBLE)
        with ExitStack() as resources, _reading(path):
            readers = [resources.enter_context(reader) for reader in self._make_readers()]
            self._readers = sorted(readers, key=lambda reader: reader.start_time)
            self.topic = self._choose_topic(topic)
            self.count = sum(c.msgcount for r in readers for c in self._connections(r, self.topic))
            seconds = sum(reader.duration for reader in readers) / 1e9
            if self.count > 1 and seconds > 1e-3:
                self.rate = (self.count - 1) / seconds
            self._resources = resources.pop_all()

    def _make_readers(self) -> list[Any]:
        if (self.path / "metadata.yaml").is_file():
            return [rosbag2.Reader(self.path)]
        if len({file.suffix.lower() for file in self.files}) > 1:
            raise InputError(f"{self.path} holds bags of several kinds; name one of them")
        if self.files[0].suffix == ".zstd":
            raise InputError(f"{self.path}: name the bag's folder, or unpack it with `zstd -d`")
        return [(rosbag1 if self._ros1 else rosbag2).Reader(file) for file in self.files]

    @staticmethod
    def _connections(reader: Any, topic: str | None = None) -> list[Any]:
        return [
            connection
            for connection in reader.connections
            if connection.msgtype in _DECODERS
            and connection.msgcount
            and topic in (None, _absolute(connection.topic))
        ]

    def _choose_topic(self, wanted: str | None) -> str:
        topics = sorted({_absolute(c.topic) for r in self._readers for c in self._connections(r)})
        if not topics:
            raise InputError(f"{self.path} has no Image or CompressedImage messages")
        if wanted:
            for topic in (_absolute(wanted), f"{_absolute(wanted)}/compressed"):
                if topic in topics:
                    return topic
            raise InputError(f"{self.path} has no images on {wanted}, only on {', '.join(topics)}")
        cameras = [topic for topic in topics if self._is_camera(topic)]
        # A camera recorded both raw and compressed is still one camera.
        copies = {f"{topic}/compressed" for topic in cameras}
        cameras = [topic for topic in cameras if topic not in copies]
        if not cameras:
            raise InputError(
                f"{self.path} has no camera, only depth images or labels: {', '.join(topics)}"
            )
        if len(cameras) > 1:
            raise InputError(
                f"{self.path} has several cameras; choose one with --topic: {', '.join(cameras)}"
            )
        return cameras[0]

    def _is_camera(self, topic: str) -> bool:
        if topic.removesuffix("/compressed").endswith(_OUR_TOPICS):
            return False
        return not isinstance(next(self._frames(topic), None), DepthImageError)

    def _read(self) -> Iterator[Frame | InputError]:
        return self._frames(self.topic)

    def _frames(self, topic: str) -> Iterator[Frame | InputError]:
        deserialize = self._types.deserialize_ros1 if self._ros1 else self._types.deserialize_cdr
        scaler = BitScaler()
        for number, (connection, time_ns, data) in enumerate(self._messages(topic)):
            try:
                message: Any = deserialize(data, connection.msgtype)
                image = _DECODERS[connection.msgtype](message, scaler)
            except InputError as error:
                yield error
            except SerdeError:
                yield InputError(f"a message on {topic} is damaged, or compressed by the recorder")
            else:
                stamp, frame_id = message.header.stamp, message.header.frame_id
                stamp_ns = stamp.sec * 10**9 + stamp.nanosec
                yield Frame(image, f"{number:06d}", stamp_ns, frame_id, time_ns)

    def _messages(self, topic: str) -> Iterator[tuple[Any, int, bytes]]:
        with _reading(self.path):
            for reader in self._readers:
                if connections := self._connections(reader, topic):
                    yield from reader.messages(connections)
