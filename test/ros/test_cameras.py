"""Cameras of every kind, against one segmenter whose model stays frozen."""

import json
import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from rclpy.qos import qos_profile_sensor_data
from recordings import ENCODINGS, compressed_fields, image_fields
from rig import ERROR, OK, WARN, picture, resized, view
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from roadseg_ros import Segmenter, topic_names
from roadseg_ros.classes import ROAD, UNKNOWN
from roadseg_ros.demo import scene
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.tuning import PROFILE

GREY = cv2.cvtColor(picture(), cv2.COLOR_BGR2GRAY)


@pytest.fixture(scope="module")
def solo(new_rig):
    with new_rig() as rig:
        rig.node.destroy_publisher(rig.camera)
        rig.camera = rig.node.create_publisher(Image, "lens/image_raw", topics.RELIABLE)
        node = rig.start("segmenter", remappings=["image:=lens/image_raw"])
        rig.wait_for_nodes(adapter=False)
        yield rig
        assert node.stop() == 0
        assert "Traceback" not in node.output


def message(rig, fields):
    kind = CompressedImage if hasattr(fields, "format") else Image
    built = kind(**{key: value for key, value in vars(fields).items() if key != "data"})
    built.data.frombytes(fields.data)
    built.header.stamp.sec = rig.stamp() // 10**9
    return built


def agreement(mask, image):
    return np.mean(topics.mask_array(mask) == Segmenter.load().segment(image).labels)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_labels_of_the_clean_picture(solo, encoding):
    clean = GREY if encoding in ("mono8", "mono16", "8UC1") else picture()
    for layout in ({}, {"padding": 12, "spare": 5, "big_endian": True}):
        mask = solo.answer(message(solo, image_fields(picture(), encoding, **layout)))
        assert agreement(mask, clean) > 0.97


def test_a_grey_camera_of_ten_bits_finds_the_road(rig):
    rig.start("segmenter")
    rig.wait_for_nodes(adapter=False)
    mask = rig.answer(message(rig, image_fields(picture(), "mono16", bits=10)))
    assert agreement(mask, GREY) > 0.97
    assert np.mean(topics.mask_array(mask)[view()[1] == ROAD] == ROAD) > 0.85


def test_compressed_cameras_connect_with_no_setting(solo):
    mosaic = np.frombuffer(image_fields(picture(), "bayer_rggb8").data, np.uint8).reshape(360, 640)
    with solo.other_camera(CompressedImage, "lens/image_raw/compressed") as camera:
        for fields in (
            *(
                compressed_fields(picture(), f)
                for f in ("jpeg", "jpg", "", "rgb8; jpeg compressed bgr8")
            ),
            compressed_fields(picture(), "png", ".png"),
            compressed_fields(mosaic, "bayer_rggb8; jpeg compressed "),
        ):
            assert agreement(solo.answer(message(solo, fields), camera), picture()) > 0.97


def test_image_transport_chooses_between_a_cameras_two_topics(solo):
    with (
        solo.publisher(CompressedImage, "lens/image_raw/compressed") as camera,
        solo.tuned(image_transport=("compressed", "auto")),
    ):
        solo.status("segmenter", image_topic=f"{solo.namespace}/lens/image_raw/compressed")
        assert solo.answer(message(solo, compressed_fields(picture())), camera).width == 640
    solo.status("segmenter", image_topic=solo.camera.topic_name)
    assert solo.answer(frame_message(picture(), solo.stamp())).width == 640


def test_bad_frames_are_skipped_with_one_message_for_each_cause(solo):
    def changed(**fields):
        frame = frame_message(picture(), solo.stamp())
        for key, value in fields.items():
            setattr(frame, key, value)
        return frame

    for frame, cause in (
        (changed(encoding="16UC1"), "depth image"),
        (changed(height=500), "truncated"),
        (changed(width=20_000, height=20_000), "size limit"),
        (changed(encoding="100%s"), "100%s"),
    ):
        for _ in range(3):
            refused = int(solo.status("segmenter")["frames_refused"])
            solo.camera.publish(frame)
            solo.status("segmenter", cause, frames_refused=str(refused + 1))
        assert solo.watched[0].output.count(cause) == 1
    solo.repeat(solo.send_frame, lambda: solo.segmenter["level"] == OK, "the warning to clear")


def test_a_covered_lens_gives_no_road(solo):
    assert not (solo.mask_of(np.zeros_like(picture())) == ROAD).any()
    solo.status("segmenter", "unusable")


def test_a_best_effort_camera_connects_and_its_large_frames_arrive(solo):
    large = resized(1920, 1080)
    with solo.other_camera(Image, "lens/image_raw", qos_profile_sensor_data) as camera:
        solo.answer(frame_message(large, solo.stamp()), camera)
        for _ in range(10):
            stamp = solo.stamp()
            camera.publish(frame_message(large, stamp))
            assert solo.wait_for(lambda s=stamp: solo.masks.pop(s, None), "a mask").height == 1080


UNTUNED_CAMERA = """
import rclpy, sys, time, numpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from roadseg_ros.nodes.harness.player import frame_message
rclpy.init()
camera = rclpy.create_node("camera").create_publisher(Image, sys.argv[1], qos_profile_sensor_data)
# A loss shows only once a later frame arrives, which the small one does on any computer.
frames = [frame_message(numpy.zeros((n, n * 16 // 9, 3), "u1"), 0) for n in (1080, 1080, 2160, 90)]
while True:
    for frame in frames:
        camera.publish(frame)
        time.sleep(0.03)
"""


def test_frames_that_a_camera_without_the_profile_loses_are_reported(solo):
    environment = {key: value for key, value in os.environ.items() if value != str(PROFILE)}
    command = [sys.executable, "-c", UNTUNED_CAMERA, solo.camera.topic_name]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as camera:
        try:
            report = solo.status("segmenter", "are lost on the way")
        finally:
            camera.send_signal(signal.SIGINT)
    assert report["level"] >= WARN
    assert int(report["frames_lost"]) >= 3
    assert str(PROFILE) in report["message"]
    solo.repeat(solo.send_frame, lambda: solo.segmenter["level"] == OK, "the warning to clear")


def test_without_frames_it_names_its_topic_and_the_others(solo):
    with solo.other_camera(Image, "elsewhere/image_color"):
        report = solo.status("segmenter", f"{solo.namespace}/elsewhere/image_color", camera="stale")
        assert f"waiting for frames on {solo.namespace}/lens/image_raw" in report["message"]
        assert report["level"] == ERROR
        assert "waiting for frames on" in solo.watched[0].output


def test_the_resolution_may_change_at_every_frame(solo):
    for width, height in ((1280, 720), (361, 641), (2560, 400), (3840, 2160), (33, 17)):
        assert solo.mask_of(resized(width, height)).shape == (height, width)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_turned_mounts(solo, rotation):
    upright = solo.mask_of(picture())
    with solo.tuned(rotation=(rotation, 0)):
        mask = solo.mask_of(np.rot90(picture(), rotation // 90))
    assert np.mean(np.rot90(mask, -rotation // 90) == upright) > 0.98


@pytest.mark.parametrize("how", ["crop", "mask"])
def test_a_bonnet_is_unknown_and_never_reaches_the_adapter(solo, tmp_path, how):
    frame, keep = picture().copy(), np.full((360, 640), 255, np.uint8)
    frame[288:], keep[288:] = (255, 0, 255), 0
    cv2.imwrite(str(tmp_path / "bonnet.png"), keep)
    setting = {
        "crop": {"crop_bottom": (0.2, 0.0)},
        "mask": {"mask": (f"{tmp_path}/bonnet.png", "")},
    }
    with (
        solo.tuned(**setting[how]),
        solo.listen(CompressedImage, topic_names.KEYFRAMES) as keyframes,
    ):
        solo.repeat(lambda: solo.send_frame(frame), lambda: keyframes, "a keyframe")
        mask = solo.mask_of(frame)
    assert (mask[288:] == UNKNOWN).all()
    assert (mask[:288] != UNKNOWN).all()
    keyframe = topics.read_keyframe(keyframes[0]).to_bgra().astype(int)
    magenta = np.minimum(keyframe[..., 0], keyframe[..., 2]) - keyframe[..., 1] > 60
    assert keyframe[..., 3].mean() > 180
    assert not keyframe[magenta, 3].any()


def test_a_burst_is_dropped_not_queued(solo):
    frames = [frame_message(picture(), solo.stamp()) for _ in range(30)]
    solo.mask_of(picture())
    solo.status("segmenter")
    before = solo.status("segmenter")
    solo.masks.clear()
    for frame in frames:
        solo.camera.publish(frame)
    last = frames[-1].header.stamp.sec * 10**9
    solo.wait_for(lambda: last in solo.masks, "the newest frame's mask")
    after = solo.status("segmenter", frames=str(int(before["frames"]) + len(solo.masks)))
    assert len(solo.masks) < 30
    assert "lost" not in after["message"]
    assert int(after["frames_dropped"]) - int(before["frames_dropped"]) == 30 - len(solo.masks)


@pytest.mark.parametrize(
    "qos", [qos_profile_sensor_data, topics.LATCHED], ids=["sensor", "latched"]
)
def test_the_grid_and_camera_info_of_a_scene_of_known_geometry(solo, qos):
    info = CameraInfo(width=scene.WIDTH, height=scene.HEIGHT, distortion_model="plumb_bob")
    info.k = [scene.FOCAL, 0.0, 320.0, 0.0, scene.FOCAL, scene.HORIZON - 0.5, 0.0, 0.0, 1.0]

    rng = np.random.default_rng(0)

    def send():
        if qos is not topics.LATCHED:
            calibration.publish(info)
        solo.send_frame(picture() ^ rng.integers(0, 2, picture().shape, np.uint8))  # Not frozen.

    with (
        solo.tuned(camera_height=(scene.CAMERA_HEIGHT, 0.0)),
        solo.listen(OccupancyGrid, "segmentation/grid") as grids,
        solo.listen(CameraInfo, "segmentation/camera_info") as infos,
        solo.publisher(CameraInfo, "lens/camera_info", qos) as calibration,
    ):
        calibration.publish(info)
        solo.repeat(send, lambda: grids and infos, "a grid")
    assert list(infos[0].k) == list(info.k)
    assert infos[0].header.frame_id == "camera"
    assert infos[0].header.stamp.sec > 0
    grid = grids[0]
    assert grid.header.frame_id == "base_footprint"
    cells = np.reshape(grid.data, (grid.info.height, grid.info.width))
    y = grid.info.origin.position.y + (np.arange(len(cells)) + 0.5) * grid.info.resolution
    free = y[cells[:, 80] == 0]  # 8 m ahead. The camera is 0.9 m right of the road's middle.
    assert (free.min(), free.max()) == pytest.approx((0.9 - 3, 0.9 + 3), abs=0.5)
    assert (cells[:, :30] == -1).all()


def test_label_info_is_latched(solo):
    kind = pytest.importorskip("vision_msgs.msg", reason="needs vision_msgs").LabelInfo
    with solo.listen(kind, "segmentation/label_info", topics.LATCHED) as infos:
        names = {c.class_id: c.class_name for c in solo.wait_for(lambda: infos, "it")[0].class_map}
    assert names == {0: "background", 1: "road", 2: "sky", 255: "unknown"}


BRIDGE = """
import cv_bridge, json, sys, types
for fields in json.load(sys.stdin):
    message = types.SimpleNamespace(**{**fields, "data": bytes.fromhex(fields["data"])})
    bridge = cv_bridge.CvBridge()
    if "format" in fields:
        pixels = bridge.compressed_imgmsg_to_cv2(message)
    else:
        pixels = bridge.imgmsg_to_cv2(message, "mono8" if fields["encoding"] == "mono8" else "bgr8")
    print(json.dumps([pixels.shape, int(pixels.reshape(*pixels.shape[:2], -1)[..., 0].sum())]))
"""


def test_the_real_cv_bridge_reads_all_that_we_publish(solo, system_python):
    seen, expected = [], []
    for name in ("mask", "confidence", "color", "overlay", "keyframes"):
        kind = CompressedImage if name == "keyframes" else Image
        with solo.listen(kind, f"segmentation/{name}") as messages:
            sent = solo.repeat(solo.send_frame, lambda m=messages: m, name)[0]
        fields = {key: getattr(sent, key) for key in sent.get_fields_and_field_types()}
        seen.append({**fields, "header": None, "data": sent.data.tobytes().hex()})
        if kind is CompressedImage:
            pixels = topics.read_keyframe(sent).to_bgra()
            expected.append([[240, 320], pixels[..., 0].sum()])
        else:
            blue = np.reshape(sent.data, (360, 640, -1))[..., -1]
            expected.append([[360, 640], blue.sum()])
    output = system_python(BRIDGE, input=json.dumps(seen), stdout=subprocess.PIPE).stdout
    read = [json.loads(line) for line in output.splitlines()]
    assert [[shape[:2], total] for shape, total in read] == expected
