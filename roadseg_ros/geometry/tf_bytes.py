"""Reads a serialised `tf2_msgs/TFMessage`.

rclpy makes seven objects of each transform, which at 100 Hz costs a third as much as labelling.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

from roadseg_ros.errors import InputError
from roadseg_ros.geometry.link import SECOND

# Parent, child, stamp in nanoseconds, and the child's x, y, z, qx, qy, qz and qw.
Transform = tuple[str, str, int, Sequence[float]]

_PREAMBLE = 4  # Bytes that name the encoding. CDR aligns each number by its place after them.
_LAYOUTS = {
    mark: [struct.Struct(order + fields).unpack_from for fields in ("I", "iII", "7d")]
    for mark, order in ((b"\0\0", ">"), (b"\0\1", "<"))
}


def unpack_transforms(data: bytes) -> list[Transform]:
    """The transforms of a message in CDR. Raises InputError if it is damaged."""
    try:
        return _unpack(data)
    except (KeyError, struct.error) as error:
        raise InputError("a TF message is damaged") from error


def _unpack(data: bytes) -> list[Transform]:
    read_length, read_head, read_pose = _LAYOUTS[data[:2]]
    transforms: list[Transform] = []
    body, place = data[_PREAMBLE:], 4
    for _ in range(*read_length(body)):
        seconds, nanoseconds, length = read_head(body, place)
        place += 12 + length  # A name's length counts its final zero.
        parent = body[place - length : place - 1].decode(errors="replace")
        place += -place % 4
        (length,) = read_length(body, place)
        place += 4 + length
        child = body[place - length : place - 1].decode(errors="replace")
        place += -place % 8
        transforms.append((parent, child, seconds * SECOND + nanoseconds, read_pose(body, place)))
        place += 7 * 8
    return transforms
