"""Recorded bytes as objects with the message's fields."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.compression import ZSTD_MAGIC, decompress
from roadseg_ros.io.bags.part import Message

FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
# The standard messages that we read are alike in all distributions.
STORES = {"cdr": Stores.ROS2_HUMBLE, "ros1": Stores.ROS1_NOETIC}
# For bags without definitions, such as Humble's. These types have versions with other fields.
_USUAL_FIELDS = {
    FFMPEG_PACKET: "std_msgs/Header header, int32 width, int32 height, string encoding, "
    "uint64 pts, uint8 flags, bool is_bigendian, uint8[] data",
    COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, "
    "string format",
}


def deserialize(message: Message) -> Any:
    """The message's fields, as attributes. Raises InputError if it is damaged."""
    topic, _, data = message
    store = _store(topic.encoding, topic.type, topic.definition)
    try:
        if topic.encoding == "ros1":
            return store.deserialize_ros1(data, topic.type)
        if data.startswith(ZSTD_MAGIC):  # rosbag2's compression by message; CDR begins with 0
            data = decompress(data, "zstd")
        return store.deserialize_cdr(memoryview(data), topic.type)
    except (SerdeError, TypesysError, InputError, IndexError, KeyError) as error:
        raise InputError(f"a message on {topic.name} is damaged, or is no {topic.type}") from error


@cache
def _standard(encoding: str) -> Typestore:
    return get_typestore(STORES[encoding])


@cache
def _store(encoding: str, kind: str, definition: str) -> Typestore:
    """The standard types, and `kind` as the bag defines it or else as it usually is."""
    if kind in _standard(encoding).types:
        return _standard(encoding)
    store = get_typestore(STORES[encoding])
    for text in (definition, _USUAL_FIELDS.get(kind, "").replace(", ", "\n")):
        if text and kind not in store.types:
            with suppress(TypesysError):
                types = get_types_from_msg(text, kind)
                store.register({name: types[name] for name in types.keys() - store.types.keys()})
    return store
