"""Packets of compressed video to frames, for video files and for camera topics."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Generic, TypeVar

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.base import Pixels
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.support.limits import MAX_PIXELS, check_size

Tag = TypeVar("Tag")
_THREADS = 4  # Fixed, because each delays frames and errors by one packet.
_MOST_WAITING = 64  # packets; reordering holds back 16 at most, and each thread one more


class PacketDecoder(Generic[Tag]):
    """Gives what makes each BGR frame, in the order of display, with the tag of its packet.

    FFmpeg fills what it cannot decode with grey or with older pictures, and later frames inherit
    that. So from any damage to the next key frame, an error stands in for each frame.
    """

    def __init__(self, codec: av.VideoCodecContext, name: str) -> None:
        codec.thread_type, codec.thread_count = "AUTO", _THREADS
        codec.options = {"max_pixels": str(2 * MAX_PIXELS)}  # it counts the padding too
        self._codec, self._name = codec, name
        self._reformatter = VideoReformatter()
        self._numbers = count()
        self._waiting: dict[int, Tag] = {}
        self._trouble: str | None = "the frame comes before the first key frame"
        self._suspect: set[int] = set()  # packets that follow a lost one

    def decode(
        self, packet: av.Packet, tag: Tag, after_loss: bool = False
    ) -> Iterator[tuple[Pixels, Tag] | InputError]:
        """The frames that this packet completes."""
        # Frames come out late and reordered, but with their packet's pts.
        number = packet.pts = next(self._numbers)
        packet.dts = None
        if not packet.is_discard:
            self._waiting[number] = tag
        elif packet.is_keyframe:  # a trimmed video hides the frames that its first one builds on
            self._trouble = None
        if after_loss:
            self._suspect.add(number)
        if packet.is_corrupt:
            self._suspect.update((number, number + 1))
        else:
            yield from self._decode(packet)
        yield from self._give_up(before=number - _MOST_WAITING)

    def finish(self) -> Iterator[tuple[Pixels, Tag] | InputError]:
        """The frames that the decoder still holds."""
        yield from self._decode(None)
        yield from self._give_up(before=next(self._numbers))

    def _decode(self, packet: av.Packet | None) -> Iterator[tuple[Pixels, Tag] | InputError]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            # With threads, the error may be an earlier packet's: the oldest that is unanswered.
            self._suspect.update(list(self._waiting)[:1])
            return
        for frame in frames:
            if frame.pts not in self._waiting:
                continue
            if frame.is_corrupt or any(number <= frame.pts for number in self._suspect):
                self._trouble = self._trouble or "damaged data"
            if (frame.key_frame or frame.pict_type == PictureType.I) and not frame.is_corrupt:
                yield from self._give_up(before=frame.pts)
                self._trouble = None
            self._suspect = {number for number in self._suspect if number > frame.pts}
            tag = self._waiting.pop(frame.pts)
            if self._trouble:
                yield InputError(f"{self._name}: {self._trouble}")
            else:
                yield partial(self._image, frame), tag

    def _image(self, frame: av.VideoFrame, _: BitScaler) -> np.ndarray:
        check_size(frame.width, frame.height)
        image = self._reformatter.reformat(frame, format="bgr24").to_ndarray()
        return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))

    def _give_up(self, before: int) -> Iterator[InputError]:
        """Stop waiting for old packets. In a sound stream they held headers or half a frame."""
        for number in [number for number in self._waiting if number < before]:
            del self._waiting[number]
            if self._trouble or number in self._suspect:
                self._trouble = self._trouble or "damaged data"
                yield InputError(f"{self._name}: {self._trouble}")
            self._suspect.discard(number)
