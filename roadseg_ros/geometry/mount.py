"""Where the camera sits on the vehicle: the pose of its optical frame in `grid_frame`."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.link import NoPoseError
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.settings import MountSettings

# An optical frame (x right, y down, z ahead) in its camera's body frame (x ahead, y left, z up).
OPTICAL = rigid.from_angles((0, 0, 0), -math.pi / 2, 0, -math.pi / 2)
_STEEPEST_UP = math.sin(math.radians(45))  # The limit of `camera_pitch`.


def find_mount(
    settings: MountSettings, rotation: int, poses: Poses, camera_frame: str, stamp_ns: int,
    ahead_s: float = 0.0,
) -> np.ndarray:  # fmt: skip
    """The mount at a time. `rotation` is that of `ViewSettings`; `ahead_s` that of `Poses.lookup`.

    With `camera_height`, the settings alone give it. Otherwise TF does, and each other `camera_*`
    setting that is not 0 replaces its part. Raises NoPoseError.
    """
    optical = None
    if not settings.camera_height:
        pose = _from_tf(settings.grid_frame, poses, camera_frame, stamp_ns, ahead_s)
        optical = pose.tobytes()
    return _adjust(settings, rotation, optical).copy()


@lru_cache(maxsize=1)  # It is asked for each frame, and most cameras never move on their vehicle.
def _adjust(settings: MountSettings, rotation: int, optical: bytes | None) -> np.ndarray:
    turned = OPTICAL @ rigid.from_angles((0, 0, 0), 0, 0, math.radians(rotation))
    if optical is None:
        body = rigid.from_angles((0, 0, settings.camera_height), 0, 0, 0)
    else:
        body = np.frombuffer(optical).reshape(4, 4) @ turned.T
    (x, y, z), (roll, pitch, yaw) = body[:3, 3], rigid.angles(body)
    position = settings.camera_x or x, settings.camera_y or y, z
    pitch, yaw = (
        math.radians(settings.camera_pitch) or pitch,
        math.radians(settings.camera_yaw) or yaw,
    )
    return rigid.from_angles(position, roll, pitch, yaw) @ turned


def _from_tf(vehicle: str, poses: Poses, camera: str, stamp_ns: int, ahead_s: float) -> np.ndarray:
    try:
        pose = poses.lookup(vehicle, camera, stamp_ns, ahead_s)
    except NoPoseError as error:
        raise type(error)(f"no mount, as camera_height is not set: {error}") from None
    if pose[2, 3] < 0.01:
        raise NoPoseError(
            f"no mount: TF puts {camera!r} no higher than {vehicle!r}; "
            "set grid_frame to a frame on the ground, or set camera_height"
        )
    # Simulators often stamp pictures with the body frame. Its z points up, where no camera looks.
    return pose @ OPTICAL if pose[2, 2] > _STEEPEST_UP else pose
