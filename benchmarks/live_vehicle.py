"""A vehicle around the stopwatch's camera: it publishes TF and CameraInfo, and takes costmaps."""

import math

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from roadseg_ros import topic_names
from roadseg_ros.geometry import rigid
from roadseg_ros.nodes.support import topics

TF_RATE, SPEED, RADIUS = 100, 5.0, 40.0  # It drives in a circle. In metres and seconds.
WHEELS = ("front_left", "front_right", "rear_left", "rear_right")
TRANSFORMS = 2 + len(WHEELS)  # In each message on /tf.
FIXED = (
    ("base_footprint", "base_link", (0, 0, 0.3), (0, 0, 0)),
    ("base_link", "camera_link", (1.0, 0, 1.0), (0, 0.05, 0)),
    ("camera_link", "camera", (0, 0, 0), (-math.pi / 2, 0, -math.pi / 2)),
)


class LiveVehicle:
    def __init__(self, watch, size):
        node, (width, height) = watch.node, size
        self.costmaps, self._newest, self._clock = 0, None, node.get_clock()
        self._info = CameraInfo(width=width, height=height, distortion_model="plumb_bob")
        self._info.k = [0.7 * width, 0.0, width / 2, 0.0, 0.7 * width, height / 2, 0.0, 0.0, 1.0]
        self._info.d = [-0.1, 0.02, 0.0, 0.0, 0.0]
        self._infos = node.create_publisher(CameraInfo, topic_names.CAMERA_INFO, topics.RELIABLE)
        self._tf = node.create_publisher(TFMessage, topic_names.TF[1:], 100)
        fixed = node.create_publisher(TFMessage, topic_names.TF_STATIC[1:], topics.LATCHED)
        fixed.publish(_message(self._clock.now(), FIXED))
        node.create_subscription(OccupancyGrid, topic_names.COSTMAP, self._on_costmap, 30)
        node.create_timer(1 / TF_RATE, self._move)
        watch.on_frame = self._calibrate

    @property
    def sees_ground(self):
        """Whether the newest costmap has any free cell, which one that is taken back has not."""
        return self._newest is not None and 0 in self._newest.data

    def _on_costmap(self, message):
        self.costmaps, self._newest = self.costmaps + 1, message

    def _calibrate(self, header):
        self._info.header = header
        self._infos.publish(self._info)

    def _move(self):
        now = self._clock.now()
        metres = SPEED * now.nanoseconds / 1e9
        yaw = metres / RADIUS
        place = RADIUS * math.sin(yaw), -RADIUS * math.cos(yaw), 0
        links = [
            ("map", "odom", (3, 4, 0), (0, 0, 1)),
            ("odom", "base_footprint", place, (0, 0, yaw)),
        ]
        links += [("base_link", wheel, (1, 1, 0), (0, metres / 0.3, 0)) for wheel in WHEELS]
        self._tf.publish(_message(now, links))


def _message(now, links):
    message, stamp = TFMessage(), now.to_msg()
    for parent, child, position, angles in links:
        link = TransformStamped(child_frame_id=child)
        link.header.stamp, link.header.frame_id = stamp, parent
        place, turn = link.transform.translation, link.transform.rotation
        place.x, place.y, place.z = map(float, position)
        turn.x, turn.y, turn.z, turn.w = rigid.quaternion(*angles)
        message.transforms.append(link)
    return message
