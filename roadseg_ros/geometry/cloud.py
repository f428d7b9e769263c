"""The points of a `sensor_msgs/PointCloud2`, from rclpy or rosbags."""

from __future__ import annotations

from typing import Any

import numpy as np

from roadseg_ros.errors import InputError

MAX_POINTS = 60_000
_FLOATS = {7: "f4", 8: "f8"}  # By PointField's datatype.


def decode_points(cloud: Any, limit: int = MAX_POINTS) -> np.ndarray:
    """The finite points as float32 (n, 3). Of more than `limit`, a repeatable random choice."""
    height, width, data = cloud.height, cloud.width, np.frombuffer(cloud.data, np.uint8)
    if not height * width:
        return np.empty((0, 3), np.float32)
    fields = {field.name: field for field in cloud.fields if field.datatype in _FLOATS}
    if not fields.keys() >= set("xyz"):
        raise InputError("the point cloud has no x, y and z fields of floating-point numbers")
    # Some drivers leave row_step at 0.
    step, row_step = cloud.point_step, max(cloud.row_step, width * cloud.point_step)
    kinds = {n: np.dtype("<>"[cloud.is_bigendian] + _FLOATS[fields[n].datatype]) for n in "xyz"}
    if any(fields[name].offset + kind.itemsize > step for name, kind in kinds.items()):
        raise InputError(f"the point cloud's fields do not fit its point_step of {step}")
    if len(data) < (height - 1) * row_step + width * step:
        raise InputError(f"{len(data)} bytes are too few for a cloud of {width}x{height} points")
    # A regular stride could keep only some of a lidar's rings.
    count = height * width
    chosen = np.random.default_rng(0).integers(0, count, limit) if count > limit else np.s_[:]
    columns = (
        np.ndarray((height, width), kind, data.data, fields[name].offset, (row_step, step))
        for name, kind in kinds.items()
    )
    xyz = np.array([column.ravel()[chosen] for column in columns], np.float32)
    # A beam without a return is written as NaN or as the sensor's own place.
    return xyz.T.compress(np.isfinite(xyz).all(axis=0) & xyz.any(axis=0), axis=0)
