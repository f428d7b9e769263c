"""Video files, read and written through OpenCV's FFmpeg."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.base import Frame, Source
from roadseg_ros.io.writers.staging import scratch_folder
from roadseg_ros.support.limits import check_size

CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
VIDEO_SUFFIXES = (
    *CODECS,
    *(".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".3gp"),
    *(".h264", ".h265", ".hevc", ".mjpg", ".mjpeg"),
)
_LONGEST_DAMAGE = 300  # frames; decoding resumes at the next key frame

log = logging.getLogger(__name__)


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg would take the start of a relative name such as 12:30.mp4 for a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # off by default in OpenCV 4.11
    try:
        yield capture
    finally:
        capture.release()


class VideoSource(Source):
    """The frames of a video, named by their numbers."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, [path])
        with _capture(path) as capture:
            if not capture.isOpened():
                raise InputError(f"{path}: the video is damaged, or its codec is not supported")
            check_size(
                int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
                int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
            )
            self.count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
            if 0 < (rate := capture.get(cv2.CAP_PROP_FPS)) <= 1000:
                self.rate = rate

    def _read(self) -> Iterator[Frame | InputError]:
        last = -1
        with _capture(self.path) as capture:
            for number in count():
                decoded, image = capture.read()
                if decoded:
                    yield from [InputError(f"{self.path}: damaged data")] * (number - last - 1)
                    yield Frame(image, f"{number:06d}", time_ns=round(number * 1e9 / self.rate))
                    last = number
                elif number >= min(self.count, last + _LONGEST_DAMAGE):
                    break
        # Many containers only estimate their count, so a small shortfall means nothing.
        if 0 <= last < 0.95 * self.count - 2:
            log.warning("%s ends after %d of its %d frames", self.path, last + 1, self.count)


class VideoWriter:
    """Writes RGB frames. The file appears when the `with` block ends without an error.

    The first frame sets the size, and later ones are scaled to it.
    """

    def __init__(self, path: Path | str, rate: float) -> None:
        self._path = Path(path)
        if self._path.suffix.lower() not in CODECS:
            raise InputError(f"{path}: a video's name must end in one of {', '.join(CODECS)}")
        self._rate = min(max(round(rate, 2), 0.1), 600.0)  # MPEG-4 has a 16-bit time base
        self._size = (0, 0)
        self._written = 0
        self._writer = cv2.VideoWriter()
        self._resources = ExitStack()

    def __enter__(self) -> VideoWriter:
        folder = self._resources.enter_context(scratch_folder(self._path.parent))
        self._draft = folder / f"video{self._path.suffix.lower()}"
        return self

    def write(self, rgb: np.ndarray) -> None:
        """Append a frame."""
        if not self._written:
            # The codecs halve the chroma's resolution, and so need even sides.
            self._size = (rgb.shape[1] + 1) // 2 * 2, (rgb.shape[0] + 1) // 2 * 2
            codec = cv2.VideoWriter_fourcc(*CODECS[self._draft.suffix])
            if not self._writer.open(
                str(self._draft), cv2.CAP_FFMPEG, codec, self._rate, self._size
            ):
                raise InputError(f"{self._path}: cannot write a video of the size {self._size}")
        if rgb.shape[1::-1] != self._size:
            rgb = cv2.resize(rgb, self._size)
        self._writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        self._written += 1

    def __exit__(self, kind: type | None, *exception: object) -> None:
        with self._resources:
            self._writer.release()
            if kind is not None or not self._written:
                return
            # OpenCV reports no failed write; a file that was cut off lacks its count.
            with _capture(self._draft) as capture:
                if capture.get(cv2.CAP_PROP_FRAME_COUNT) < self._written - 1 or not capture.grab():
                    raise OSError(f"{self._path}: the video was cut short; is the disk full?")
            self._draft.replace(self._path)
