"""What goes over the topics: their quality of service, and arrays as messages."""

from __future__ import annotations

import json
import struct
from dataclasses import asdict

import cv2
import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String, UInt8MultiArray

from roadseg_ros.adaptation.vehicle.located import Calibration
from roadseg_ros.errors import InputError
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import HEIGHT, WIDTH
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.poses import stamp_ns
from roadseg_ros.geometry.projection import Framing
from roadseg_ros.settings import MountSettings, ViewSettings

RELIABLE = QoSProfile(depth=5)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATIC_TF = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}

_MAX_KEYFRAME_SIDE = 1024
_PNG_START = struct.Struct(">16sII")


def image_message(pixels: np.ndarray, encoding: str, header: Header) -> Image:
    message = Image(header=header, encoding=encoding)
    message.height, message.width = pixels.shape[:2]
    message.step = pixels.nbytes // message.height
    message.data.frombytes(np.ascontiguousarray(pixels).data.cast("B"))  # Assigning is far slower.
    return message


def mask_array(message: Image) -> np.ndarray:
    """The pixels of a mask or confidence message."""
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width)


def keyframe_message(keyframe: Keyframe, header: Header) -> CompressedImage:
    """Lossless, because the adapter must see the very texture that the segmenter labels."""
    message = CompressedImage(header=header, format="bgra8; png compressed bgra8")
    message.data.frombytes(cv2.imencode(".png", keyframe.to_bgra())[1].tobytes())
    return message


def read_keyframe(message: CompressedImage) -> Keyframe:
    """The inverse of `keyframe_message`. The size is checked before any memory is spent on it."""
    keyframe = None
    if len(message.data) > _PNG_START.size:
        start, width, height = _PNG_START.unpack_from(message.data)
        if start.startswith(b"\x89PNG") and max(width, height) <= _MAX_KEYFRAME_SIDE:
            keyframe = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_UNCHANGED)
    if keyframe is None:
        raise InputError("a keyframe must be a small, whole PNG")
    return Keyframe.from_bgra(keyframe, stamp_ns(message.header))


def calibration_message(calibration: Calibration | str) -> String:
    """JSON of the keyframes' calibration, or of the sentence that says why there is none."""
    return String(data=json.dumps(calibration, default=asdict))


def read_calibration(message: String) -> Calibration | str:
    """The inverse of `calibration_message`. A damaged one is a reason why there is none."""
    try:
        parts = json.loads(message.data)
        if isinstance(parts, str):
            return parts
        framing = parts["framing"]
        lens = Lens(**framing["lens"] | {"distortion": tuple(framing["lens"]["distortion"])})
        left, top, width, height = map(float, framing["box"])
        rotation = ViewSettings(framing["rotation"]).rotation
        return Calibration(
            Framing(lens, (left, top, width, height), (WIDTH, HEIGHT), rotation),
            str(parts["camera_frame"]),
            MountSettings(**parts["mount"]),
        )
    except (ValueError, TypeError, KeyError) as error:
        return f"the keyframes' calibration cannot be read: {error!r}"


def model_message(data: bytes) -> UInt8MultiArray:
    message = UInt8MultiArray()
    message.data.frombytes(data)
    return message
