"""The processor time that the outputs on the ground add to a frame, in the real node."""

from __future__ import annotations

import itertools
import time
import uuid

import numpy as np
import rclpy
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2

from roadseg_ros import Model, Segmenter, topic_names
from roadseg_ros.demo import scene
from roadseg_ros.health.monitor import RATE, HealthMonitor
from roadseg_ros.nodes.harness.graph import stay_on_this_computer
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.nodes.segmenter.node import SegmenterNode
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.tuning import tune_this_process

FRAME_RATE, METRES_A_FRAME, ROUNDS = 30, 0.3, 5
KINDS = {
    topic_names.GRID: OccupancyGrid,
    topic_names.SCAN: LaserScan,
    topic_names.OBSTACLES: PointCloud2,
    topic_names.COSTMAP: OccupancyGrid,
}
CASES = {
    "`scan` and `obstacles`": (topic_names.SCAN, topic_names.OBSTACLES),
    "`costmap`": (topic_names.COSTMAP,),
    "`grid`": (topic_names.GRID,),
    "All but `grid`, as for Nav2": tuple(KINDS)[1:],
    "All four": tuple(KINDS),
}


class Bench:
    """The node runs on this thread, whose own clock other processes do not disturb."""

    def __init__(self, frames: list[np.ndarray]) -> None:
        self._frames, self._numbers = frames, itertools.count(1)
        self._node, self._other = SegmenterNode(), rclpy.create_node("bench")
        self._node.start()
        self._node._camera.frames.burst = 0  # It would wait for frames that this thread sends.
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._camera = self._other.create_publisher(Image, topic_names.IMAGE, topics.RELIABLE)
        self._odometry = self._other.create_publisher(Odometry, topic_names.ODOM, topics.RELIABLE)
        self._info = self._other.create_publisher(CameraInfo, topic_names.CAMERA_INFO, 1)
        self._other.create_subscription(Image, topic_names.MASK, lambda _: None, 1)

    def measure(self, names: tuple[str, ...]) -> list[float]:
        other = self._other
        listening = [other.create_subscription(KINDS[n], n, lambda _: None, 1) for n in names]
        self._node.report()  # It subscribes to what those outputs need.
        seconds = [self._play(frame) for frame in self._frames]
        assert self._node.report().values["ground"] == ("ok" if names else "not subscribed")
        for subscription in listening:
            other.destroy_subscription(subscription)
        return seconds[2:]

    def _play(self, frame: np.ndarray) -> float:
        number = next(self._numbers)
        image = frame_message(frame, number * 10**9 // FRAME_RATE)
        odometry = Odometry(child_frame_id="base_footprint")
        odometry.header.stamp, odometry.header.frame_id = image.header.stamp, "odom"
        odometry.pose.pose.position.x = number * METRES_A_FRAME
        info = CameraInfo(width=scene.WIDTH, height=scene.HEIGHT)
        info.k = [scene.FOCAL, 0.0, 320.0, 0.0, scene.FOCAL, scene.HORIZON - 0.5, 0.0, 0.0, 1.0]
        self._odometry.publish(odometry)
        self._info.publish(info)
        self._camera.publish(image)
        start = time.thread_time()
        self._executor.spin_once(timeout_sec=1.0)
        self._executor.spin_once(timeout_sec=0)  # A timer may have taken the frame's turn.
        return time.thread_time() - start


def time_rows(model_name: str) -> list[list[str]]:
    road = scene.Scene()
    frames = [road.render(i * METRES_A_FRAME, scene.LOOKS[0])[0] for i in range(24)]
    stay_on_this_computer()
    tune_this_process()
    values = [f"model:={model_name}", f"camera_height:={scene.CAMERA_HEIGHT}"]
    arguments = [part for value in values for part in ("-p", value)]
    rclpy.init(args=["--ros-args", "-r", f"__ns:=/bench_{uuid.uuid4().hex[:8]}", *arguments])
    bench, seconds = Bench(frames), {names: [] for names in [(), *CASES.values()]}
    for _, names in itertools.product(range(ROUNDS), seconds):
        seconds[names] += bench.measure(names)
    rclpy.shutdown()
    base = np.median(seconds[()])
    rows = {"The mask alone": base}
    rows |= {f"+ {title}": np.median(seconds[names]) - base for title, names in CASES.items()}
    rows[f"+ the health checks, at {FRAME_RATE} Hz"] = _health(model_name, frames)
    return [[title, f"{1e3 * value:.2f}"] for title, value in rows.items()]


def _health(model_name: str, frames: list[np.ndarray]) -> float:
    model = Model.load(model_name)
    segmenter, monitor = Segmenter(model.predictor), HealthMonitor(model)
    start = time.thread_time()
    for frame in frames:
        monitor.look(segmenter.keyframe(frame), model.predictor)
    return (time.thread_time() - start) / len(frames) * RATE / FRAME_RATE
