"""The file that says which pixels to ignore: a two-tone drawing, or paint on a camera frame."""

from __future__ import annotations

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from roadseg_ros.errors import InputError
from roadseg_ros.support.limits import check_size

_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP", "GIF")
# In grey levels of 255.
_FLAT = 12  # How far JPEG moves a pixel of an even area.
_BLACK = 1  # The inside of a painted area. Real night frames have even areas of 2.
_FADE = 3  # Just outside a black shadow, the picture is hardly brighter than this.
_LARGEST_SHADOW = 0.003  # Share of the frame. A larger black area that fades out may be paint.
_JPEG_BLOCK = 8


def read_mask(name: str) -> np.ndarray:
    """255 where the file lets the scene through, and 0 where it hides it. Raises InputError."""
    try:
        shown = _shown(*_read(Path(name).expanduser()))
    except UnidentifiedImageError as error:
        raise InputError(f"mask: {name} is not an image file") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"mask: {name} is far past the size limit") from error
    except (OSError, ValueError, RuntimeError, SyntaxError) as error:
        raise InputError(f"mask: {name}: {getattr(error, 'strerror', None) or error}") from error
    return shown.astype(np.uint8) * 255


def _read(path: Path) -> tuple[np.ndarray, np.ndarray, bool]:
    """RGB with its peak at 255, as a viewer turns it; where it is opaque; whether it is lossy."""
    if not path.is_file():
        raise InputError("no such file")
    # As a stream, because Pillow garbles a turned TIFF that it maps into memory.
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our own limit is lower.
        with Image.open(stream, formats=_FORMATS) as file:
            check_size(*file.size)
            file.load()
            # Pillow turns a TIFF as it loads it.
            picture = file.copy() if file.format == "TIFF" else ImageOps.exif_transpose(file)
    if picture.mode.startswith(("I", "F")):  # Grey of over 8 bits, which `convert` would clip.
        pixels = np.dstack([np.asarray(picture, np.float32)] * 3)
        opaque = np.ones(pixels.shape[:2], bool)
    else:
        rgba = np.asarray(picture.convert("RGBA"))
        opaque = rgba[..., 3] > 0
        pixels = rgba[..., :3] * opaque[..., None]
    pixels = cv2.convertScaleAbs(pixels, alpha=255 / (float(pixels.max()) or 1))
    return pixels, opaque, file.format in ("JPEG", "MPO", "WEBP")


def _shown(pixels: np.ndarray, opaque: np.ndarray, lossy: bool) -> np.ndarray:
    levels = pixels.max(axis=2)
    if not levels.any():
        if opaque.all():
            raise InputError("it is black all over, which would hide the whole picture")
        return ~opaque  # Black painted on a clear layer.
    if _is_drawing(levels[opaque]):
        return levels > 127
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    paint = _paint(grey, opaque, _JPEG_BLOCK + 2 if lossy else 2)
    shown = opaque & ~(_with_blurred_edge(paint, grey) if lossy else paint)
    if shown.all():
        raise InputError("nothing in this picture is painted pure black, or erased")
    return shown


def _is_drawing(levels: np.ndarray) -> bool:
    """Whether it has one light tone and one dark tone, but for soft edges and JPEG's noise."""

    def flat(tone: np.ndarray) -> int:
        return int((abs(tone.astype(np.int16) - int(np.median(tone))) <= _FLAT).sum())

    light, dark = levels[levels > 127], levels[levels <= 127]
    flat_light, flat_dark = flat(light), flat(dark) if dark.size else 0
    return flat_light >= 0.8 * light.size and flat_light + flat_dark >= 0.9 * levels.size


def _paint(grey: np.ndarray, opaque: np.ndarray, edge: int) -> np.ndarray:
    """Where a camera frame is painted: evenly black, unlike a shadow, up to a sharp edge.

    The scene must begin within `edge` pixels of the black.
    """
    brightest_nearby = cv2.dilate(np.where(opaque, grey, np.uint8(255)), _square(2))
    black = min(int(brightest_nearby.min()), _BLACK)
    count, areas = cv2.connectedComponents(((grey <= black) & opaque).astype(np.uint8))

    def tally(pixels: np.ndarray) -> np.ndarray:
        return np.bincount(pixels.astype(int).ravel(), minlength=count)

    even = tally(areas[brightest_nearby <= black]) > 0
    # Each even area's number, on the pixels just outside it.
    rims = cv2.dilate((areas * even[areas]).astype(np.float32), _square(edge)) * (areas == 0)
    fades = tally(rims[grey <= black + _FADE]) > 0.7 * tally(rims)
    if (tally(areas)[even & fades] > _LARGEST_SHADOW * grey.size).any():
        raise InputError("the picture is too dark to tell paint from shadow: use a brighter frame")
    return (even & ~fades)[areas]


def _with_blurred_edge(paint: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Add the paint in the blocks that it shares with the scene, which JPEG leaves uneven."""
    near = cv2.dilate(paint.astype(np.uint8), _square(_JPEG_BLOCK))
    window = (6 * _JPEG_BLOCK + 1,) * 2
    total, share = (cv2.boxFilter(x * (1 - near), cv2.CV_32F, window) for x in (grey, 1 - near))
    scene = total / np.maximum(share, 1e-6)
    return paint | (near > 0) & (cv2.medianBlur(grey, 3) <= np.maximum(scene / 3, _FADE))


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1,) * 2, np.uint8)
