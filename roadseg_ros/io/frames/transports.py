"""The frames of a recorded camera topic: raw, compressed, zstd, or a stream of video."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.compression import MAX_RECORD_BYTES, ZSTD_MAGIC, decompress
from roadseg_ros.io.bags.deserializing import COMPRESSED_VIDEO, FFMPEG_PACKET, deserialize
from roadseg_ros.io.bags.part import Message
from roadseg_ros.io.frames.base import Decode, Frame, Pixels
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.messages import decode_compressed, decode_image
from roadseg_ros.support.limits import check_size

if TYPE_CHECKING:
    from roadseg_ros.io.frames.packets import PacketDecoder

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_TYPES = (IMAGE, COMPRESSED, FFMPEG_PACKET, COMPRESSED_VIDEO)
# A message names its codec, or the encoder: h264, libx264, hevc_nvenc, "h264;yuv420p;bgr8;bgr8".
_DECODERS = {"264": "h264", "265|hevc": "hevc", "av1": "libdav1d", "vp9": "vp9", "vp8": "vp8"}
_ZSTD_HEAD = struct.Struct("<IIBII")

Origin = tuple[int, str, int]  # the stamp, the frame id and the time of recording
Pending = tuple[Pixels, Origin] | InputError


class CameraDecoder:
    """Takes one camera's messages in turn, and gives its frames, named by their numbers.

    A message of video may give its frame only later, so call `finish` at the end.
    """

    def __init__(self) -> None:
        self._video: PacketDecoder[Origin] | None = None
        self._codec: str | None = None
        self._losses = _LossWatch()
        self._number = 0

    def decode(self, message: Message) -> Iterator[Decode | InputError]:
        """The frames that this message completes, or for each the reason why it cannot be had."""
        return self._numbered(self._decode(message))

    def finish(self) -> Iterator[Decode | InputError]:
        """The frames that are still held back."""
        return self._numbered(self._video.finish() if self._video else ())

    def _numbered(self, items: Iterable[Pending]) -> Iterator[Decode | InputError]:
        for item in items:
            name, self._number = f"{self._number:06d}", self._number + 1
            yield item if isinstance(item, InputError) else partial(_frame, name, *item)

    def _decode(self, message: Message) -> Iterator[Pending]:
        kind = message.topic.type
        try:
            fields = deserialize(message)
            header = getattr(fields, "header", fields)
            stamp = fields.timestamp if kind == COMPRESSED_VIDEO else header.stamp
            origin = stamp.sec * 10**9 + stamp.nanosec, header.frame_id, message.time_ns
            form = fields.encoding if kind in (IMAGE, FFMPEG_PACKET) else fields.format
            if kind == IMAGE:
                yield partial(decode_image, fields), origin
            elif codec := _decoder_name(form):
                yield from self._decode_video(codec, fields, origin, message.topic.name)
            elif kind != COMPRESSED:
                raise InputError(f"the codec {form!r} is not supported")
            elif form == "zstd":
                yield partial(_decode_zstd, fields), origin
            else:
                yield partial(decode_compressed, fields), origin
        except InputError as error:
            self._losses.lost = True
            yield error

    def _decode_video(
        self, codec: str, fields: Any, origin: Origin, name: str
    ) -> Iterator[Pending]:
        import av  # other cameras need not load FFmpeg

        from roadseg_ros.io.frames.packets import PacketDecoder

        if not len(fields.data):  # it would tell the decoder that the stream has ended
            raise InputError(f"a message on {name} is empty")
        if self._video is None or codec != self._codec:
            yield from self._video.finish() if self._video else ()
            context: Any = av.CodecContext.create(codec, "r")
            self._video, self._codec = PacketDecoder(context, name), codec
        after_loss = self._losses.check(getattr(fields, "pts", 0))
        # FFmpeg must own the bytes. Its threads need the GIL to let go of Python's, and so
        # deadlock with whoever drops the decoder.
        packet = av.Packet(len(fields.data))
        packet.update(bytes(fields.data))
        yield from self._video.decode(packet, origin, after_loss)


class _LossWatch:
    """Notices dropped packets, which a decoder hides, by ffmpeg_image_transport's frame count."""

    def __init__(self) -> None:
        self.lost = False
        self._last = 0
        self._in_a_row = 0
        self._reordered = False

    def check(self, pts: int) -> bool:
        """Whether a packet was lost before this one. Only a pts that counts by one can tell."""
        step, self._last = pts - self._last, pts
        self._reordered |= step < 0 and pts > 0  # B-frames; a restarted encoder begins at 0
        counting = self._in_a_row >= 2 and not self._reordered
        lost, self.lost = self.lost or (counting and step > 1), False
        self._in_a_row += step == 1
        return lost


def _frame(name: str, pixels: Pixels, origin: Origin, scaler: BitScaler) -> Frame:
    return Frame(pixels(scaler), name, *origin)


def _decoder_name(form: str) -> str | None:
    codec = form.lower().partition(";")[0]
    return next((name for pattern, name in _DECODERS.items() if re.search(pattern, codec)), None)


def _decode_zstd(fields: Any, scaler: BitScaler) -> np.ndarray:
    return decode_image(_unpack_zstd(bytes(fields.data)), scaler)


def _unpack_zstd(data: bytes) -> SimpleNamespace:
    """The Image that zstd_image_transport packed. Its earlier releases pack with gzip."""
    try:
        height, width, big_endian, step, length = _ZSTD_HEAD.unpack_from(data)
        check_size(width, height)
        start = _ZSTD_HEAD.size + length
        most = min(3 * max(step, width) * height, MAX_RECORD_BYTES)  # nv24 has three planes
        if data.startswith(ZSTD_MAGIC, start):
            pixels = decompress(data[start:], "zstd", most)
        else:
            pixels = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(data[start:], most)
    except (struct.error, zlib.error) as error:
        raise InputError("the zstd data is damaged") from error
    return SimpleNamespace(
        height=height,
        width=width,
        encoding=data[_ZSTD_HEAD.size : start].decode(errors="replace"),
        is_bigendian=big_endian,
        step=step,
        data=pixels,
    )
