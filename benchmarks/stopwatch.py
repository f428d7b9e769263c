"""A camera that plays real frames to the nodes, and times their masks."""

import itertools
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from roadseg_ros.nodes.harness.client import Client, ros_node
from roadseg_ros.nodes.harness.graph import NodeProcess, stay_on_this_computer
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.topic_names import TF, TF_STATIC

STREAMS = ("offroad-mixed", "paved-day", "dashcam", "offroad-drive", "paved-dusk")
HOLD = 0.5  # Seconds for which a picture is shown, so that each keyframe is a new one.


class Stopwatch(Client):
    def __init__(self, node, data, folder, processes):
        super().__init__(node)
        self.folder, self._processes = folder, processes
        self._files = itertools.cycle(
            path for name in STREAMS for path in sorted((data / name / "images").iterdir())
        )
        self._sent, self._latencies = {}, []
        self.on_frame = lambda header: None

    def start(self, name, environment=None, **parameters):
        parameters["state_dir"] = self.folder
        namespace, log = self.node.get_namespace(), self.folder / f"{name}.log"
        own_tf = [f"{topic}:={topic[1:]}" for topic in (TF, TF_STATIC)]  # Not a real robot's.
        process = NodeProcess(name, namespace, log, parameters, own_tf, environment)
        self.watched.append(self._processes.enter_context(process))
        return process

    def on_mask(self, message):
        if sent := self._sent.pop((message.header.stamp.sec, message.header.stamp.nanosec), None):
            self._latencies.append(time.perf_counter() - sent)

    def wait_for_first_mask(self, size, timeout=600):
        frame, self._latencies = self._next_picture(size), []
        timer = self.node.create_timer(1 / 30, lambda: self._send(frame))
        self.wait_for(lambda: self._latencies, "the first mask", timeout)
        self.node.destroy_timer(timer)

    def play(self, size, rate, seconds):
        """The number of frames sent, and the latency in seconds of each that was answered."""
        self._sent, self._latencies = {}, []
        frame, count = self._next_picture(size), round(rate * seconds)
        due = time.perf_counter()
        for number in range(1, count + 1):
            self._send(frame)
            due = max(due + 1 / rate, time.perf_counter() + 0.5 / rate)
            change = number % round(HOLD * rate) == 0
            while (left := due - time.perf_counter()) > 0:
                self.executor.spin_once(timeout_sec=left)
                # Only once the mask is here, or the decoding would count as latency.
                if change and self._last not in self._sent:
                    frame, change = self._next_picture(size), False
        grace = time.perf_counter() + 1
        self.wait_for(lambda: self._last not in self._sent or time.perf_counter() > grace, "")
        return count, self._latencies

    def _next_picture(self, size):
        return frame_message(cv2.resize(cv2.imread(str(next(self._files))), size), 0)

    def _send(self, frame):
        frame.header.stamp = self.node.get_clock().now().to_msg()
        self._last = frame.header.stamp.sec, frame.header.stamp.nanosec
        # Without any sensor noise, the camera would count as frozen.
        frame.data[0] = (frame.data[0] + 1) % 256
        self.on_frame(frame.header)
        self._sent[self._last] = time.perf_counter()
        self.camera.publish(frame)


@contextmanager
def stopwatch(data):
    stay_on_this_computer()
    with (
        tempfile.TemporaryDirectory() as folder,
        ros_node("camera", f"/bench_{uuid.uuid4().hex[:8]}") as node,
        ExitStack() as processes,
    ):
        yield Stopwatch(node, data, Path(folder), processes)
