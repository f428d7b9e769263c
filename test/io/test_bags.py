"""The messages of bags that are odd or damaged."""

import os
import shutil
import sqlite3
import struct
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import yaml
from mcap import writer as mcap
from recordings import compressed_fields, image_fields, street, write_bag
from rosbags import rosbag1

from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.bag import Bag
from roadseg_ros.io.bags.deserializing import deserialize
from roadseg_ros.io.frames.opening import open_source

PICTURES = [street(seed) for seed in range(40)]  # more than two chunks
CAMERA = [image_fields(picture) for picture in PICTURES]
KINDS = [
    *[("bag", "MCAP", mode) for mode in ("NONE", "FILE", "MESSAGE", "STORAGE")],
    *[("bag", "SQLITE3", mode) for mode in ("NONE", "FILE", "MESSAGE")],
    *[("one.bag", None, mode) for mode in ("NONE", "BZ2", "LZ4")],
]


def numbers(path):
    """Which of the pictures the bag gives. Each must be exact."""
    known = {picture.tobytes(): number for number, picture in enumerate(PICTURES)}
    with open_source(path) as source:
        return [known[frame.image.tobytes()] for frame in source]


def everything(path):
    with closing(Bag(path)) as bag:
        messages = list(bag.messages(bag.counts))
    return messages, bag


def storage_file(bag):
    return next(bag.glob(f"{bag.name}*")) if bag.is_dir() else bag


def edit_metadata(bag, edit):
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    edit(metadata["rosbag2_bagfile_information"])
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"compression": mcap.CompressionType.LZ4, "chunk_size": 100_000},
        {"use_chunking": False},
        {"use_statistics": False},
        {"repeat_channels": False, "repeat_schemas": False},
        {"repeat_schemas": False},
        {"index_types": mcap.IndexType.CHUNK},
        {"index_types": mcap.IndexType.NONE},
    ],
)
def test_topics_of_any_encoding_beside_the_camera_in_any_mcap_layout(tmp_path, caplog, layout):
    images, _ = everything(write_bag(tmp_path / "bag", {"/cam": CAMERA[:5]}))
    with (tmp_path / "mixed.mcap").open("wb") as file:
        writer = mcap.Writer(file, **layout)
        writer.start()
        for name, schema_encoding, encoding, schema in [
            ("own/msg/Status", "unknown", "cdr", b""),
            ("Log", "jsonschema", "json", b"{}"),
            ("foxglove.RawImage", "protobuf", "protobuf", b"\xff\xfe\x80"),
            ("sensor_msgs/msg/Image", "jsonschema", "json", b"{}"),
            ("own/msg/Odd", "ros2msg", "cdr", b"?? no definition"),
        ]:
            schema = writer.register_schema(name, schema_encoding, schema)
            channel = writer.register_channel(f"/{name}", encoding, schema)
            writer.add_message(channel, 1, b"{}", 1)
        writer.add_message(writer.register_channel("/schemaless", "json", 0), 1, b"{}", 1)
        schema = writer.register_schema("sensor_msgs/msg/Image", "unknown", b"")
        channel = writer.register_channel("/cam", "cdr", schema, {"offered_qos_profiles": "- :"})
        for image in images:
            writer.add_message(channel, image.time_ns, image.data, 0)
        writer.finish()
    assert numbers(tmp_path / "mixed.mcap") == list(range(5)) and not caplog.text


def test_topics_of_any_encoding_beside_the_camera_in_sqlite(tmp_path, caplog):
    plain = write_bag(tmp_path / "bag", {"/cam": CAMERA[:3], "/other": CAMERA[:1]}, "SQLITE3")
    with closing(sqlite3.connect(plain / "bag.db3")) as database, database:
        database.execute("UPDATE message_definitions SET encoding = 'unknown'")
        database.execute("UPDATE topics SET offered_qos_profiles = '- :'")
        database.execute("UPDATE topics SET serialization_format = 'json' WHERE name = '/other'")
    assert numbers(plain.rename(tmp_path / "why #1?")) == [0, 1, 2] and not caplog.text


def blank_qos(information):
    for topic in information["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"] = None


@pytest.mark.parametrize(("name", "storage", "compression"), KINDS[:7])
def test_odd_metadata_changes_nothing(tmp_path, caplog, name, storage, compression):
    bag = write_bag(tmp_path / name, {"/cam": CAMERA[:3]}, storage, compression)
    for edit in [
        blank_qos,
        lambda information: information.update(storage_identifier=""),
        lambda information: information.pop("storage_identifier"),
        lambda information: information.update(version=99, topics_with_message_count=[]),
        lambda information: information.update(relative_file_paths=["renamed_0.mcap"]),
        lambda information: information.update(relative_file_paths=None),
    ]:
        edit_metadata(bag, edit)
        assert numbers(bag) == [0, 1, 2]
    for text in (b"", bytes(500), b"a: [\n\t\xff", b"just words"):
        (bag / "metadata.yaml").write_bytes(text)
        assert numbers(bag) == [0, 1, 2]
    (bag / "metadata.yaml").unlink()
    assert numbers(bag) == [0, 1, 2] and not caplog.text


@pytest.mark.parametrize(("name", "storage", "compression"), KINDS)
@pytest.mark.parametrize("zeros", [False, True])
def test_a_cut_off_bag_gives_its_intact_frames(tmp_path, caplog, name, storage, compression, zeros):
    bag = write_bag(tmp_path / name, {"/cam": CAMERA}, storage, compression)
    file = storage_file(bag)
    content = file.read_bytes()
    # A packed block is of use only whole.
    slack = {"NONE": 2, "MESSAGE": 3, "BZ2": 19}.get(compression, 4)
    for share in (0.55, 0.8):
        kept = int(len(content) * share)
        file.write_bytes(content[:kept] + bytes(len(content) - kept if zeros else 0))
        caplog.clear()
        found = numbers(bag)
        assert found == list(range(len(found)))
        assert 40 * share - slack <= len(found) <= 40 * share + 1
        assert caplog.text.count(f"{file} was cut off") == 1


@pytest.mark.parametrize(
    ("name", "storage"), [("bag", "MCAP"), ("bag", "SQLITE3"), ("a.bag", None)]
)
def test_wherever_a_bag_is_cut_no_message_is_wrong_and_no_whole_one_lost(tmp_path, name, storage):
    rng = np.random.default_rng(0)
    fields = [compressed_fields(PICTURES[0]) for _ in range(12)]
    for one, size in zip(fields, rng.integers(50, 3000, 12)):
        one.data = rng.integers(1, 256, size, np.uint8).tobytes()
    file = storage_file(write_bag(tmp_path / name, {"/cam": fields}, storage))
    (recorded, _), content = everything(file), file.read_bytes()
    for length in rng.integers(0, len(content), 60):
        file.write_bytes(content[:length])
        whole = [message for message in recorded if message.data in content[:length]]
        try:
            found, bag = everything(file)
        except InputError as error:
            assert "cannot read the bag" in str(error) and not whole
        else:
            assert found == whole and len(bag.damage) == 1


@pytest.mark.parametrize(("name", "storage", "compression"), KINDS)
def test_any_scratch_gives_frames_or_a_clear_error(tmp_path, name, storage, compression):
    small = [image_fields(street(seed, 16, 12)) for seed in range(8)]
    file = storage_file(write_bag(tmp_path / name, {"/cam": small}, storage, compression))
    content, rng, read = np.fromfile(file, np.uint8), np.random.default_rng(1), 0
    for _ in range(30):
        scratched = content.copy()
        scratched[rng.choice(np.flatnonzero(content)) :][:3] = rng.integers(256)
        scratched.tofile(file)
        try:
            with open_source(file) as source:
                read += len(list(source))
        except InputError as error:
            assert str(file) in str(error)
    assert read


def test_a_long_sqlite_bag_is_read_although_its_inner_pages_are_lost(tmp_path):
    fields = [image_fields(street(0, 30, 30))] * 900  # one a page, and so three levels of pages
    file = write_bag(tmp_path / "bag", {"/cam": fields}, "SQLITE3") / "bag.db3"
    recorded, _ = everything(file)
    os.truncate(file, file.stat().st_size // 3)
    found, _ = everything(file)
    assert len(found) > 280 and found == recorded[: len(found)]


def test_messages_that_are_only_in_sqlites_log_are_read_and_nothing_is_written(tmp_path):
    live = write_bag(tmp_path / "live", {"/cam": CAMERA[:2]}, "SQLITE3")
    later, _ = everything(write_bag(tmp_path / "later", {"/cam": CAMERA[2:5]}, start=200))
    with closing(sqlite3.connect(live / "live.db3", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        for message in later:
            insert = "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)"
            database.execute(insert, message[1:])
        bag = shutil.copytree(live, tmp_path / "after the power loss")
    before = {path: path.read_bytes() for path in bag.iterdir()}
    assert numbers(bag) == list(range(5))
    assert {path: path.read_bytes() for path in bag.iterdir()} == before


@pytest.mark.parametrize("compression", ["NONE", "LZ4"])
def test_a_ros1_recording_that_was_never_closed(tmp_path, caplog, compression):
    path = write_bag(tmp_path / "a_0.bag", {"/cam": CAMERA[:10]}, compression=compression)
    with rosbag1.Reader(path) as reader:
        (chunk,) = reader.chunks.values()
    content = bytearray(path.read_bytes()[: chunk.datapos + chunk.datasize - 100])
    # As rosbag leaves it: no index, and no sizes for the open chunk.
    struct.pack_into("<Q", content, content.index(b"index_pos=") + 10, 0)
    struct.pack_into("<I", content, content.index(b"size=") + 5, 0)
    struct.pack_into("<I", content, chunk.datapos - 4, 0)
    (tmp_path / "a_1.bag.active").write_bytes(content)
    path.unlink()
    write_bag(path, {"/cam": CAMERA[30:32]}, start=1)
    shutil.copy(path, tmp_path / "a_0.orig.bag")
    assert numbers(tmp_path) == [30, 31, *range(9)]
    assert "a_1.bag.active was cut off" in caplog.text


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", ".mcap"), ("SQLITE3", ".db3")])
def test_the_last_part_of_a_split_bag(tmp_path, caplog, storage, suffix):
    bag = write_bag(tmp_path / "a_0", {"/cam": CAMERA[:3]}, storage)
    second = write_bag(tmp_path / "a_1", {"/cam": CAMERA[3:9]}, storage, start=1)
    last = shutil.move(second / f"a_1{suffix}", bag / f"a_1{suffix}")
    shutil.copy(last, bag / f"labels{suffix}")  # no part of the bag
    assert numbers(bag) == list(range(9)) and not caplog.text  # metadata.yaml is out of date
    edit_metadata(bag, lambda information: information["relative_file_paths"].append(last.name))
    os.truncate(last, last.stat().st_size - 90_000)
    assert numbers(bag) == list(range(7)) and f"{last} was cut off" in caplog.text
    os.truncate(last, 0)
    assert numbers(bag) == [0, 1, 2] and f"{last} is left out: it is empty" in caplog.text
    last.unlink()
    assert numbers(bag) == [0, 1, 2] and f"{last} is left out: it is missing" in caplog.text


def test_a_part_that_was_being_packed_is_read_once(tmp_path, caplog):
    bag = write_bag(tmp_path / "bag", {"/cam": CAMERA[:3]})
    (bag / "bag.mcap.zstd").write_bytes(b"\x28\xb5\x2f\xfd")
    assert numbers(bag) == [0, 1, 2] and not caplog.text


@pytest.mark.parametrize(("name", "storage", "compression"), [KINDS[3], KINDS[4], KINDS[8]])
def test_reading_goes_on_after_damage_in_the_middle(tmp_path, caplog, name, storage, compression):
    file = storage_file(write_bag(tmp_path / name, {"/cam": CAMERA}, storage, compression))
    content = np.fromfile(file, np.uint8)
    content[len(content) * 2 // 3 // 4096 * 4096 :][:16384] = 0
    content.tofile(file)
    found = numbers(file)
    assert found == sorted(set(found)) and 20 < len(found) < 40 and found[-1] == 39
    assert f"{file} " in caplog.text and "damaged" in caplog.text


@pytest.mark.parametrize(
    ("name", "storage"), [("bag", "MCAP"), ("bag", "SQLITE3"), ("a.bag", None)]
)
def test_topics_come_in_one_pass_in_the_order_of_time(tmp_path, name, storage):
    path = write_bag(tmp_path / name, {"/a": CAMERA, "/b": CAMERA, "/c": CAMERA[:1]}, storage)
    with closing(Bag(path)) as bag:
        assert {topic.name: n for topic, n in bag.counts.items()} == {"/a": 40, "/b": 40, "/c": 1}
        messages = list(bag.messages([topic for topic in bag.counts if topic.name != "/c"]))
    assert [message.time_ns for message in messages] == [10**11 + n // 2 * 10**8 for n in range(80)]
    assert deserialize(messages[-1]).data.tobytes() == CAMERA[-1].data


@pytest.mark.parametrize(
    ("name", "storage"), [("bag", "MCAP"), ("bag", "SQLITE3"), ("a.bag", None)]
)
@pytest.mark.parametrize("cut", [0, 100_000])
def test_memory_does_not_grow_with_the_bag(tmp_path, name, storage, cut):
    file = storage_file(write_bag(tmp_path / name, {"/cam": CAMERA * 8}, storage))
    os.truncate(file, file.stat().st_size - cut)
    tracemalloc.start()
    with closing(Bag(file)) as bag:
        total = sum(len(message.data) for message in bag.messages(bag.counts))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total > 18e6 and peak < 5e6


def test_real_bags_give_what_rosbags_gives(data):
    for path in (data / "bags").glob("*.bag"):
        with rosbag1.Reader(path) as reader:
            theirs = [(time, c.msgtype, data) for c, time, data in reader.messages()]
        ours, bag = everything(path)
        assert sorted((m.time_ns, m.topic.type, m.data) for m in ours) == sorted(theirs)
        assert ours and not bag.damage
