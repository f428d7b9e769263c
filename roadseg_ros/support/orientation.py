"""Turning a picture file's pixels as its EXIF tag says, which is how a viewer shows them."""

from __future__ import annotations

import struct
from contextlib import suppress
from io import BytesIO

import numpy as np
from PIL import Image

_ORIENTATION = 0x0112
# For each value of the tag: whether to mirror, and then how many quarter turns anticlockwise.
_MOVES = {
    2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3),
    8: (False, 1),
}  # fmt: skip


def upright(pixels: np.ndarray, data: bytes) -> np.ndarray:
    """`pixels`, decoded from the file content `data`, as a viewer shows them.

    Decode with Pillow, or with OpenCV's IMREAD_UNCHANGED or IMREAD_IGNORE_ORIENTATION. Either
    library turns a TIFF whatever it is told, so a TIFF is left as it is.
    """
    exif, orientation = Image.Exif(), 1
    with suppress(OSError, SyntaxError, ValueError, struct.error):  # Viewers ignore a broken tag.
        picture = Image.open(BytesIO(data), formats=("JPEG", "PNG", "WEBP"))
        # A PNG's tag may follow its pixels, so asking Pillow means decoding them all.
        if picture.format == "PNG" and (b"eXIf" in data or b"profile type exif" in data):
            exif = picture.getexif()
        elif "exif" in picture.info:
            exif.load(picture.info["exif"])
        orientation = exif.get(_ORIENTATION, 1)
    if orientation not in _MOVES:
        return pixels
    mirror, turns = _MOVES[orientation]
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))
