"""JPEG, PNG and other picture files, checked before they are decoded."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.torn_jpeg import is_torn
from roadseg_ros.support.limits import check_size
from roadseg_ros.support.orientation import upright

LOSSLESS_SUFFIXES = (".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".webp", *LOSSLESS_SUFFIXES)
_FORMATS = ("PNG", "BMP", "PPM", "TIFF", "WEBP")


def in_name_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted with numbers by value, so that frame2 comes before frame10."""

    def key(path: Path) -> tuple[str, Path]:
        return re.sub(r"\d+", lambda number: number[0].zfill(24), str(path).casefold()), path

    return sorted(paths, key=key)


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files with one of `suffixes` in any letter case, in name order, but no hidden ones."""
    return in_name_order(
        path
        for path in folder.glob("*")
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
    )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put `path` in front of the message of whatever goes wrong with reading it."""
    try:
        yield
    except (OSError, SyntaxError, ValueError) as error:  # Pillow raises all three
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def open_picture(data: bytes) -> Image.Image:
    """Read the header alone, and refuse a picture that is too large or cut short."""
    stream = BytesIO(data)
    picture: Image.Image
    try:
        if data.startswith(b"\xff\xd8"):
            picture = JpegImagePlugin.JpegImageFile(stream)
            # Past the header, which may hold a thumbnail, these two bytes only end the picture.
            whole = data.rfind(b"\xff\xd9", stream.tell()) >= 0
        else:
            picture = Image.open(stream, formats=_FORMATS)
            whole = picture.format != "PNG" or data.rfind(b"IEND\xaeB`\x82") >= 0
    except Image.DecompressionBombError as error:
        raise InputError("the picture is far past the size limit") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError("the data is truncated, or is no JPEG, PNG or other picture") from error
    check_size(*picture.size)
    if not whole:
        raise InputError(f"the {picture.format} data is truncated")
    return picture


def decode_picture(data: bytes, scaler: BitScaler | None = None) -> np.ndarray:
    """An encoded picture as a BGR or grey uint8 frame, as it is stored."""
    picture = open_picture(data)
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    frame = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if frame is None:
        raise InputError(f"the {picture.format} data is damaged or truncated")
    if frame.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the picture has {frame.dtype} samples, as a depth image does")
    if isinstance(picture, JpegImagePlugin.JpegImageFile) and picture.fp:
        start, progressive = picture.fp.tell(), "progressive" in picture.info
        if is_torn(data, start, frame, progressive):
            raise InputError("the JPEG data is torn: part of the picture is missing")
    return (scaler or BitScaler())(frame)


def read_picture(path: Path, scaler: BitScaler | None = None) -> np.ndarray:
    """A picture file as a frame, turned as its EXIF tag says. Errors name the file."""
    with naming(path):
        data = path.read_bytes()
        return upright(decode_picture(data, scaler), data)
