"""Cameras that were recorded as video, or through image_transport's zstd."""

import gzip
import sqlite3
import struct
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard
from recordings import (
    compressed_fields,
    ffmpeg_packet,
    foxglove_video,
    image_fields,
    number_of,
    street,
    typed_fields,
    video_packets,
    write_bag,
)

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.opening import open_source


@pytest.fixture(scope="module")
def h264():
    return video_packets(30)


def read(path, topic=None):
    with open_source(path, topic) as source:
        return list(source), source


def numbers(frames):
    return [number_of(frame.image) for frame in frames]


def zstd_fields(image, pack=zstandard.compress):
    head = struct.pack("<IIBII", image.height, image.width, 0, image.step, len(image.encoding))
    return SimpleNamespace(format="zstd", data=head + image.encoding.encode() + pack(image.data))


def compressed_image(_, data, format):
    return SimpleNamespace(format=format, data=data)


def ros1_ffmpeg_packet(pts, data, encoding):
    return typed_fields(
        "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
        "Header header, uint8[] data, int32 img_width, int32 img_height, string encoding",
        **{"img_width": 160, "img_height": 120, "encoding": encoding, "data": data},
    )


def longer_foxglove_video(pts, data, format):
    fields = foxglove_video(pts, data, format)
    fields.definition += "\nstring uuid"
    fields.uuid = "a later field"
    return fields


@pytest.mark.parametrize(
    ("name", "message", "encoder", "form"),
    [
        ("bag", ffmpeg_packet, "libx264", "libx264"),
        ("bag", ffmpeg_packet, "libx264", "h264;yuv420p;bgr8;bgr8"),
        ("bag", ffmpeg_packet, "libx265", "hevc_nvenc"),
        ("bag", foxglove_video, "libx264", "h264"),
        ("bag", foxglove_video, "libx265", "h265"),
        ("bag", foxglove_video, "libvpx-vp9", "vp9"),
        ("bag", foxglove_video, "libsvtav1", "av1"),
        ("bag", longer_foxglove_video, "libx264", "h264"),
        ("bag", compressed_image, "libx264", "h264"),
        ("a.bag", foxglove_video, "libx264", "h264"),
        ("a.bag", ros1_ffmpeg_packet, "libx264", "h264_nvenc"),
    ],
)
def test_video_topics_give_each_frame_under_its_header(
    tmp_path, caplog, name, message, encoder, form
):
    camera = [message(*packet, form) for packet in video_packets(12, encoder)]
    frames, source = read(write_bag(tmp_path / name, {"/cam": camera}))
    assert numbers(frames) == [int(frame.name) for frame in frames] == list(range(12))
    times = [10**11 + number * 10**8 for number in range(12)]
    assert [(f.time_ns, f.stamp_ns, f.frame_id) for f in frames] == [
        (time, time - 7, "front") for time in times
    ]
    assert (source.count, source.rate) == (12, 10) and not caplog.text


@pytest.mark.parametrize("message", [ffmpeg_packet, foxglove_video])
def test_video_topics_in_a_bag_without_definitions(tmp_path, h264, message):
    bag = write_bag(tmp_path / "bag", {"/cam": [message(*packet) for packet in h264]}, "SQLITE3")
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.execute("DROP TABLE message_definitions")
    assert numbers(read(bag)[0]) == list(range(30))


def test_reordered_frames_keep_their_own_stamps(tmp_path, caplog):
    packets = video_packets(30, bf="2", b_strategy="0")
    stamps = [number for number, _ in packets]
    camera = [ffmpeg_packet(*packet) for packet in packets]
    frames, _ = read(write_bag(tmp_path / "bag", {"/cam": camera}, stamps=stamps))
    assert numbers(frames) == [frame.stamp_ns for frame in frames] == list(range(30)) != stamps
    assert not caplog.text


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_a_recording_that_starts_between_key_frames(tmp_path, caplog, encoder):
    camera = [ffmpeg_packet(*packet, encoder) for packet in video_packets(20, encoder)[4:]]
    frames, source = read(write_bag(tmp_path / "bag", {"/cam": camera}))
    assert numbers(frames) == list(range(10, 20))
    assert (source.skipped, frames[0].name) == (6, "000006")
    assert "before the first key frame" in caplog.text


@pytest.mark.parametrize("fault", ["dropped", "empty", "torn"])
def test_frames_that_build_on_a_lost_packet_are_skipped(tmp_path, caplog, h264, fault):
    camera = [ffmpeg_packet(*packet) for packet in h264]
    if fault == "dropped":
        del camera[14]
    else:
        camera[14].data = camera[14].data[: 0 if fault == "empty" else len(camera[14].data) // 2]
    frames, source = read(write_bag(tmp_path / "bag", {"/cam": camera}))
    assert numbers(frames) == [*range(14), *range(20, 30)]
    assert len(frames) + source.skipped == len(camera) and "damaged data" in caplog.text


def test_headers_in_a_message_of_their_own_cost_no_frame(tmp_path, h264):
    picture = h264[0][1].index(b"\0\0\1\x65")
    pieces = [h264[0][1][:picture], h264[0][1][picture:], *(data for _, data in h264[1:])]
    bag = write_bag(tmp_path / "bag", {"/cam": [foxglove_video(0, data) for data in pieces]})
    assert numbers(read(bag)[0]) == list(range(30))


def test_a_pts_that_is_a_time_is_no_sign_of_loss(tmp_path, h264):
    camera = [ffmpeg_packet(33_333 * number, data) for number, data in h264]
    assert numbers(read(write_bag(tmp_path / "bag", {"/cam": camera}))[0]) == list(range(30))


def test_an_unknown_codec_is_named(tmp_path):
    bag = write_bag(tmp_path / "bag", {"/cam": [foxglove_video(0, b"data", "h266")]})
    with pytest.raises(InputError, match="'h266' is not supported"):
        read(bag)


def test_copies_of_a_camera_are_one_camera_and_the_most_faithful_is_read(tmp_path, h264):
    image, depth = image_fields(street(), "rgb8"), image_fields(street(), "mono16")
    depth.encoding = "16UC1"
    topics = {
        "/cam": [image],
        "/cam/zstd": [zstd_fields(image)],
        "/cam/compressed": [compressed_fields(street())],
        "/cam/ffmpeg": [ffmpeg_packet(*h264[0])],
        "/cam/foxglove": [foxglove_video(*h264[0])],
    }
    others = {"/depth/zstd": [zstd_fields(depth)], "/depth/compressed": topics["/cam/compressed"]}
    for number, best in enumerate(list(topics)):
        bag = write_bag(tmp_path / f"bag{number}", topics | others)
        assert read(bag)[1].topic == read(bag, "cam")[1].topic == best
        assert read(bag, "/cam/foxglove")[1].topic == "/cam/foxglove"
        del topics[best]


@pytest.mark.parametrize("pack", [zstandard.compress, gzip.compress])
def test_a_zstd_camera_is_exact(tmp_path, caplog, pack):
    whole = zstd_fields(image_fields(street(), "rgb8", padding=4), pack)
    torn = [SimpleNamespace(format="zstd", data=whole.data[:length]) for length in (5, 900)]
    (frame,), source = read(write_bag(tmp_path / "bag", {"/cam/zstd": [*torn, whole]}))
    assert np.array_equal(frame.image, street()) and source.skipped == 2
