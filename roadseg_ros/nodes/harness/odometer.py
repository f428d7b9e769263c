"""Publishes a calibration and poses, as a vehicle without TF would."""

from __future__ import annotations

from collections.abc import Sequence

from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo

from roadseg_ros import topic_names
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.nodes.harness.client import Client
from roadseg_ros.nodes.support import topics
from roadseg_ros.settings import MountSettings


class Odometer:
    def __init__(self, client: Client, lens: Lens) -> None:
        """Waits until the nodes listen, if their rule of adaptation can use a pose."""
        node = client.node
        self._odometry = node.create_publisher(Odometry, topic_names.ODOM, topics.RELIABLE)
        self._info = node.create_publisher(CameraInfo, topic_names.CAMERA_INFO, topics.LATCHED)
        info = CameraInfo(width=lens.width, height=lens.height)
        info.k = [lens.fx, 0.0, lens.cx, 0.0, lens.fy, lens.cy, 0.0, 0.0, 1.0]
        self._info.publish(info)
        if node.count_subscribers(self._odometry.topic_name):
            both = self._odometry, self._info
            client.wait_for(lambda: all(p.get_subscription_count() for p in both), "listeners")

    def publish(self, pose: Sequence[float], stamp_ns: int) -> None:
        """`pose` is x, y, z, qx, qy, qz and qw."""
        message = Odometry(child_frame_id=MountSettings.grid_frame)
        message.header.frame_id = MountSettings.odom_frame
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp_ns, 10**9)
        place, turn = message.pose.pose.position, message.pose.pose.orientation
        place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = map(float, pose)
        self._odometry.publish(message)
