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
    rng = np.random.default_rng(0)
    chosen = rng.integers(0, count, limit) if count > limit else np.arange(count)
    where = np.divmod(chosen, width)
    columns = [
        np.ndarray((height, width), kind, data.data, fields[name].offset, (row_step, step))[where]
        for name, kind in kinds.items()
    ]
    points = np.stack(columns, axis=1).astype(np.float32)
    # A beam without a return is written as NaN or as the sensor's own place.
    return points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
