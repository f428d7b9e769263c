"""The messages of a vehicle's sensors, as rosbags reads them from a bag."""

import numpy as np
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(seconds, frame):
    stamp = make("builtin_interfaces/Time", *divmod(round(seconds * 1e9), 10**9))
    return make("std_msgs/Header", stamp, frame)


def tf(seconds, parent, child, pose):
    parts = make("geometry_msgs/Vector3", *pose[:3]), make("geometry_msgs/Quaternion", *pose[3:])
    transform = make("geometry_msgs/Transform", *parts)
    stamped = make("geometry_msgs/TransformStamped", header(seconds, parent), child, transform)
    return make("tf2_msgs/TFMessage", [stamped])


def odometry(seconds, parent, child, pose):
    parts = make("geometry_msgs/Point", *pose[:3]), make("geometry_msgs/Quaternion", *pose[3:])
    still = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    twist = make("geometry_msgs/Twist", still, still)
    return make(
        "nav_msgs/Odometry",
        header(seconds, parent),
        child,
        make("geometry_msgs/PoseWithCovariance", make("geometry_msgs/Pose", *parts), np.zeros(36)),
        make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
    )


def camera_info(seconds, frame, lens):
    k = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    return make(
        "sensor_msgs/CameraInfo",
        *(header(seconds, frame), lens.height, lens.width, lens.model),
        *(np.array(lens.distortion, float), k.ravel(), np.eye(3).ravel()),
        *(np.c_[k, np.zeros(3)].ravel(), 0, 0),
        make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )


def cloud(seconds, frame, points):
    fields = [make("sensor_msgs/PointField", name, 4 * i, 7, 1) for i, name in enumerate("xyz")]
    data = np.frombuffer(np.asarray(points, "<f4").tobytes(), np.uint8)
    layout = 1, len(points), fields, False, 12, len(data)
    return make("sensor_msgs/PointCloud2", header(seconds, frame), *layout, data, True)


def image(seconds, frame, bgr):
    layout = *bgr.shape[:2], "bgr8", 0, 3 * bgr.shape[1]
    return make("sensor_msgs/Image", header(seconds, frame), *layout, bgr.ravel())
