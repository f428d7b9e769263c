"""Starts real nodes and talks to them over DDS."""

import itertools
import re
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from signal import SIGKILL

import cv2
import psutil
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from roadseg_ros.demo.scene import Scene, look_at
from roadseg_ros.nodes.harness.client import Client, ros_node
from roadseg_ros.nodes.harness.graph import NodeProcess
from roadseg_ros.nodes.harness.player import frame_message
from roadseg_ros.nodes.support import topics

QUICK = {"diagnostics_period": 0.1}
QUICK_ADAPTER = {"batch": 2, "particles": 2, "niceness": 0}
OK, WARN, ERROR = 0, 1, 2

_scene = Scene()


@cache
def view(number=0):
    """The picture and the true labels at one of many places along a rendered road."""
    return _scene.render(11.0 * number, look_at(number / 200 % 1))


def picture(number=0):
    return view(number)[0]


def resized(width, height):
    return cv2.resize(picture(), (width, height))


@contextmanager
def open_rig(namespace, folder):
    with ros_node("rig", namespace) as node, ExitStack() as processes:
        yield Rig(node, folder, processes)


class Rig(Client):
    def __init__(self, node, folder, processes):
        super().__init__(node)
        self.folder, self.namespace = folder, node.get_namespace()
        self.processes = processes
        self._seconds, self._places, self._logs = (itertools.count(1) for _ in range(3))

    def start(self, name, remappings=(), environment=None, prefix=(), module=None, **parameters):
        if name == "adapter":
            parameters = {**QUICK_ADAPTER, "state_dir": self.folder / "state", **parameters}
        log = self.folder / f"{name}{next(self._logs)}.log"
        module = module or f"{name}_node"
        process = NodeProcess(
            module, self.namespace, log, QUICK | parameters, remappings, environment, prefix
        )
        self.watched.append(self.processes.enter_context(process))
        return process

    def end(self, process, signal):
        """Send a signal and return the exit status."""
        self.watched.remove(process)
        # Fast DDS holds a lock file, NAME_el, for each piece of shared memory that is its own.
        held = [file.path for file in psutil.Process(process.process.pid).open_files()]
        locks = [path for path in held if re.fullmatch("/dev/shm/fast[a-z]+_[0-9a-f]+_el", path)]
        process.process.send_signal(signal)
        status = process.process.wait(60)
        for path in (Path(name) for lock in locks for name in (lock, lock.removesuffix("_el"))):
            assert signal == SIGKILL or not path.exists(), "shared memory was left behind"
            path.unlink(missing_ok=True)
        return status

    def stamp(self):
        return next(self._seconds) * 10**9

    def mask_of(self, image):
        return self.label(image, self.stamp())

    def answer(self, message, publisher=None):
        """The mask message for `message`, which is sent until a new connection carries it."""
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        self.repeat(
            lambda: (publisher or self.camera).publish(message), lambda: stamp in self.masks
        )
        return self.masks.pop(stamp)

    def repeat(self, action, condition, what="an answer"):
        """Do `action` a few times a second until `condition` holds."""
        timer = self.node.create_timer(0.25, action)
        try:
            action()
            return self.wait_for(condition, what, 60)
        finally:
            self.node.destroy_timer(timer)

    def send_frame(self, image=None):
        image = picture(next(self._places)) if image is None else image
        self.camera.publish(frame_message(image, self.stamp()))

    def drive(self, frames):
        """Play new views, each of them a keyframe, and wait for every mask."""
        for _ in range(frames):
            self.mask_of(picture(next(self._places)))

    def adapt(self):
        """Drive on until the segmenter runs a newer model, and return its generation."""
        before = self.settle()
        for _ in range(20):
            self.drive(QUICK_ADAPTER["batch"])
            if (generation := self.settle()) > before:
                return generation
        raise AssertionError(f"no new model: {self.adapter}")

    def adapt_past_the_guard(self):
        """Drive on until the guard lets an update through."""
        for _ in range(20):
            generation = self.adapt()
            if self.adapter["guard"] == "ok":
                return generation
        raise AssertionError(f"every update is withheld: {self.adapter}")

    def settle(self):
        """Wait until the adapter is idle and the segmenter runs its model."""
        for _ in range(2):  # The first report may have been written before the last frame.
            self.status("adapter", busy="False")
        self.wait_for(
            lambda: self.segmenter.get("model_generation") == self.adapter["generation"], "the swap"
        )
        return int(self.adapter["generation"])

    def status(self, name, saying="", **expected):
        """Wait for a new diagnostics report with these values, and return it."""
        setattr(self, name, {})

        def matches():
            report = getattr(self, name)
            fits = report and saying in report["message"] and expected.items() <= report.items()
            return fits and report

        return self.wait_for(matches, f"the {name} to report {saying!r} {expected}")

    @contextmanager
    def listen(self, kind, topic, qos=topics.RELIABLE):
        messages = []
        subscription = self.node.create_subscription(kind, topic, messages.append, qos)
        try:
            yield messages
        finally:
            self.node.destroy_subscription(subscription)

    @contextmanager
    def publisher(self, kind, topic, qos=topics.RELIABLE):
        publisher = self.node.create_publisher(kind, topic, qos)
        try:
            yield publisher
        finally:
            self.node.destroy_publisher(publisher)

    @contextmanager
    def other_camera(self, kind, topic, qos=topics.RELIABLE):
        """A publisher that stands in for the rig's own camera."""
        own = self.camera.msg_type, self.camera.topic, self.camera.qos_profile
        self.node.destroy_publisher(self.camera)
        try:
            with self.publisher(kind, topic, qos) as publisher:
                yield publisher
        finally:
            self.camera = self.node.create_publisher(*own)
        self.status("segmenter", image_topic=self.camera.topic_name)
        self.answer(frame_message(picture(), self.stamp()))

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        try:
            self.wait_for(client.service_is_ready, name)
            future = client.call_async(kind.Request(**fields))
            self.wait_for(future.done, name)
            return future.result()
        finally:
            self.node.destroy_client(client)

    def trigger(self, name):
        return self.call(Trigger, f"adapter_node/{name}")

    def transition(self, name, label):
        request = {"transition": Transition(label=label)}
        return self.call(ChangeState, f"{name}_node/change_state", **request).success

    def set(self, name, **values):
        parameters = [Parameter(key, value=v).to_parameter_msg() for key, v in values.items()]
        service = f"{name}_node/set_parameters_atomically"
        return self.call(SetParametersAtomically, service, parameters=parameters).result

    @contextmanager
    def tuned(self, **changes):
        """Segmenter parameters, each given as (value, value afterwards)."""
        result = self.set("segmenter", **{key: pair[0] for key, pair in changes.items()})
        assert result.successful, result.reason
        try:
            yield
        finally:
            assert self.set("segmenter", **{k: pair[1] for k, pair in changes.items()}).successful
