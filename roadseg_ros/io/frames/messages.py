"""sensor_msgs Image and CompressedImage to uint8 frames, BGR or grey.

Any object with the message's fields will do. Pass the same `BitScaler` for all the frames of one
camera, so that 16-bit data keeps a steady brightness.
"""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.support.limits import check_size

# OpenCV names a Bayer pattern by its second row and column, ROS by its first.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
_FAMILIES: dict[str, tuple[int, int | None]] = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    **{name: (1, code) for name, code in _BAYER.items()},
}
# Encoding: bytes a sample, samples a pixel, conversion to BGR.
_PACKED: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * size}": (size, *rest) for name, rest in _FAMILIES.items() for size in (1, 2)},
    "uyvy": (1, 2, cv2.COLOR_YUV2BGR_UYVY),
    "yuyv": (1, 2, cv2.COLOR_YUV2BGR_YUY2),
}
# Encoding: size of all planes over that of the luma plane.
_PLANAR = {"nv12": 1.5, "nv21": 1.5, "nv24": 3.0}
_ALIASES = {
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc3": "bgr16",
    "16uc4": "bgra16",
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
}
_DEPTH = ("16uc1", "16sc1", "32fc1", "64fc1")
# Limited-range BT.601, as in OpenCV's other YUV conversions: (Y, U, V, 1) to (B, G, R).
_YUV_TO_BGR = np.array(
    [[1.164, 2.018, 0, -276.928], [1.164, -0.391, -0.813, 135.488], [1.164, 0, 1.596, -222.912]]
)


class DepthImageError(InputError):
    """The message holds distances, so its topic is no camera's."""

    def __init__(self, encoding: str) -> None:
        super().__init__(f"{encoding!r} is a depth image; use a colour or grey camera topic")


def decode_image(message: Any, scaler: BitScaler | None = None) -> np.ndarray:
    """The frame of an Image. For unpadded bgr8 and mono8 it is a view of `message.data`."""
    encoding = message.encoding.strip().lower()
    encoding = _ALIASES.get(encoding, encoding)
    if encoding in _DEPTH:
        raise DepthImageError(message.encoding)
    if _holds_jpeg(message, encoding):
        return _decode_picture(message.data, scaler, f"encoding {message.encoding!r}")
    if encoding not in _PACKED and encoding not in _PLANAR:
        raise InputError(f"the encoding {message.encoding!r} is not supported")
    check_size(message.width, message.height)
    if message.width == message.height == 1:  # OpenCV 4.5 cannot convert it
        raise InputError("the frame is a single pixel")
    data = np.frombuffer(message.data, np.uint8)
    if encoding in _PLANAR:
        return _decode_planar(message, encoding, data)

    size, channels, conversion = _PACKED[encoding]
    if channels == 2 and message.width % 2:
        raise InputError(f"{encoding} needs an even width, not {message.width}")
    row = message.width * channels * size
    # Some drivers leave the step at 0 or give it in pixels; the data's length then settles it.
    step = row if message.step < row and data.size == row * message.height else message.step
    samples = _rows(data, message.height, row, step)
    if size == 2:
        samples = samples.view(">u2" if message.is_bigendian else "<u2")
        samples = samples.astype(np.uint16, copy=False)
    if channels > 1:
        samples = samples.reshape(message.height, message.width, channels)
    # Alpha is dropped first: an opaque 65,535 would hide that the colours have fewer bits.
    frame = samples if conversion is None else cv2.cvtColor(samples, conversion)
    return (scaler or BitScaler())(frame)


def _holds_jpeg(message: Any, encoding: str) -> bool:
    """Whether a driver passed on its camera's JPEG under a raw encoding, as usb_cam can."""
    if bytes(message.data[:3]) != b"\xff\xd8\xff":
        return False
    if encoding in ("uyvy", "yuyv"):  # As pixels, these bytes would be no colour that exists.
        return True
    from roadseg_ros.io.frames.pictures import open_picture

    try:
        return open_picture(bytes(message.data)).size == (message.width, message.height)
    except InputError:
        return bytes(message.data[6:10]) in (b"JFIF", b"AVI1", b"Exif")


def _decode_picture(data: Any, scaler: BitScaler | None, marked_as: str) -> np.ndarray:
    from roadseg_ros.io.frames.pictures import decode_picture  # raw cameras need not load Pillow

    try:
        return decode_picture(bytes(data), scaler)
    except InputError as error:
        raise InputError(f"{error} ({marked_as})") from error


def _rows(data: np.ndarray, count: int, length: int, step: int) -> np.ndarray:
    """`count` rows of `length` bytes that start `step` apart, copied only if they are padded."""
    if step < length:
        raise InputError(f"the step of {step} bytes is shorter than a row of {length}")
    needed = step * (count - 1) + length
    if data.size < needed:
        raise InputError(f"the frame is truncated: it has {data.size} of {needed} bytes")
    rows = np.ndarray((count, length), np.uint8, data.data, strides=(step, 1))
    return np.ascontiguousarray(rows)


def _decode_planar(message: Any, encoding: str, data: np.ndarray) -> np.ndarray:
    """A luma plane followed by a plane of interleaved chroma."""
    width, height, step, planes = message.width, message.height, message.step, _PLANAR[encoding]
    if data.size < step * height * planes:
        # Image defines the data's length as step × height, and drivers bend one or the other.
        if step >= width * planes:
            step = int(step / planes)
        elif encoding == "nv24" and step == 2 * width:
            step = width
        elif encoding != "nv24" and data.size == step * height and height % 3 == 0:
            height = height * 2 // 3
    if encoding == "nv24":
        luma = _rows(data, height, width, step)
        chroma = _rows(data[step * height :], height, 2 * width, 2 * step)
        return cv2.transform(cv2.merge([luma, chroma.reshape(height, width, 2)]), _YUV_TO_BGR)
    if width % 2 or height % 2:
        raise InputError(f"{encoding} needs an even width and height, not {width}×{height}")
    conversion = cv2.COLOR_YUV2BGR_NV12 if encoding == "nv12" else cv2.COLOR_YUV2BGR_NV21
    return cv2.cvtColor(_rows(data, height * 3 // 2, width, step), conversion)


def decode_compressed(message: Any, scaler: BitScaler | None = None) -> np.ndarray:
    """The frame of a CompressedImage. The data tells the codec, the format string the colours."""
    original, _, stored = (part.strip() for part in message.format.lower().partition(";"))
    if original in _DEPTH or "compresseddepth" in original + stored:
        raise DepthImageError(message.format)
    frame = _decode_picture(message.data, scaler, f"format {message.format!r}")
    mosaic = _BAYER.get(original.rstrip("0123456789"))
    # In "bayer_rggb8; jpeg compressed mono8", image_transport has demosaiced already.
    if mosaic is not None and frame.ndim == 2 and "mono" not in stored:
        return cv2.cvtColor(frame, mosaic)
    if "compressed rgb" in stored and frame.ndim == 3:
        return cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
    return frame
