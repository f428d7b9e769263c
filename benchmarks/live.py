"""The live nodes: latency over DDS, the segmenter's CPU, and the time to the first mask.

ROADSEG_DATA=... python -m benchmarks.live
"""

import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.build_models import data_folder
from benchmarks.stopwatch import stopwatch

ROOT = Path(__file__).parents[1]
HD = (1280, 720)
# Size, frames a second, and seconds for the segmenter. 4K at 30 Hz would be 750 MB/s.
CASES = (((640, 480), 30, 8), (HD, 30, 20), ((1920, 1080), 30, 8), ((3840, 2160), 10, 8))


def measure(watch, node, size, rate, seconds):
    """Median and 99th percentile in ms, the share answered, and the node's share of a core."""
    watch.wait_for_first_mask(size)
    watch.play(size, rate, 1)
    process = psutil.Process(node.process.pid)
    process.cpu_percent()
    sent, latencies = watch.play(size, rate, seconds)
    median, tail = np.percentile(latencies or [np.nan], [50, 99]) * 1e3
    return median, tail, len(latencies) / sent, process.cpu_percent()


def latency_rows(data):
    with stopwatch(data) as watch:
        blank = watch.start("benchmarks.blank_node", {"PYTHONPATH": _python_path()})
        floors = [measure(watch, blank, size, rate, seconds / 2) for size, rate, seconds in CASES]
    with stopwatch(data) as watch:
        segmenter = watch.start("segmenter_node")
        watch.start("adapter_node")
        watch.wait_for_nodes()
        for (size, rate, seconds), floor in zip(CASES, floors):
            swaps = int(watch.segmenter["model_swaps"])
            median, tail, answered, cpu = measure(watch, segmenter, size, rate, seconds)
            swaps = int(watch.segmenter["model_swaps"]) - swaps
            case = f"{size[0]}×{size[1]} at {rate} Hz"
            yield (
                f"Camera publish to mask, {case}, adapter running",
                f"A blank-mask node: median {floor[0]:.1f} ms, 99th percentile {floor[1]:.1f} ms",
                f"median {median - floor[0]:+.1f} ms, 99th percentile {tail - floor[1]:+.1f} ms; "
                f"{answered:.1%} answered, {swaps} swaps",
                "at most +5 ms and +12 ms" if size == HD else "",
            )
            if size == HD:
                beside = f"One core (a blank-mask node takes {floor[3]:.0f}%)"
                yield f"Segmenter process, {case}", beside, f"{cpu:.0f}%", "at most 20%"
    yield _driving_row(data)


def _driving_row(data):
    from benchmarks.live_vehicle import TF_RATE, TRANSFORMS, LiveVehicle

    with stopwatch(data) as watch:
        segmenter, vehicle = watch.start("segmenter_node"), LiveVehicle(watch, HD)
        watch.start("adapter_node")
        watch.wait_for_nodes()
        watch.wait_for_first_mask(HD)
        watch.play(HD, 30, 2)  # The first frames make the ground's tables.
        process, before = psutil.Process(segmenter.process.pid), vehicle.costmaps
        process.cpu_percent()
        sent, answers = watch.play(HD, 30, 20)
        cpu, costmaps = process.cpu_percent(), vehicle.costmaps - before
        assert vehicle.sees_ground and costmaps > len(answers) / 2, (costmaps, watch.segmenter)
    return (
        f"Segmenter process, 1280×720 at 30 Hz, with CameraInfo, {TRANSFORMS} transforms "
        f"at {TF_RATE} Hz and the costmap subscribed",
        "One core",
        f"{cpu:.0f}%; {len(answers)} masks and {costmaps} costmaps for {sent} frames",
        "at most 25%",
    )


def start_rows(data):
    def import_time():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import rclpy, numba, cv2"], check=True)
        return time.perf_counter() - start

    def first_mask_time(environment):
        with stopwatch(data) as watch:
            start = time.perf_counter()
            watch.start("segmenter_node", environment)
            watch.wait_for_first_mask(HD)
            return time.perf_counter() - start

    floor = np.median([import_time() for _ in range(3)])
    beside = f"`import rclpy, numba, cv2`: {floor:.1f} s"
    warm = np.median([first_mask_time({}) for _ in range(3)])
    yield "Start to first mask, warm cache", beside, f"{warm - floor:+.1f} s", "at most +2 s"
    with TemporaryDirectory() as cache:
        environment, start = {"NUMBA_CACHE_DIR": cache}, time.perf_counter()
        setup = [sys.executable, "-m", "roadseg_ros.cli.main", "setup"]
        subprocess.run(setup, env=os.environ | environment, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        yield (
            "First start after `roadseg setup`, from an empty cache",
            beside,
            f"{first_mask_time(environment) - floor:+.1f} s; `setup` takes {seconds:.0f} s",
            "5 s",
        )
    with TemporaryDirectory() as cache:
        cold = first_mask_time({"NUMBA_CACHE_DIR": cache})
    yield "First start without `roadseg setup`", beside, f"{cold - floor:+.1f} s", ""


def rows(data: Path):
    """(what, beside, measured, target) for each row of the table."""
    sys.path.append(
        str(ROOT / "test/ros")
    )  # The wheels of ROS lack tf2_msgs, which the tests build.
    import_module("generated").provide(Path(sys.prefix, "generated_messages"))
    yield from latency_rows(data)
    yield from start_rows(data)


def _python_path():
    return os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))


if __name__ == "__main__":
    for row in rows(data_folder()):
        print(" | ".join(row), flush=True)
