"""Grids, scans and clouds as messages."""

from __future__ import annotations

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from roadseg_ros.geometry.fan import Fan
from roadseg_ros.geometry.grid import Occupancy

_FIELDS = [
    PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
    for i, name in enumerate(("x", "y", "z", "rgb"))
]


def grid_message(header: Header, occupancy: Occupancy) -> OccupancyGrid:
    message = OccupancyGrid(header=header)
    info, corner = message.info, message.info.origin.position
    info.map_load_time, info.resolution = header.stamp, float(occupancy.resolution)
    info.height, info.width = occupancy.cells.shape
    corner.x, corner.y, corner.z = occupancy.origin
    message.data.frombytes(occupancy.cells.tobytes())
    return message


def scan_message(header: Header, fan: Fan, ranges: np.ndarray) -> LaserScan:
    message = LaserScan(header=header, angle_increment=fan.increment)
    message.angle_min, message.angle_max = float(fan.bearings[0]), float(fan.bearings[-1])
    # Nav2 drops a range that equals range_min.
    message.range_min, message.range_max = max(fan.range_min - fan.step, 0.0), fan.range_max
    message.ranges.frombytes(ranges.astype(np.float32).tobytes())
    return message


def cloud_message(header: Header, places: np.ndarray, rgb: np.ndarray | None = None) -> PointCloud2:
    """Points (n, 2) on the ground. An empty cloud has its fields too, or Nav2 would abort."""
    points = np.zeros((len(places), 3 if rgb is None else 4), "<f4")
    points[:, :2] = places
    if rgb is not None:
        points.view(np.uint8)[:, 12:15] = rgb[:, ::-1]
    message = PointCloud2(header=header, height=1, width=len(points), is_dense=True)
    message.fields = _FIELDS[: points.shape[1]]
    message.point_step, message.row_step = 4 * points.shape[1], points.nbytes
    message.data.frombytes(points.tobytes())
    return message
