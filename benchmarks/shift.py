"""An endless drive, cut together from real ones, as the adapter node hears it."""

from dataclasses import dataclass
from functools import cache
from itertools import count, cycle

import cv2
import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from benchmarks.recorded_drives import CAMERA, VEHICLE, RecordedDrive
from benchmarks.scoring import STREAMS
from roadseg_ros import AdaptSettings, MountSettings
from roadseg_ros.adaptation.vehicle.located import Calibration
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.projection import Framing
from roadseg_ros.nodes.support import topics

POSE_RATE = 10  # That of the recorded drives.
POSES_A_KEYFRAME = round(POSE_RATE / AdaptSettings().keyframe_rate)
_DRIVES = ("straight", "turn", "straight", "queue")
_STRETCH, _SPEED = 20, 14.0  # Keyframes of a stream between two drives, and its metres a second.


@dataclass(frozen=True)
class Moment:
    """A keyframe's messages, without stamps, and the poses since the keyframe before."""

    calibration: Calibration | str
    keyframe: object
    cloud: PointCloud2 | None
    poses: list[np.ndarray]


def moments(data, segmenter):
    """Drives with their own poses and lidar take turns with stretches of the streams' pictures.

    Nothing is known of the streams' cameras, so they come without a calibration. Each scene starts
    where the last one ended, and heads away from the origin.
    """

    @cache
    def keyframe(path):
        return topics.keyframe_message(segmenter.keyframe(cv2.imread(str(path))), Header())

    drives = [_with_sensors(RecordedDrive(name), segmenter, keyframe) for name in _DRIVES]
    pictures = cycle(
        path for name in (*STREAMS, "dashcam") for path in sorted(data.glob(f"{name}/images/*"))
    )
    place, rng = np.eye(4), np.random.default_rng(0)
    for drive in cycle(drives):
        stretch = _without_sensors(keyframe(next(pictures)) for _ in range(_STRETCH))
        for scene in (drive[rng.integers(POSES_A_KEYFRAME) :: POSES_A_KEYFRAME], stretch):
            start = place @ rigid.invert(_heading(scene[0].poses[0]))
            for moment in scene:
                poses = [start @ pose for pose in moment.poses]
                yield Moment(moment.calibration, moment.keyframe, moment.cloud, poses)
            place = rigid.from_angles(poses[-1][:3, 3], 0, 0, 0)


def _heading(pose):
    return rigid.from_angles(pose[:3, 3], 0, 0, rigid.angles(pose)[2])


def _without_sensors(keyframes):
    places = (rigid.from_angles((_SPEED * i / POSE_RATE, 0, 0), 0, 0, 0) for i in count())
    return [
        Moment(
            "there is no CameraInfo", each, None, [next(places) for _ in range(POSES_A_KEYFRAME)]
        )
        for each in keyframes
    ]


def _with_sensors(drive, segmenter, keyframe):
    """A moment for each frame. In the queue, which has no poses, the odometry stands."""
    x, y, z = drive.mount[:3]
    ahead, left, up = rigid.from_quaternion((x, y, z), drive.mount[3:])[:3, 2]
    pitch, yaw = np.degrees([-np.arcsin(up), np.arctan2(left, ahead)]).tolist()
    framing = Framing.of_picture(drive.lens, segmenter.window(drive.image(0)), 0)
    calibration = Calibration(framing, CAMERA, MountSettings(z, pitch, yaw, x, y))
    track = drive.track or [np.eye(4)] * len(drive)
    return [
        Moment(
            calibration,
            keyframe(drive.files[i]),
            _cloud(drive.points(i)),
            track[i + 1 - POSES_A_KEYFRAME : i + 1],
        )
        for i in range(POSES_A_KEYFRAME - 1, len(drive))
    ]


def _cloud(points):
    if points is None:
        return None
    message = PointCloud2(header=Header(frame_id=VEHICLE), height=1, width=len(points))
    message.fields = [
        PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
        for i, name in enumerate("xyz")
    ]
    message.point_step, message.row_step = 12, points.nbytes
    message.data.frombytes(points.tobytes())
    return message
