"""What a running pair of nodes must do, however it was started.

test_pair.py runs these on plain processes, and test_launch_camera.py under launch_testing.
"""

import time
from pathlib import Path

import numpy as np
from rcl_interfaces.srv import DescribeParameters
from rig import OK, WARN, picture, view
from sensor_msgs.msg import Image
from std_msgs.msg import UInt8MultiArray

from roadseg_ros import Segmenter, topic_names
from roadseg_ros.classes import ROAD, SKY
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes import settings
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.nodes.support import topics
from roadseg_ros.support.limits import MAX_PREDICTOR_BYTES


def outputs_come_under_the_inputs_header(rig):
    frame = frame_message(picture(), rig.stamp() + 123, "front_optical")
    with (
        rig.listen(Image, "segmentation/confidence") as confidences,
        rig.listen(Image, "segmentation/color") as colors,
        rig.listen(Image, "segmentation/overlay") as overlays,
    ):
        rig.repeat(lambda: rig.camera.publish(frame), lambda: confidences and colors and overlays)
    mask = rig.answer(frame)
    outputs = (mask, confidences[0], colors[0], overlays[0])
    for message, encoding, depth in zip(outputs, ["mono8"] * 2 + ["rgb8"] * 2, (1, 1, 3, 3)):
        assert message.header == frame.header
        assert (message.width, message.height, message.encoding) == (640, 360, encoding)
        assert (message.step, len(message.data)) == (640 * depth, 640 * 360 * depth)
    assert np.mean(topics.mask_array(mask) == view()[1]) > 0.85
    color = np.reshape(colors[0].data, (360, 640, 3))
    assert np.median(color[view()[1] == ROAD], axis=0).tolist() == [0, 0, 255]
    assert np.median(color[view()[1] == SKY], axis=0).tolist() == [255, 0, 0]


def new_models_are_swapped_in_and_latched(rig):
    first = rig.adapt()
    before_the_swap = time.monotonic()
    assert rig.adapt_past_the_guard() > first
    with rig.listen(UInt8MultiArray, topic_names.MODEL, topics.LATCHED) as models:
        assert len(rig.wait_for(lambda: models, "the latched model")) == 1
    report = rig.status("segmenter", adapter="ok", model_generation=str(rig.settle()))
    age = float(report["model_age_s"])
    assert age <= time.monotonic() - before_the_swap + 0.01  # It is given to two places.
    rig.wait_for(lambda: float(rig.segmenter["model_age_s"]) > age, "the model to age")
    assert {"frame_rate_hz", "latency_ms", "frames_dropped"} <= report.keys()
    assert 1 <= float(rig.adapter["effective_particles"]) <= 3
    # What the guard lets through is the update, not the base model under a new number.
    latched = Predictor.from_bytes(models[0].data.tobytes(), Model.load().predictor)
    assert latched.generation == int(report["model_generation"])
    assert latched.as_base().base_id != Model.load().predictor.as_base().base_id


def bad_models_are_refused_and_the_old_one_stays(rig):
    assert rig.trigger("pause").success
    generation, before = rig.settle(), rig.mask_of(picture())
    good = Model.load().predictor.to_bytes()
    flipped = bytearray(good)
    flipped[len(good) // 2] ^= 0xFF
    foreign = Model.load("offroad").predictor.to_bytes()
    with rig.publisher(UInt8MultiArray, topic_names.MODEL, topics.LATCHED) as publisher:
        for data in (b"", flipped, good[:-100], bytes(MAX_PREDICTOR_BYTES + 1), foreign):
            refused = int(rig.status("segmenter")["models_refused"])
            publisher.publish(topics.model_message(data))
            report = rig.status("segmenter", "refused a model", models_refused=str(refused + 1))
            assert report["level"] >= WARN
            assert report["model_generation"] == str(generation)
            assert np.array_equal(rig.mask_of(picture()), before)
    assert rig.trigger("resume").success
    rig.adapt()
    assert "refused" not in rig.status("segmenter")["message"]


def learning_pauses_and_resumes(rig):
    assert rig.trigger("pause").success
    generation, learned = rig.settle(), rig.adapter["keyframes_learned"]
    rig.drive(6)
    assert rig.settle() == generation
    assert rig.status("adapter", learning="paused")["keyframes_learned"] == learned
    assert rig.trigger("resume").success
    assert rig.adapt() > generation


def a_snapshot_is_a_model_and_roll_back_and_reset_undo_learning(rig):
    def probe():
        assert rig.trigger("pause").success
        rig.settle()
        received = rig.adapter["keyframes_received"]
        mask = rig.mask_of(picture(150))
        rig.wait_for(lambda: rig.adapter["keyframes_received"] != received, "it to be ignored")
        assert rig.trigger("resume").success
        return mask

    rig.adapt_past_the_guard()
    earlier = probe()
    snapshot = rig.trigger("save_snapshot")
    assert snapshot.success
    assert np.array_equal(Segmenter.load(snapshot.message).segment(picture(150)).labels, earlier)
    assert rig.trigger("save_snapshot").message != snapshot.message

    rig.adapt()
    assert rig.trigger("roll_back").success
    assert np.array_equal(probe(), earlier)

    assert rig.trigger("reset").success
    assert rig.settle() == 0
    assert np.array_equal(probe(), Segmenter.load().segment(picture(150)).labels)
    refusal = rig.trigger("roll_back")
    assert not refusal.success
    assert refusal.message
    snapshots = set(Path(snapshot.message).parent.glob("snapshot-*"))
    refusal = rig.trigger("save_snapshot")
    assert not refusal.success
    assert "no adapted model" in refusal.message
    assert set(Path(snapshot.message).parent.glob("snapshot-*")) == snapshots


def parameters_are_described_and_bad_values_refused(rig):
    for name, specs in (("segmenter", settings.SEGMENTER), ("adapter", settings.ADAPTER)):
        names = [spec.name for spec in specs]
        described = rig.call(DescribeParameters, f"{name}_node/describe_parameters", names=names)
        assert [d.description for d in described.descriptors] == [s.description for s in specs]
        for spec, descriptor in zip(specs, described.descriptors):
            ranges = [*descriptor.integer_range, *descriptor.floating_point_range]
            expected = [] if spec.low is None else [(spec.low, spec.high)]
            assert [(r.from_value, r.to_value) for r in ranges] == expected
    oversized = rig.folder / "oversized.pgm"
    oversized.write_bytes(b"P5 40000 40000 255 ")
    for name, values, reason in [
        ("segmenter", {"rotation": 45}, "0, 90, 180, 270"),
        ("segmenter", {"crop_top": 2.0}, "0.9"),
        ("segmenter", {"crop_top": float("nan")}, "0.9"),
        ("segmenter", {"crop_top": "much"}, "float"),
        ("segmenter", {"crop_top": 0.6, "crop_bottom": 0.6}, "add up"),
        ("segmenter", {"mask": "no_such_bonnet.png"}, "no_such_bonnet.png"),
        ("segmenter", {"mask": "~nobody-here/m.png"}, "~nobody-here/m.png"),
        ("segmenter", {"mask": "m" * 5000}, "mask: mmm"),
        ("segmenter", {"mask": str(oversized)}, "size limit"),
        ("segmenter", {"model": "offroad"}, "unconfigured"),
        ("adapter", {"batch": 5}, "unconfigured"),
    ]:
        result = rig.set(name, **values)
        assert not result.successful
        assert reason in result.reason
    assert rig.set("segmenter", crop_top=0).successful
    assert (rig.mask_of(picture()) != 255).mean() > 0.95


def the_lifecycle_stops_and_restarts_both_nodes(rig):
    generation = rig.adapt()
    assert rig.trigger("pause").success
    assert rig.transition("adapter", "deactivate")
    assert not rig.trigger("reset").success
    rig.status("segmenter", "the adapter is gone", adapter="stale")
    assert rig.transition("segmenter", "deactivate")
    rig.status("segmenter", state="inactive")
    rig.wait_for(lambda: not rig.camera.get_subscription_count(), "the camera to be let go")
    for name in ("segmenter", "adapter"):
        assert rig.transition(name, "cleanup")
        assert rig.set(name, model="no_such_model").successful
        assert not rig.transition(name, "configure")
        rig.status(name, "no_such_model", state="unconfigured")
        assert rig.set(name, model="general").successful
        assert rig.transition(name, "configure")
        assert rig.transition(name, "activate")
    rig.wait_for_nodes()
    assert rig.settle() == generation
    assert rig.adapter["learning"] == "paused"
    assert rig.trigger("resume").success
    rig.repeat(rig.send_frame, lambda: rig.segmenter["level"] == OK, "all to be well")


SCENARIOS = [
    outputs_come_under_the_inputs_header,
    new_models_are_swapped_in_and_latched,
    bad_models_are_refused_and_the_old_one_stays,
    learning_pauses_and_resumes,
    a_snapshot_is_a_model_and_roll_back_and_reset_undo_learning,
    parameters_are_described_and_bad_values_refused,
    the_lifecycle_stops_and_restarts_both_nodes,
]
