"""Adaptation pays off through the live nodes, on real frames."""

import time

from roadseg_ros.evaluation.metrics import Confusion
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import AdaptSettings


def test_the_model_gets_better_at_dusk_and_no_frame_is_lost_to_a_swap(data, rig):
    default = AdaptSettings()
    rig.start("segmenter")
    rig.start("adapter", batch=default.batch, particles=default.particles)
    rig.wait_for_nodes()

    frozen = Segmenter.load()
    before, after = Confusion(len(frozen.classes)), Confusion(len(frozen.classes))
    stream = Dataset(data / "paved-dusk")
    for number, example in enumerate(stream, 1):
        before.add(frozen.segment(example.image).labels, example)
        after.add(rig.mask_of(example.image), example)  # A lost frame would time out.
        if number % default.batch == 0:
            # Frames keep coming while the adapter works, so that swaps fall among them. Their
            # stamps all but stand still, which keeps them from being keyframes.
            stamp, rig.segmenter, rig.adapter = number * 10**9, {}, {}
            deadline = time.monotonic() + 300
            while not rig.adapter_caught_up():
                assert time.monotonic() < deadline, f"the adapter is stuck: {rig.adapter}"
                stamp += 1
                rig.label(example.image, stamp)

    report = rig.status("segmenter")
    errors = [confusion.scores().average_error for confusion in (before, after)]
    print("average error, frozen and published:", errors, report)
    assert int(report["model_generation"]) >= 10
    assert report["frames_dropped"] == report["models_refused"] == "0"
    assert errors[1] < errors[0]
