"""A video file as a source."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.base import Decode, Frame, Pixels, Source
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.packets import PacketDecoder
from roadseg_ros.io.frames.timeline import Timeline
from roadseg_ros.support.limits import check_size

log = logging.getLogger(__name__)


class VideoSource(Source):
    """The frames of a video, named by their numbers and timed from the first."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, [path])
        with self._open() as (container, stream):
            if stream.codec_context.width:  # 0 if the first frames are damaged
                check_size(stream.codec_context.width, stream.codec_context.height)
            rates = (stream.average_rate, stream.guessed_rate)
            self.rate = next((float(r) for r in rates if r and 0 < r <= 1000), self.rate)
            self._seconds = (container.duration or 0) / av.time_base
            if container.format.name == "avi":  # FFmpeg shortens it for a file cut short
                self._seconds = stream.frames / self.rate
            self.count = stream.frames or round(self._seconds * self.rate)

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        try:
            # FFmpeg would take the start of a relative name such as 12:30.mp4 for a protocol.
            container = av.open(str(self.path.absolute()), metadata_errors="replace")
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path}: the video is damaged or cannot be opened: {error.strerror}"
            ) from error
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise InputError(f"{self.path} has no pictures, or their codec is not supported")
            yield container, stream

    def _read(self) -> Iterator[Decode | InputError]:
        timeline = Timeline(self.rate)
        for number, item in enumerate(self._decode()):
            if isinstance(item, InputError):
                yield item
            else:
                yield partial(_frame, item[0], f"{number:06d}", timeline.place(item[1]))

    def _decode(self) -> Iterator[tuple[Pixels, int | None] | InputError]:
        packets, reached = 0, 0.0
        with self._open() as (container, stream):
            decoder: PacketDecoder[int | None] = PacketDecoder(stream.codec_context, str(self.path))
            try:
                for packet in container.demux():  # sound too, which may outlast the pictures
                    time_ns = None
                    if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                        time_ns = round(ticks * packet.time_base * 10**9)
                        end = (ticks + (packet.duration or 0)) * packet.time_base
                        reached = max(reached, float(end))
                    if packet.stream is stream and packet.size:
                        packets += 1
                        yield from decoder.decode(packet, time_ns)
            except av.FFmpegError as error:
                log.warning(
                    "%s is unreadable after %d frames: %s", self.path, packets, error.strerror
                )
            else:
                # Many containers only estimate their length, so a small shortfall means nothing.
                if packets < self.count and 0 < reached < 0.95 * self._seconds - 2 / self.rate:
                    log.warning("%s ends after %d of its %d frames", self.path, packets, self.count)
            yield from decoder.finish()


def _frame(pixels: Pixels, name: str, time_ns: int, scaler: BitScaler) -> Frame:
    return Frame(pixels(scaler), name, time_ns=time_ns)
