"""The exact pixels of label and obstacle images, turned as their EXIF tags say."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import Color
from roadseg_ros.io.frames.pictures import LOSSLESS_SUFFIXES, naming, open_picture
from roadseg_ros.support.orientation import upright

_RINGING = 64  # How far lossy compression lifts the black beside a white mark, at the most.


@dataclass(frozen=True)
class Swatches:
    """An image as its distinct colours (None if transparent), and each pixel's place among them.

    The colours of a 16-bit image go up to 65,535. A palette image has an index for each.
    """

    colors: list[Color | None]
    places: np.ndarray
    indices: list[int] | None = None
    is_grey: bool = False  # Stored with one channel.

    @property
    def visible(self) -> list[Color]:
        """The colours that are not transparent."""
        return [color for color in self.colors if color is not None]


def read_swatches(path: Path) -> Swatches:
    """Read an image file. Errors name it."""
    with naming(path):
        data = path.read_bytes()
        picture = open_picture(data)
        if len(picture.getbands()) == 1:
            picture.load()  # Until then, Pillow 9 gives the size of a TIFF as it is stored.
        if picture.mode == "P":
            indices, places = _distinct(upright(np.asarray(picture), data))
            strip = picture.crop((0, 0, len(indices), 1))  # It inherits the palette.
            strip.frombytes(bytes(indices))
            return Swatches(_colors(np.asarray(strip.convert("RGBA"))[0]), places, indices)
        if len(picture.getbands()) == 1:
            values, places = _distinct(upright(np.asarray(picture), data))
            return Swatches([(v, v, v) for v in values], places, is_grey=True)
        pixels = upright(_decode_rgba(picture, data), data)
        packed = np.dtype(f"u{4 * pixels.itemsize}")
        codes, places = _distinct(pixels.view(packed)[..., 0])
        return Swatches(_colors(np.array(codes, packed).view(pixels.dtype).reshape(-1, 4)), places)


def read_marks(path: Path) -> np.ndarray:
    """True wherever the image is neither black nor transparent."""
    swatches = read_swatches(path)
    levels = np.array([max(color) if color else 0 for color in swatches.colors])
    if path.suffix.lower() in LOSSLESS_SUFFIXES:
        return (levels > 0)[swatches.places]
    if 0 < levels.max() <= _RINGING:
        raise InputError(f"{path}: its marks are too dark for a lossy format; save it as a PNG")
    return (levels > _RINGING)[swatches.places]


def check_same_size(path: Path, pixels: np.ndarray, other_path: Path, other: np.ndarray) -> None:
    """Raise InputError, naming both files, unless their pixels have one width and height."""
    if pixels.shape[:2] != other.shape[:2]:
        raise InputError(
            f"{path}: its size {pixels.shape[1]}×{pixels.shape[0]} differs from the "
            f"{other.shape[1]}×{other.shape[0]} of {other_path}"
        )


def _decode_rgba(picture: Image.Image, data: bytes) -> np.ndarray:
    """RGBA in 8 or 16 bits. OpenCV decodes it, because Pillow keeps only 8 bits of a colour."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the {picture.format} data is damaged, or holds no whole numbers")
    has_alpha = "A" in picture.getbands() or "transparency" in picture.info
    if has_alpha and pixels.shape[2:] == (4,):
        return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA)
    if has_alpha or pixels.ndim == 2:  # OpenCV drops the alpha of a grey TIFF.
        return np.array(picture.convert("RGBA"))
    return cv2.cvtColor(pixels[..., :3], cv2.COLOR_BGR2RGBA)


def _colors(rgba: np.ndarray) -> list[Color | None]:
    return [(r, g, b) if alpha else None for r, g, b, alpha in rgba.tolist()]


def _distinct(image: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The values that occur, and each pixel's place among them."""
    # Labels come in long runs, so only the first pixel of each run is sorted.
    flat = image.ravel()
    values = np.unique(np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]]))
    return [int(value) for value in values.tolist()], np.searchsorted(values, image)
