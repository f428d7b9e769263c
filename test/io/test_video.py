import os
import struct
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from recordings import encode_video, number_of, numbered, street, write_video

from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.demo.drives import open_drive
from roadseg_ros.demo.pictures import side_by_side
from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.opening import open_source
from roadseg_ros.io.writers.video import VideoWriter

PICTURES = [street(seed) for seed in range(4)]
STEADY = range(0, 1200, 40)  # milliseconds
UNSTEADY = [0, 40, 80, 120, 160, 200, 700, 1500, 1510, 4000, 4040, 4080]


def read(path):
    with open_source(path) as source:
        return list(source)


def milliseconds(frames):
    return [round(frame.time_ns / 1e6) for frame in frames]


def each_is_named_by_its_number(frames):
    return [int(frame.name) for frame in frames] == [number_of(frame.image) for frame in frames]


@pytest.mark.parametrize(
    "name", ["12:30 100%d.mp4", os.fsdecode(b"caf\xe9.mp4"), "A.MOV", "a.mkv", "a.avi"]
)
def test_a_written_video_reads_back(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with VideoWriter(name, 12.5) as video:
        for picture in [*PICTURES, street(0, 321, 203)]:
            video.write(picture[..., ::-1].copy())
    assert [path.name for path in tmp_path.iterdir()] == [name]
    with open_source(name) as source:
        frames = list(source)
        assert (source.count, source.rate, len(list(source))) == (5, 12.5, 5)
    assert [frame.time_ns for frame in frames] == [n * 80_000_000 for n in range(5)]
    assert max(cv2.absdiff(frame.image, PICTURES[0]).mean() for frame in frames) < 6


@pytest.mark.parametrize(("cos", "sin", "turns"), [(0, 1, -1), (-1, 0, 2), (0, -1, 1)])
def test_a_phones_video_is_turned_as_its_header_says(tmp_path, cos, sin, turns):
    path = write_video(tmp_path / "phone.mp4", PICTURES)
    one, last = 1 << 16, 1 << 30
    upright = struct.pack(">9i", one, 0, 0, 0, one, 0, 0, 0, last)
    turned = struct.pack(">9i", cos * one, sin * one, 0, -sin * one, cos * one, 0, 0, 0, last)
    path.write_bytes(turned.join(path.read_bytes().rsplit(upright, 1)))
    assert cv2.absdiff(read(path)[0].image, np.rot90(PICTURES[0], turns).copy()).mean() < 6


def test_reading_goes_on_after_damage_in_a_video(tmp_path):
    path = write_video(tmp_path / "scratched.mp4", PICTURES * 15)
    content = bytearray(path.read_bytes())
    third = len(content) // 3
    content[third : third + third // 2] = bytes(third // 2)
    path.write_bytes(content)
    with open_source(path) as source:
        frames = list(source)
        assert source.skipped > 0 and len(frames) + source.skipped == 60
    assert frames[-1].name == "000059"


def test_a_failed_video_leaves_the_old_one(tmp_path):
    path = tmp_path / "out.mp4"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), VideoWriter(path, 10) as video:
        video.write(PICTURES[0])
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_video_that_was_cut_off_says_so(tmp_path, caplog):
    path = write_video(tmp_path / "cut.avi", PICTURES * 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 10 < len(read(path)) < 30
    assert "of its 40 frames" in caplog.text


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.ts", "libx264"),
        ("a.h264", "libx264"),
        ("a.mov", "libx265"),
        ("a.mp4", "libsvtav1"),
        ("a.mkv", "libsvtav1"),
        ("a.webm", "libvpx-vp9"),
    ],
)
def test_each_codec_is_read_whole_and_in_silence(tmp_path, capfd, caplog, name, codec):
    path = encode_video(tmp_path / name, STEADY, codec)
    capfd.readouterr()
    frames = read(path)
    assert len(frames) == 30 and each_is_named_by_its_number(frames)
    assert milliseconds(frames) == list(STEADY)
    assert capfd.readouterr() == ("", "") and not caplog.text


def test_an_avi_that_does_not_say_when_its_frames_show_still_runs_forward(tmp_path):
    frames = read(encode_video(tmp_path / "a.avi", STEADY, bf="3"))
    assert len(frames) == 30 and each_is_named_by_its_number(frames)
    assert min(np.diff(milliseconds(frames))) > 0 and frames[-1].time_ns < 1.4e9


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_sound_before_and_after_the_pictures_changes_nothing(tmp_path, caplog, name):
    frames = read(encode_video(tmp_path / name, range(500, 1700, 40), sound_ms=range(5000)))
    assert len(frames) == 30 and each_is_named_by_its_number(frames)
    assert milliseconds(frames) == list(STEADY) and not caplog.text


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate_is_kept_without_a_warning(tmp_path, caplog, name):
    frames = read(encode_video(tmp_path / name, UNSTEADY))
    assert milliseconds(frames) == UNSTEADY and each_is_named_by_its_number(frames)
    assert not caplog.text


def test_a_trimmed_video_starts_at_its_first_shown_frame(tmp_path, caplog):
    frames = read(encode_video(tmp_path / "a.mp4", range(-200, 1000, 40)))
    assert [number_of(frame.image) for frame in frames] == list(range(5, 30))
    assert frames[0].name == "000000" and not caplog.text


@pytest.mark.parametrize("b_frames", ["0", "2"])
@pytest.mark.parametrize("spoilt", [np.s_[:], np.s_[40:]])
def test_no_frame_is_made_up_after_damage(tmp_path, caplog, b_frames, spoilt):
    path = encode_video(tmp_path / "a.mp4", STEADY, bf=b_frames, sc_threshold="0")
    with av.open(str(path)) as container:
        key = [packet for packet in container.demux() if packet.is_keyframe][1]
    content = np.fromfile(path, np.uint8)
    content[key.pos : key.pos + key.size][spoilt] = 0
    content.tofile(path)
    frames = read(path)
    assert each_is_named_by_its_number(frames) and "damaged data" in caplog.text
    assert {*range(8), *range(20, 30)} <= {int(frame.name) for frame in frames}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_video_cut_short_gives_its_whole_frames(tmp_path, caplog, name):
    with VideoWriter(tmp_path / name, 25) as video:
        for number in range(40):
            video.write(numbered(number)[..., ::-1].copy())
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size * 3 // 4)
    frames = read(tmp_path / name)
    assert 10 < len(frames) < 36 and each_is_named_by_its_number(frames)
    assert "of its 40 frames" in caplog.text


def test_the_demo_can_draw_a_name_that_is_not_utf8(tmp_path):
    path = encode_video(tmp_path / os.fsdecode(b"caf\xe9.mp4"), [0, 40])
    with open_drive(path, None, None, tmp_path / "out") as drive:
        assert drive.title == "caf\ufffd.mp4"
        footer = side_by_side(next(iter(drive.shots)).image, {}, ROAD_SCENE, drive.title)[-26:]
    assert footer.max() > 200


def test_sound_alone_is_no_video(tmp_path):
    with pytest.raises(InputError, match="no pictures"):
        read(encode_video(tmp_path / "a.mp4", [], sound_ms=range(500)))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ([10**12 + time for time in UNSTEADY], UNSTEADY),
        ([7, 7, 7, 7], [0, 100, 200, 300]),
        ([0, 50, 10**12, 10**12 + 30], [0, 50, 150, 180]),  # the clock is set
        ([10**6, 10**6 + 50, 0, 30], [0, 50, 150, 180]),
        ([0, 0.001, 0.002, 300], [0, 1, 2, 300]),  # a burst
    ],
)
def test_written_frames_keep_their_times(tmp_path, name, given, shown):
    with VideoWriter(tmp_path / name, 10) as video:
        for time in given:
            video.write(PICTURES[0], round(time * 10**6))
    assert milliseconds(read(tmp_path / name)) == shown


def test_a_written_video_is_what_browsers_play(tmp_path):
    path, green = tmp_path / "a.mp4", np.full((721, 1281, 3), (20, 200, 60), np.uint8)
    with VideoWriter(path, 10) as video:
        video.write(green)
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.profile) == ("h264", "yuv420p", "High")
        assert next(container.decode()).colorspace == 6  # BT.601, not left to a player's guess
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    by_opencv = cv2.VideoCapture(str(path)).read()[1]
    assert by_opencv[300, 300] == pytest.approx((60, 200, 20), abs=4)


def test_pictures_and_bags_are_read_without_loading_ffmpeg():
    modules = "roadseg_ros.io.writers.outputs, roadseg_ros.io.frames.bag"
    code = f"import sys, {modules}; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
