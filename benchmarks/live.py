"""The live nodes: latency over DDS, the segmenter's CPU, and the time to the first mask.

ROADSEG_DATA=... python -m benchmarks.live
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.build_models import data_folder
from benchmarks.stopwatch import stopwatch

HD = (1280, 720)
# Size, frames a second, and seconds for the segmenter. 4K at 30 Hz would be 750 MB/s.
CASES = (((640, 480), 30, 8), (HD, 30, 30), ((1920, 1080), 30, 8), ((3840, 2160), 10, 8))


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


def start_rows(data):
    def import_time():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import rclpy, numba, cv2"], check=True)
        return time.perf_counter() - start

    def first_mask_time(cold):
        with stopwatch(data) as watch:
            start = time.perf_counter()
            cache = {"NUMBA_CACHE_DIR": str(watch.folder / "empty")} if cold else {}
            watch.start("segmenter_node", cache)
            watch.wait_for_first_mask(HD)
            return time.perf_counter() - start

    floor = np.median([import_time() for _ in range(3)])
    beside = f"`import rclpy, numba, cv2`: {floor:.1f} s"
    warm = np.median([first_mask_time(cold=False) for _ in range(3)])
    yield "Start to first mask, warm cache", beside, f"{warm - floor:+.1f} s", "at most +2 s"
    yield "Start to first mask, cold cache", beside, f"{first_mask_time(True) - floor:+.1f} s", ""


def rows(data: Path):
    """(what, beside, measured, target) for each row of the table."""
    yield from latency_rows(data)
    yield from start_rows(data)


def _python_path():
    return os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.getenv("PYTHONPATH")]))


if __name__ == "__main__":
    for row in rows(data_folder()):
        print(" | ".join(row), flush=True)
