"""Frames as a video file, each at its own time."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.timeline import Timeline
from roadseg_ros.io.writers.staging import scratch_folder

_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}
# Browsers play H.264 in 4:2:0. They take untagged HD for BT.709, but FFmpeg converts by BT.601.
_H264 = {"preset": "superfast", "crf": "21", "bf": "0", "colorspace": "smpte170m"}
_MOTION_JPEG = {"qmin": "3", "qmax": "3"}
_TICK = Fraction(1, 90_000)  # seconds; it divides the usual frame periods


class VideoWriter:
    """Writes RGB frames. The file appears when the `with` block ends without an error.

    The first frame sets the size, and later ones are scaled to it.
    """

    def __init__(self, path: Path | str, rate: float) -> None:
        self._path = Path(path)
        if self._path.suffix.lower() not in _FORMATS:
            raise InputError(f"{path}: a video's name must end in one of {', '.join(_FORMATS)}")
        self._format = _FORMATS[self._path.suffix.lower()]
        self._rate = Fraction(min(max(rate, 0.1), 600.0)).limit_denominator(1001)
        self._tick = 1 / self._rate if self._format == "avi" else _TICK  # AVI knows only frames
        self._timeline = Timeline(float(self._rate))
        self._earliest = 0  # for the next frame, in ticks
        self._stream: Any = None
        self._resources = ExitStack()

    def __enter__(self) -> VideoWriter:
        self._draft = self._resources.enter_context(scratch_folder(self._path.parent)) / "video"
        return self

    def write(self, rgb: np.ndarray, time_ns: int | None = None) -> None:
        """Append a frame, at its time on any clock, or else at the writer's rate."""
        if self._stream is None:
            # The codecs halve the chroma's resolution, and so need even sides.
            self._start((rgb.shape[1] + 1) // 2 * 2, (rgb.shape[0] + 1) // 2 * 2)
        if rgb.shape[1::-1] != (size := (self._stream.width, self._stream.height)):
            rgb = cv2.resize(rgb, size)
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
        ticks = round(Fraction(self._timeline.place(time_ns), 10**9) / self._tick)
        frame.pts, frame.time_base = max(ticks, self._earliest), self._tick
        self._earliest = frame.pts + max(round(0.001 / self._tick), 1)  # Matroska counts in ms
        self._encode(frame)

    def _start(self, width: int, height: int) -> None:
        options = {"movflags": "+faststart"} if self._format in ("mp4", "mov") else {}
        container = av.open(str(self._draft), "w", self._format, container_options=options)
        codec, settings, pixels = ("libx264", _H264, "yuv420p")
        if self._format == "avi":
            codec, settings, pixels = ("mjpeg", _MOTION_JPEG, "yuvj420p")
        stream: Any = container.add_stream(codec, self._rate, dict(settings))
        self._stream = stream
        stream.width, stream.height, stream.pix_fmt = width, height, pixels
        stream.time_base = stream.codec_context.time_base = self._tick
        stream.thread_type = "AUTO"

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            for packet in self._stream.encode(frame):
                packet.duration = round(1 / (self._rate * self._tick))  # counts for the last one
                self._stream.container.mux(packet)
            if frame is None:
                self._stream.container.close()
        except av.FFmpegError as error:
            raise OSError(f"{self._path}: cannot write the video: {error.strerror}") from error

    def __exit__(self, kind: type | None, *exception: object) -> None:
        with self._resources:
            if self._stream is None:
                return
            try:
                if kind is None:
                    self._encode(None)
                    self._draft.replace(self._path)
            finally:
                with suppress(av.FFmpegError):  # the first error is the one to tell
                    self._stream.container.close()
