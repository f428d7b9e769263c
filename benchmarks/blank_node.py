"""The floor under any segmenter's latency: a node that answers each frame with a blank mask."""

import contextlib

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import Image

from roadseg_ros import topic_names
from roadseg_ros.nodes.support import topics


def main():
    rclpy.init()
    node = rclpy.create_node("blank_node")
    masks = node.create_publisher(Image, topic_names.MASK, topics.RELIABLE)

    def answer(frame):
        blank = np.zeros((frame.height, frame.width), np.uint8)
        masks.publish(topics.image_message(blank, "mono8", frame.header))

    node.create_subscription(Image, topic_names.IMAGE, answer, 1)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
    node.destroy_node()


if __name__ == "__main__":
    main()
