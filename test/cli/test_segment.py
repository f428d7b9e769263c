import os
import resource
import signal
import subprocess
import sys
import time

import av
import cv2
import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from recordings import ENCODINGS, image_fields, street, write_bag, write_folder, write_video

from roadseg_ros import Segmenter, ViewSettings
from roadseg_ros.cli.main import main
from roadseg_ros.io.frames.opening import open_source
from roadseg_ros.model.model import Model
from roadseg_ros.refine import temporal

PICTURES = [street(seed) for seed in range(3)]
CAMERA = {"/cam": [image_fields(picture, "rgb8") for picture in PICTURES]}
COMMAND = [sys.executable, "-m", "roadseg_ros.cli.main", "segment", "--adapt=none"]


@pytest.fixture(scope="module")
def expected():
    segmenter = Segmenter.load()
    return [segmenter.segment_next(picture) for picture in PICTURES]


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "in")


def segment(source, output, *options):
    return main(["segment", str(source), "-o", str(output), "--adapt=none", *map(str, options)])


def masks(folder):
    return {p.name: cv2.imread(str(p), cv2.IMREAD_UNCHANGED) for p in sorted(folder.iterdir())}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_mcap(path):
    """Each topic's times and messages, by the MCAP project's own reader."""
    topics = {}
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2" and reader.get_summary().chunk_indexes
        for _, channel, record, message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic, []).append((record.log_time, message))
    return topics


def test_a_folder_gives_masks(folder, tmp_path, expected):
    assert segment(folder, tmp_path / "new/out") == 0
    written = masks(tmp_path / "new/out")
    assert list(written) == ["frame0.png", "frame1.png", "frame2.png"]
    assert np.array_equal(list(written.values()), [result.labels for result in expected])


def test_colliding_stems_and_damaged_pictures_cost_no_other_mask(folder, tmp_path, capsys):
    cv2.imwrite(str(folder / "frame0.JPG"), street(0, 90, 200))
    (folder / "frame1.png").write_text("damaged")
    assert segment(folder, tmp_path / "out") == 0
    assert {name: mask.shape for name, mask in masks(tmp_path / "out").items()} == {
        "frame0.JPG.png": (200, 90),
        "frame0.png.png": (120, 160),
        "frame2.png": (120, 160),
    }
    assert "Skipped 1 " in capsys.readouterr().out


def test_view_options_apply(folder, tmp_path):
    assert segment(folder, tmp_path / "out", "--crop-bottom=0.25") == 0
    mask = masks(tmp_path / "out")["frame0.png"]
    cropped = Segmenter.load(view=ViewSettings(crop_bottom=0.25)).segment(PICTURES[0]).labels
    assert (mask[90:] == 255).all() and np.array_equal(mask, cropped) and (mask != 255).any()


def test_a_video_gives_an_overlay_video_or_masks(tmp_path):
    video = write_video(tmp_path / "in.mp4", PICTURES, rate=25)
    assert segment(video, tmp_path / "out.mp4") == segment(video, tmp_path / "out") == 0
    assert list(masks(tmp_path / "out")) == ["000000.png", "000001.png", "000002.png"]
    with open_source(tmp_path / "out.mp4") as source:
        frames = list(source)
        assert (len(frames), source.rate) == (3, 25)
    sky_tinted_red = 0.6 * PICTURES[0][10, 80] + (0, 0, 102)
    assert frames[0].image[10, 80] == pytest.approx(sky_tinted_red, abs=12)


def test_an_overlay_lasts_as_long_as_the_camera_ran(tmp_path):
    depth = image_fields(PICTURES[0], "mono16")
    depth.encoding = "16UC1"
    topics = {"/depth": [depth], "/cam": CAMERA["/cam"] * 7}
    bag = write_bag(tmp_path / "in", topics, start={"/depth": 40, "/cam": 100})
    for name in ("out.mp4", "out.avi"):
        assert segment(bag, tmp_path / name) == 0
        with av.open(str(tmp_path / name)) as video:
            assert video.duration == pytest.approx(2.1e6, abs=1e3)


@pytest.mark.parametrize("suffix", [".mp4", ".mcap", ""])
def test_names_that_are_not_utf8(tmp_path, capsys, suffix):
    video = write_video(tmp_path / "in.mp4", PICTURES).rename(tmp_path / os.fsdecode(b"\xe9.mp4"))
    output = tmp_path / os.fsdecode(b"caf\xe9" + suffix.encode())
    assert segment(video, output, *([] if suffix else ["--format=bag"])) == 0
    assert "Wrote 3 " in capsys.readouterr().out
    with open_source(output, None if suffix == ".mp4" else "/segmentation/mask") as source:
        assert len(list(source)) == 3


def test_a_cut_off_bag_is_labelled_as_far_as_it_goes(tmp_path, expected, caplog):
    bag = write_bag(tmp_path / "in", CAMERA)
    os.truncate(bag / "in.mcap", 150_000)
    (bag / "metadata.yaml").unlink()
    assert segment(bag, tmp_path / "out", "--format=masks") == 0
    assert np.array_equal(list(masks(tmp_path / "out").values()), [r.labels for r in expected[:2]])
    assert "in.mcap was cut off or damaged; 2 of its messages are intact" in caplog.text


@pytest.mark.parametrize("stamps", [[5, 6, 7], [0, 0, 0], [9 * 10**9, 3, 10**9]])
def test_a_bag_gives_a_bag_under_the_same_headers(tmp_path, expected, stamps):
    assert segment(write_bag(tmp_path / "in", CAMERA, stamps=stamps), tmp_path / "out") == 0
    topics = read_mcap(tmp_path / "out/out.mcap")
    for records in topics.values():
        assert [time for time, _ in records] == [10**11 + n * 10**8 for n in range(3)]
        headers = [message.header for _, message in records]
        assert [h.stamp.sec * 10**9 + h.stamp.nanosec for h in headers] == stamps
        assert {header.frame_id for header in headers} == {"front"}
    for topic, field in (("mask", "labels"), ("confidence", "confidence")):
        for (_, image), result in zip(topics[f"/segmentation/{topic}"], expected):
            assert (image.encoding, image.height, image.step) == ("mono8", 120, 160)
            assert bytes(image.data) == getattr(result, field).tobytes()
    jpeg = np.frombuffer(topics["/segmentation/overlay/compressed"][0][1].data, np.uint8)
    assert cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[10, 80].argmax() == 2


def test_the_metadata_has_all_that_rosbag2_parses(folder, tmp_path):
    assert segment(folder, tmp_path / "out", "--format=bag") == 0
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == ["metadata.yaml", "out.mcap"]
    bag = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text())
    bag = bag["rosbag2_bagfile_information"]
    assert (bag["version"], bag["storage_identifier"], bag["message_count"]) == (8, "mcap", 9)
    assert bag["relative_file_paths"] == [file["path"] for file in bag["files"]] == ["out.mcap"]
    assert bag["compression_format"] == bag["compression_mode"] == ""
    assert bag["duration"] == {"nanoseconds": 2 * 10**8}
    assert bag["starting_time"] == {"nanoseconds_since_epoch": 0}
    assert bag["custom_data"] == {"classes": "background, road, sky"} and bag["ros_distro"]
    for topic in bag["topics_with_message_count"]:
        fields = topic["topic_metadata"]
        assert (fields["serialization_format"], fields["offered_qos_profiles"]) == ("cdr", "")
        assert fields["type_description_hash"].startswith("RIHS01_")


def test_a_bare_mcap_file(tmp_path):
    bag = write_bag(tmp_path / "in", CAMERA)
    assert segment(bag / "in.mcap", tmp_path / "out.mcap") == 0
    assert [len(records) for records in read_mcap(tmp_path / "out.mcap").values()] == [3, 3, 3]


def test_every_encoding_gives_the_labels_of_the_clean_picture(data, tmp_path, monkeypatch):
    picture = cv2.imread(str(sorted((data / "paved-day/images").iterdir())[20]))
    messages = [image_fields(picture, name, padding=4, bits=10) for name in ENCODINGS]
    bag = write_bag(tmp_path / "in", {"/cam": messages})
    monkeypatch.setattr(temporal, "_HOLD", 0.0)  # Each encoding is judged without the last one.
    assert segment(bag, tmp_path / "out", "--format=masks") == 0
    labels = dict(zip(ENCODINGS, masks(tmp_path / "out").values(), strict=True))
    segmenter = Segmenter.load()
    colour = segmenter.segment(picture).labels
    grey = segmenter.segment(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)).labels
    for name, mask in labels.items():
        clean = grey if name in ("mono8", "mono16", "8UC1") else colour
        lossy = name.startswith(("bayer", "yu", "uy", "nv"))
        assert (mask == clean).mean() >= (0.98 if lossy else 1), name


@pytest.mark.parametrize(
    ("source", "output", "options"),
    [
        ("in", "in", []),
        ("in", "link", []),
        ("in/frame0.png", "in", []),
        ("linked", "in", []),
        ("in.mp4", "in.mp4", []),
        ("bag", "bag", []),
        ("bag", "bag/bag.mcap", []),
        ("bag/bag.mcap", "bag", []),
        ("in", "out", ["--adapt=naive", "--save-model", "in/frame0.png"]),
    ],
)
def test_the_input_is_never_overwritten(folder, monkeypatch, capsys, source, output, options):
    root = folder.parent
    monkeypatch.chdir(root)
    write_video(root / "in.mp4", PICTURES)
    write_bag(root / "bag", CAMERA)
    (root / "link").symlink_to(folder)
    (root / "linked").mkdir()
    (root / "linked/frame0.png").symlink_to(folder / "frame0.png")
    before = contents(root)
    assert segment(source, output, "--overwrite", *options) == 1
    assert "input" in capsys.readouterr().err and contents(root) == before


@pytest.mark.parametrize(
    ("name", "options"),
    [("out", []), ("out.mp4", []), ("out.mcap", []), ("out", ["--format=bag"])],
)
def test_an_old_result_is_replaced_only_on_request_and_only_whole(folder, tmp_path, name, options):
    output = tmp_path / "results" / name
    assert segment(folder, output, *options) == 0
    old = contents(output.parent)
    cv2.imwrite(str(folder / "frame0.png"), street(0, 640, 480)[::-1])
    assert segment(folder, output, *options) == 1

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    arguments = [*COMMAND, folder, "-o", output, "--overwrite", *options]
    done = subprocess.run(arguments, preexec_fn=fill_the_disk, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert contents(output.parent) == old

    assert segment(folder, output, "--overwrite", *options) == 0
    new = contents(output.parent)
    assert new.keys() == old.keys() and new != old


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(folder, tmp_path, stop):
    for number in range(5000):
        (folder / f"more{number}.png").symlink_to("frame0.png")
    output = tmp_path / "out"
    with subprocess.Popen([*COMMAND, folder, "-o", output], stderr=subprocess.PIPE) as process:
        while not any(output.glob(".*/*.png")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and not any(output.iterdir())


INTERRUPTED_IN_A_DESTRUCTOR = """
import signal, sys, time
from roadseg_ros.cli import info, main

class Kernel:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def run(args):
    Kernel()
    for _ in range(300):
        time.sleep(0.1)

info.run = run
sys.exit(main.main(["info", "general"]))
"""


def test_an_interrupt_is_not_lost_in_a_destructor():
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED_IN_A_DESTRUCTOR], capture_output=True)
    assert (ended.returncode, ended.stderr) == (130, b"roadseg: interrupted\n")


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        ("out.png", [], "a folder, a video or an .mcap"),
        ("out.webm", [], "must end in"),
        ("out.mp4", ["--format=masks"], "name of a video"),
        ("out", ["--save-model=m.roadseg"], "nothing to save"),
        ("out", ["--model=absent.roadseg"], "absent.roadseg"),
    ],
)
def test_a_bad_request_names_the_cause(folder, tmp_path, capsys, output, options, cause):
    assert segment(folder, tmp_path / output, *options) == 1
    assert cause in capsys.readouterr().err and list(tmp_path.iterdir()) == [folder]


def test_frames_are_labelled_before_they_are_learned_and_the_model_is_saved(data, tmp_path):
    folder, saved = tmp_path / "in", tmp_path / "models/adapted.roadseg"
    folder.mkdir()
    for path in sorted((data / "offroad-mixed/images").iterdir())[:8]:
        (folder / path.name).symlink_to(path.resolve())
    assert segment(folder, tmp_path / "frozen") == 0
    options = ["--adapt=naive", "--batch=4", "--save-model", saved]
    assert segment(folder, tmp_path / "adapted", *options) == 0
    assert segment(folder, tmp_path / "again", "--model", saved) == 0
    frozen, adapted, again = (
        np.array(list(masks(tmp_path / name).values())) for name in ("frozen", "adapted", "again")
    )
    assert np.array_equal(adapted[:4], frozen[:4])
    assert not np.array_equal(adapted[4:], frozen[4:])
    assert not np.array_equal(again[:4], frozen[:4])
    assert Model.load(saved).classes == Model.load().classes
