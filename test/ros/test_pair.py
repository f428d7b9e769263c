"""Both nodes, started once."""

import cv2
import numpy as np
import pytest
from rig import picture
from scenarios import SCENARIOS
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

from roadseg_ros import Segmenter, topic_names
from roadseg_ros.nodes.support import topics


@pytest.fixture(scope="module")
def pair(new_rig):
    with new_rig() as rig:
        rig.start("segmenter")
        rig.start("adapter")
        rig.wait_for_nodes()
        yield rig
        for process in rig.watched:
            assert process.stop() == 0
            assert "Traceback" not in process.output


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(pair, scenario):
    scenario(pair)


def png(image):
    return CompressedImage(format="png", data=cv2.imencode(".png", image)[1].tobytes())


def test_bad_keyframes_are_refused(pair):
    whole = png(np.zeros((240, 320, 4), np.uint8))
    bad = [
        CompressedImage(),
        CompressedImage(data=whole.data[:60]),
        png(np.zeros((2000, 2000, 4), np.uint8)),
        png(np.zeros((24, 32), np.uint8)),
    ]
    with pair.publisher(CompressedImage, topic_names.KEYFRAMES, topics.RELIABLE) as publisher:
        pair.repeat(
            lambda: publisher.publish(bad[0]), lambda: pair.adapter["keyframes_refused"] != "0"
        )
        for message in bad[1:]:
            pair.settle()
            refused = int(pair.adapter["keyframes_refused"])
            publisher.publish(message)
            pair.status("adapter", keyframes_refused=str(refused + 1))
    pair.adapt()


def test_a_flood_of_keyframes_is_dropped_not_queued(pair):
    def flood():
        for number in range(12):
            publisher.publish(keyframes[number])

    segmenter = Segmenter.load()
    keyframes = [
        topics.keyframe_message(segmenter.keyframe(picture(n)), Header()) for n in range(12)
    ]
    dropped = pair.status("adapter")["keyframes_dropped"]
    with pair.publisher(CompressedImage, topic_names.KEYFRAMES) as publisher:
        pair.repeat(flood, lambda: pair.adapter["keyframes_dropped"] != dropped, "a drop")
    pair.settle()
    assert int(pair.adapter["keyframes_dropped"]) > int(dropped)


def test_a_second_camera_in_another_namespace_is_not_disturbed(pair, rig):
    rig.start("segmenter")
    rig.start("adapter", state_dir=pair.folder / "state")
    rig.wait_for_nodes()
    pair.adapt()
    assert rig.settle() == 0
    assert rig.status("segmenter")["frames"] == rig.status("adapter")["keyframes_received"] == "0"
    assert not rig.masks

    generation = pair.settle()
    rig.adapt()
    assert pair.settle() == generation
    folder = pair.folder / "state" / rig.namespace.strip("/")
    assert rig.wait_for(lambda: list(folder.glob("*.state")), "a state of its own")
