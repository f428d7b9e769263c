"""Noticing that a JPEG has lost data although it ends properly, as on a crowded USB bus.

libjpeg paints the blocks that it has no data for mid-grey, and neither OpenCV nor Pillow says so.
Its strict mode is no help, because many webcams put harmless spare bytes into every frame.
"""

from __future__ import annotations

import re
from io import BytesIO

import numpy as np
from PIL import JpegImagePlugin

_FILL = 128
_RESTART_INTERVAL = b"\xff\xdd\x00\x04"
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]|\Z")
_SPARE = bytes(range(0x95, 0xD5))  # Any bytes will do that decode to something other than grey.


def is_torn(data: bytes, start: int, frame: np.ndarray, progressive: bool) -> bool:
    """Whether part of `frame` is fill. It was decoded from `data`, whose header ends at `start`."""
    header = data[:start]
    # Fill runs to the end of the picture, unless restart markers let the decoder recover.
    last_row, last_column = (max(side - 3, 0) // 8 * 8 for side in frame.shape[:2])
    suspect = frame if _RESTART_INTERVAL in header else frame[last_row:, last_column:]
    # A progressive JPEG draws detail over the fill, so its frame tells nothing.
    if not (progressive or _has_grey_block(suspect)):
        return False
    # The scene may really be that grey. Then the decoder has no use for more data.
    scan = data[start : next(_END_OF_SCAN.finditer(data, start)).start()]
    try:
        return _thumbnail(header + scan) != _thumbnail(header + _with_spare_data(scan))
    except OSError:
        return True


def _has_grey_block(frame: np.ndarray) -> bool:
    """Whether the middle of an 8×8 block is all fill. Colour bleeds into the rim."""
    frame = np.atleast_3d(frame)
    rows, columns = np.nonzero(frame[2::8, 2::8, 0] == _FILL)
    middle = np.arange(2, 6)
    rows = np.minimum(8 * rows[:, None, None] + middle[:, None], frame.shape[0] - 1)
    columns = np.minimum(8 * columns[:, None, None] + middle, frame.shape[1] - 1)
    return bool((frame[rows, columns] == _FILL).all(axis=(1, 2, 3)).any())


def _with_spare_data(scan: bytes) -> bytes:
    """`scan` with more to decode wherever it could run out, and with no restart marker missing."""
    return b"".join(
        interval.rstrip(b"\xff") + _SPARE + bytes([0xFF, 0xD0 + number % 8])
        for number, interval in enumerate([*_RESTART.split(scan), b""])
    )


def _thumbnail(data: bytes) -> bytes:
    """One grey pixel for each block, which is the quickest way to decode."""
    picture = JpegImagePlugin.JpegImageFile(BytesIO(data + b"\xff\xd9"))
    picture.draft("L", (1, 1))
    return picture.tobytes()
