import shutil

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image
from recordings import (
    compressed_fields,
    encode_video,
    ffmpeg_packet,
    image_fields,
    street,
    video_packets,
    write_bag,
    write_folder,
)

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.opening import open_source

PICTURES = [street(seed) for seed in range(4)]
CAMERA = [image_fields(picture, "rgb8") for picture in PICTURES]
DEPTH = image_fields(PICTURES[0], "mono16")
DEPTH.encoding = "16UC1"


def read(path, topic=None):
    with open_source(path, topic) as source:
        return list(source)


def holds_the_pictures(frames, times=1):
    return np.array_equal([frame.image for frame in frames], PICTURES * times)


def test_a_folder_is_read_in_natural_order_past_stray_files(tmp_path):
    for name, picture in zip(["f1.PNG", "F2.bmp", "f10.tif", "f11 é.png"], PICTURES):
        cv2.imwrite(str(tmp_path / name), picture)
    for name in ["._f1.PNG", "Thumbs.db", "notes.txt", "drive.bag"]:
        (tmp_path / name).write_text("stray")
    (tmp_path / "old.png").mkdir()
    frames = read(tmp_path)
    assert [frame.name for frame in frames] == ["f1", "F2", "f10", "f11 é"]
    assert holds_the_pictures(frames)


def test_colliding_stems_get_different_names(tmp_path):
    for name in ["a.jpg", "a.png", "a.jpg.png", "b.jpg"]:
        cv2.imwrite(str(tmp_path / name), PICTURES[0])
    assert [frame.name for frame in read(tmp_path)] == ["a.jpg", "a.jpg.png", "a.png", "b"]


def test_one_picture_and_a_data_set_are_sources(tmp_path):
    write_folder(tmp_path / "images", 4)
    assert holds_the_pictures(read(tmp_path))
    assert [frame.name for frame in read(tmp_path / "images/frame2.png")] == ["frame2"]


def test_a_photograph_is_turned_as_its_exif_tag_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PICTURES[0]).save(tmp_path / "phone.jpg", exif=exif)
    assert read(tmp_path)[0].image.shape == (160, 120, 3)


def test_a_damaged_picture_is_skipped_by_name(tmp_path, caplog):
    folder = write_folder(tmp_path / "in")
    (folder / "frame1.png").write_bytes((folder / "frame1.png").read_bytes()[:900])
    with open_source(folder) as source:
        assert [frame.name for frame in source] == ["frame0", "frame2"]
        assert source.skipped == 1
    assert "frame1.png: the PNG data is truncated" in caplog.text


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("x.mp4", "damaged"),
        ("x.jpg", "no usable frame"),
        ("x.txt", "no picture, video or bag"),
        ("x.mcap", "cannot read the bag"),
        ("x.db3", "cannot read the bag"),
        ("x.bag", "cannot read the bag"),
        ("x.db3.zstd", "cannot read the bag"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, name, cause):
    (tmp_path / name).write_text("not what the name says\n" * 9)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)


def test_nothing_to_read(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="no bag and no pictures"):
        read(tmp_path)
    with pytest.raises(InputError, match="no topic"):
        read(write_folder(tmp_path / "in"), "/camera")


@pytest.mark.parametrize(
    ("name", "storage", "compression"),
    [
        *[("bag", "MCAP", mode) for mode in ("NONE", "FILE", "MESSAGE", "STORAGE")],
        *[("bag", "SQLITE3", mode) for mode in ("NONE", "FILE", "MESSAGE")],
        *[("one.bag", None, mode) for mode in ("NONE", "BZ2", "LZ4")],
    ],
)
def test_every_kind_of_bag(tmp_path, name, storage, compression):
    with open_source(write_bag(tmp_path / name, {"/cam": CAMERA}, storage, compression)) as source:
        frames = list(source)
        assert (source.count, source.rate) == (4, pytest.approx(10))
    assert holds_the_pictures(frames)
    assert (frames[1].time_ns, frames[1].stamp_ns) == (100_100_000_000, 100_099_999_993)
    assert (frames[1].name, frames[1].frame_id) == ("000001", "front")


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", ".mcap"), ("SQLITE3", ".db3")])
def test_bare_files_and_split_bags(tmp_path, storage, suffix):
    split = tmp_path / "split"
    split.mkdir()
    for part in (9, 10):
        bag = write_bag(tmp_path / f"part_{part}", {"/cam": CAMERA}, storage, start=part)
        shutil.copy(bag / f"part_{part}{suffix}", split)
    assert holds_the_pictures(read(split / f"part_9{suffix}"))

    without_metadata = read(split)
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    information = metadata["rosbag2_bagfile_information"]
    information["relative_file_paths"].insert(0, f"part_9{suffix}")
    (split / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    for frames in (without_metadata, read(split)):
        assert holds_the_pictures(frames, times=2)
        assert [frame.time_ns // 10**9 for frame in frames] == [9] * 4 + [10] * 4
        assert len({frame.name for frame in frames}) == 8


def test_a_split_ros1_bag_is_read_in_time_order(tmp_path):
    write_bag(tmp_path / "a.bag", {"cam": CAMERA[2:]}, start=2)
    write_bag(tmp_path / "b.bag", {"cam": CAMERA[:2]}, start=1)
    assert holds_the_pictures(read(tmp_path, "/cam"))


def test_a_lone_camera_is_picked_among_depth_copies_and_labels(tmp_path):
    topics = {
        "/cam": CAMERA,
        "/cam/compressed": [compressed_fields(PICTURES[0])],
        "/depth": [DEPTH],
        "/front/segmentation/overlay": CAMERA[:1],
    }
    bag = write_bag(tmp_path / "bag", topics)
    assert holds_the_pictures(read(bag))
    with pytest.raises(InputError, match="depth image"):
        read(bag, "/depth")


def test_several_cameras_are_listed(tmp_path):
    topics = {"/left": CAMERA, "/right/compressed": [compressed_fields(PICTURES[0])]}
    bag = write_bag(tmp_path / "bag", topics)
    for topic in (None, "/rear"):
        with pytest.raises(InputError, match="/left, /right/compressed"):
            read(bag, topic)
    assert (len(read(bag, "left")), len(read(bag, "/right"))) == (4, 1)


def test_bad_messages_are_skipped_with_one_warning(tmp_path, caplog):
    cut = image_fields(PICTURES[0])
    cut.data = cut.data[:100]
    assert holds_the_pictures(read(write_bag(tmp_path / "bag", {"/cam": [cut, cut, *CAMERA, cut]})))
    assert caplog.text.count("truncated") == 1


def test_real_bags(data):
    bags = data / "bags"
    assert read(bags / "aruco_images.bag")[0].image.shape == (960, 1280, 3)
    for camera in ("frontleft", "hand_color", "hand_mono"):
        topic = f"/spot/camera/{camera}/image"
        (raw,), (packed,) = read(bags / "raw.bag", topic), read(bags / "compressed.bag", topic)
        smooth = [cv2.blur(frame.image, (8, 8)) for frame in (raw, packed)]  # JPEG drops the noise
        assert cv2.absdiff(*smooth).mean() < 1.5
    with pytest.raises(InputError, match="several cameras") as error:
        read(bags / "raw.bag")
    assert "depth" not in str(error.value)
    with pytest.raises(InputError, match="only depth"):
        read(bags / "compressedDepth.bag")


@pytest.mark.parametrize("kind", ["folder", "video", "bag", "packets", "16 bits"])
def test_selected_frames_are_just_as_in_a_whole_reading(tmp_path, kind):
    path = tmp_path / ("in.mp4" if kind == "video" else "in")
    if kind == "folder":
        write_folder(path, 8)
    elif kind == "video":
        encode_video(path, range(0, 400, 50))
    else:
        # The bright frames show that the sensor has 12 bits, and the dark ones stay dark.
        dimmed = [PICTURES[0] // (1 if number in (1, 2) else 8) for number in range(8)]
        messages = {
            "bag": CAMERA * 2,
            "packets": [ffmpeg_packet(*packet) for packet in video_packets(8)],
            "16 bits": [image_fields(picture, "bgr16", bits=12) for picture in dimmed],
        }
        write_bag(path, {"/cam": messages[kind]})
    with open_source(path) as source:
        whole, selected = list(source), dict(source.select({3, 6, 99}.__contains__))
    assert list(selected) == [3, 6]
    for number, frame in selected.items():
        assert (frame.name, frame.time_ns) == (whole[number].name, whole[number].time_ns)
        assert np.array_equal(frame.image, whole[number].image)


def test_frames_that_are_not_selected_are_not_decoded(tmp_path):
    write_folder(tmp_path / "in")
    (tmp_path / "in/frame1.png").write_text("damaged")
    with open_source(tmp_path / "in") as source:
        assert list(dict(source.select(lambda number: number != 1))) == [0, 2]
        assert source.skipped == 0
        assert len(list(source)) == 2 and source.skipped == 1
