"""Hours of keyframes, poses and clouds through both nodes, as fast as the adapter takes them.

    ROADSEG_DATA=... python -m benchmarks.long_run [--hours 8]

It writes its tables into docs/performance.md, and fails if memory grows, if the final model is
worse than the frozen one, or if a keyframe or a model is lost.
"""

import argparse
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil
from sensor_msgs.msg import CompressedImage, PointCloud2
from std_msgs.msg import String, UInt8MultiArray
from std_srvs.srv import Trigger

from benchmarks import scoring
from benchmarks.build_models import data_folder
from benchmarks.recorded_drives import RecordedDrive
from benchmarks.shift import POSE_RATE, POSES_A_KEYFRAME, moments
from benchmarks.tables import write_table
from benchmarks.timing import pictures
from roadseg_ros import AdaptSettings, Model, Segmenter, topic_names
from roadseg_ros.geometry import rigid
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes.harness.client import Client, ros_node
from roadseg_ros.nodes.harness.graph import NodeProcess, stay_on_this_computer
from roadseg_ros.nodes.harness.odometer import Odometer
from roadseg_ros.nodes.support import topics

PAGE = scoring.DOCS / "performance.md"
LEGS = 8
# The run is over ten times faster than life, so this saves as often in it as a vehicle would.
ADAPTER = {"save_period": 25.0, "niceness": 0}
MEASURES = ("Road IoU", "Obstacles as road")
SETS = (*scoring.STREAMS, *scoring.VEHICLES)
COLUMNS = ("Hours", "Km", "Swaps", "Segmenter, MB", "Adapter, MB", "CPU ms a keyframe", *MEASURES)
MOST_GROWTH = 5.0  # Private MB, from the second leg to the last.
MOST_LOSS = 0.3  # Points of a measure's mean. Updates are random, and move it by about so much.


class Vehicle(Client):
    """Sends the keyframes itself, which spares the segmenter the frames between them."""

    def __init__(self, node, data):
        super().__init__(node)
        self.sent, self.metres = 0, 0.0
        self._base = Model.load()
        self._moments = moments(data, Segmenter(self._base.predictor))
        self._frames, self._stamp_ns = pictures(data, "dashcam", 10), time.time_ns()
        self._odometer = Odometer(self, RecordedDrive("straight").lens)
        publisher = node.create_publisher
        self._keyframes = publisher(CompressedImage, topic_names.KEYFRAMES, topics.RELIABLE)
        self._clouds = publisher(PointCloud2, topic_names.POINTS, topics.RELIABLE)
        self._calibrations = publisher(String, topic_names.KEYFRAME_CALIBRATION, topics.LATCHED)
        self._resume, self._calibration = node.create_client(Trigger, "adapter_node/resume"), None

    def start(self, folder, processes):
        """Both nodes' processes. The segmenter's own keyframes go nowhere."""
        own = topic_names.KEYFRAMES, topic_names.KEYFRAME_CALIBRATION
        options = {
            "segmenter_node": {"remappings": [f"{name}:=unused/{name}" for name in own]},
            "adapter_node": {"parameters": {"state_dir": folder, **ADAPTER}},
        }
        for name, given in options.items():
            node = NodeProcess(name, self.node.get_namespace(), folder / f"{name}.log", **given)
            self.watched.append(processes.enter_context(node))
        self.wait_for_nodes(adapter=False)
        inputs = self._keyframes, self._clouds, self._calibrations
        self.wait_for(lambda: all(p.get_subscription_count() for p in inputs), "the adapter", 600)
        self.wait_for(self._resume.service_is_ready, "the adapter's services")
        return [psutil.Process(node.process.pid) for node in self.watched]

    def drive(self, keyframes):
        """Yields after each keyframe. The segmenter labels a 720p frame for each batch."""
        for moment in islice(self._moments, keyframes):
            self._send(moment)
            batches, left = divmod(self.sent, AdaptSettings().batch)
            if not left:
                self.label(self._frames[batches % len(self._frames)], self._stamp_ns)
            yield

    def model(self):
        """The adapter's model, once it has learned all and the segmenter has taken that."""
        self.wait_for_adapter()
        heard = []
        listener = self.node.create_subscription(
            UInt8MultiArray, topic_names.MODEL, heard.append, topics.LATCHED
        )
        data = self.wait_for(lambda: heard, "the model")[-1].data.tobytes()
        self.node.destroy_subscription(listener)
        return self._base.with_predictor(Predictor.from_bytes(data, self._base.predictor))

    def adapter_caught_up(self):
        self.segmenter["keyframes_sent"] = str(self.sent)
        return "model_generation" in self.segmenter and super().adapter_caught_up()

    def _send(self, moment):
        if moment.calibration != self._calibration:
            self._calibration = moment.calibration
            self._calibrations.publish(topics.calibration_message(moment.calibration))
            self._keep_pace()
        for pose in moment.poses:
            self._stamp_ns += 10**9 // POSE_RATE
            turn = rigid.quaternion(*rigid.angles(pose))
            self._odometer.publish((*pose[:3, 3], *turn), self._stamp_ns)
        for topic, message in ((self._clouds, moment.cloud), (self._keyframes, moment.keyframe)):
            if message is not None:
                stamp = message.header.stamp
                stamp.sec, stamp.nanosec = divmod(self._stamp_ns, 10**9)
                topic.publish(message)
        self.sent, self.metres = self.sent + 1, float(np.linalg.norm(pose[:3, 3]))
        self._keep_pace()

    def _keep_pace(self):
        """A service of the adapter answers only when the work under way is done."""
        self.wait_for(self._resume.call_async(Trigger.Request()).done, "the adapter", 600)


def score(model):
    """Percentages (sets, measures), with NaN where a set's labels cannot give one."""
    scores = {name: scoring.frozen(model, scoring.frames(name)) for name in SETS}
    return np.array([[scoring.measured(n, m, [s]) for m in MEASURES] for n, s in scores.items()])


def megabytes(node):
    """Private and all resident memory. The rest is libraries, and DDS's shared segments."""
    memory = node.memory_info()
    return (memory.rss - memory.shared) / 1e6, memory.rss / 1e6


def measure(vehicle, nodes, keyframes):
    """Drive one leg. Each node's median private and peak resident MB, and the adapter's CPU ms."""
    before = sum(nodes[-1].cpu_times()[:2])
    private, resident = np.array([list(map(megabytes, nodes)) for _ in vehicle.drive(keyframes)]).T
    seconds = sum(nodes[-1].cpu_times()[:2]) - before
    return np.median(private, axis=1), resident.max(axis=1), 1e3 * seconds / keyframes


def find_failures(vehicle, memory, frozen, adapted):
    adapter, segmenter = vehicle.adapter, vehicle.segmenter
    iou, obstacles = np.nanmean(adapted - frozen, axis=0)
    checks = {
        "memory grew": (memory[-1] - memory[1] > MOST_GROWTH).any(),
        "road IoU fell": iou < -MOST_LOSS,
        "more obstacles are called road": obstacles > MOST_LOSS,
        "keyframes were lost": int(adapter["keyframes_dropped"])
        + int(adapter["keyframes_refused"]),
        "models were lost": int(segmenter["model_swaps"]) < int(adapter["generation"]),
        "the adapter warns": adapter["level"] and adapter["guard"] == "ok",
    }
    return [failure for failure, failed in checks.items() if failed]


def write_scores(frozen, adapted):
    pairs = np.stack([frozen, adapted], axis=2)
    rows = [
        [name, *("" if np.isnan(old) else f"{old:.1f} → {new:.1f}" for old, new in row)]
        for name, row in zip((*SETS, "Mean"), (*pairs, np.nanmean(pairs, axis=0)))
    ]
    write_table(PAGE, "long_run_scores", ["Set", *MEASURES], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--hours", type=float, default=8.0)
    hours = parser.parse_args().hours
    each_leg = round(hours * 3600 * POSE_RATE / POSES_A_KEYFRAME / LEGS)
    if each_leg < 1:
        parser.error(f"{hours} hours are too few for {LEGS} keyframes")
    cv2.setNumThreads(1)
    stay_on_this_computer()
    frozen, rows, memory = score(Model.load()), [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        ros_node("vehicle", f"/bench_{uuid.uuid4().hex[:8]}") as node,
        ExitStack() as stack,
    ):
        vehicle = Vehicle(node, data_folder())
        nodes = vehicle.start(Path(folder), stack)
        for leg in range(1, LEGS + 1):
            medians, peaks, milliseconds = measure(vehicle, nodes, each_leg)
            memory.append(medians)
            adapted = score(vehicle.model())
            row = [f"{hours * leg / LEGS:g}", f"{vehicle.metres / 1e3:.0f}"]
            row += [vehicle.segmenter["model_swaps"]]
            row += [f"{median:.0f} ({peak:.0f})" for median, peak in zip(medians, peaks)]
            row += [f"{milliseconds:.0f}", *(f"{mean:.1f}" for mean in np.nanmean(adapted, axis=0))]
            rows.append(row)
            # After each leg, so that a run that is cut short leaves what it has measured.
            write_table(PAGE, "long_run", COLUMNS, rows)
            write_scores(frozen, adapted)
    print(f"\nThe adapter: {vehicle.adapter}")
    return "; ".join(find_failures(vehicle, memory, frozen, adapted)) or None


if __name__ == "__main__":
    sys.exit(main())
