"""Telling a recording from a camera while the ROS graph changes."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from sensor_msgs.msg import CompressedImage

from roadseg_ros.nodes.adapter.replay import is_replay
from roadseg_ros.nodes.harness.client import ros_node


def test_a_sender_may_be_found_before_its_node_and_may_vanish(rig):
    topic, noticed, answers = f"{rig.namespace}/keyframes", Event(), set()

    def come_and_go():
        for _ in range(10):
            with ros_node("rosbag2_player", rig.namespace) as node:
                noticed.clear()
                node.create_publisher(CompressedImage, topic, 1)
                assert noticed.wait(30)

    with ThreadPoolExecutor(1) as pool:
        players = pool.submit(come_and_go)
        while not players.done():
            answers.add(answer := is_replay(rig.node, topic))
            if answer:
                noticed.set()
            time.sleep(0)
    players.result()
    assert answers == {None, True}
