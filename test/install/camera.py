"""Publishes the picture IN until a mask comes back from an adapting pair, and saves it as OUT."""

import os
import sys

import cv2
import numpy as np
import rclpy
from sensor_msgs.msg import Image

source, target, namespace = sys.argv[1:]
frame = cv2.imread(source)
height, width = frame.shape[:2]
message = Image(height=height, width=width, step=3 * width, encoding="bgr8", data=frame.tobytes())

rclpy.init(args=[])
node = rclpy.create_node("camera", namespace=namespace)
masks = []
node.create_subscription(Image, "segmentation/mask", masks.append, 1)
camera = node.create_publisher(Image, "image", 1)
# The adapter advertises its model once it is active.
while not (masks and node.count_publishers("segmentation/model")):
    for process in os.environ["NODES"].split():
        os.kill(int(process), 0)  # Raises if the node has ended.
    message.header.stamp = node.get_clock().now().to_msg()
    camera.publish(message)
    rclpy.spin_once(node, timeout_sec=0.5)
cv2.imwrite(target, np.array(masks[0].data, np.uint8).reshape(masks[0].height, masks[0].width))
