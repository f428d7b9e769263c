"""`roadseg segment` beside reading, decoding and writing alone, and `--help` beside bare Python.

Run: python -m benchmarks.command_line DATA
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import cv2
import numpy as np

from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.io.frames.opening import open_source
from roadseg_ros.io.pipeline import run_pipeline
from roadseg_ros.io.writers.outputs import choose_format, open_output
from roadseg_ros.io.writers.video import VideoWriter

SHORT, LONG = 60, 600  # frames of 1280×720
DISTINCT = 20  # results that the baseline writes in turn
ROADSEG = [sys.executable, "-m", "roadseg_ros.cli.main"]
COPY = [sys.executable, "-c", f"import sys, {__spec__.name} as m; m.copy(*sys.argv[1:])"]
# The child is started by a small Python, because it inherits its parent's peak memory.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def copy(source_path: str, output: str, results: str) -> None:
    """The baseline: the command's own reader, writer and threads, given finished labels."""
    ready = cycle(SimpleNamespace(labels=a, confidence=b) for a, b in np.load(results))
    with open_source(source_path) as source:
        kind = choose_format(Path(output), source)
        with open_output(Path(output), kind, source, ROAD_SCENE) as write:
            run_pipeline(source, lambda _: next(ready), write)


def measure(*command: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a command."""
    output = subprocess.check_output(
        [sys.executable, "-c", METER, *map(str, command)], cwd=Path(__file__).parents[1]
    )
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def make_folder(path: Path, frames: list[np.ndarray], count: int) -> None:
    path.mkdir()
    for number, jpeg in enumerate(islice(cycle(map(_jpeg, frames)), count)):
        (path / f"{number}.jpg").write_bytes(jpeg)


def make_video(path: Path, frames: list[np.ndarray], count: int) -> None:
    with VideoWriter(path, 30) as video:
        for frame in islice(cycle(frames), count):
            video.write(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))


def make_bag(path: Path, frames: list[np.ndarray], count: int) -> None:
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store, kind = get_typestore(Stores.ROS2_JAZZY), "sensor_msgs/msg/CompressedImage"
    stamp = store.types["builtin_interfaces/msg/Time"](0, 0)
    header = store.types["std_msgs/msg/Header"](stamp, "camera")
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        connection = bag.add_connection("/camera/compressed", kind, typestore=store)
        for number, jpeg in enumerate(islice(cycle(map(_jpeg, frames)), count)):
            message = store.serialize_cdr(store.types[kind](header, "jpeg", jpeg), kind)
            bag.write(connection, number * 10**9 // 30, message)


def _jpeg(frame: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", frame)[1].ravel()


def rows(data: Path) -> Iterator[tuple[str, str, str, str]]:
    """What was measured, beside what, the result and the target."""
    from roadseg_ros import Segmenter

    with open_source(data / "videos/test_video.mp4") as source:
        frames = [frame.image for frame in source]
    results = map(Segmenter.load().segment, frames[:DISTINCT])  # also fills numba's cache
    with TemporaryDirectory() as scratch:
        ready = Path(scratch, "results.npy")
        np.save(ready, [(result.labels, result.confidence) for result in results])
        for name, suffix, make in [
            ("JPEG bag", "", make_bag),
            ("video", ".mp4", make_video),
            ("JPEG folder", "", make_folder),
        ]:
            runs = []
            for count in (SHORT, LONG):
                given, ours, theirs = (Path(scratch, f"{name}{count}{n}{suffix}") for n in "abc")
                make(given, frames, count)
                runs.append(measure(*ROADSEG, "segment", given, "-o", ours, "--adapt=none"))
                runs.append(measure(*COPY, given, theirs, ready))
            yield from _segment_rows(name, *runs)
    yield _help_row()


def _segment_rows(name: str, *runs: tuple[float, float]) -> Iterator[tuple[str, str, str, str]]:
    (short, short_memory), (short_alone, _), (long, long_memory), (long_alone, _) = runs
    each, each_alone = (
        1e3 * seconds / (LONG - SHORT) for seconds in (long - short, long_alone - short_alone)
    )
    yield (
        f"`roadseg segment --adapt none`, {name}, {LONG} frames of 720p",
        "Reading, decoding and writing alone",
        f"{long / long_alone:.2f}× ({long:.1f} s, {long_alone:.1f} s); "
        f"without start-up {each / each_alone:.2f}× ({each:.1f} ms a frame, {each_alone:.1f} ms)",
        "At most 1.5×",
    )
    yield (
        "Its peak memory",
        f"{SHORT} frames",
        f"{long_memory / short_memory:.2f}× ({long_memory:.0f} MB, {short_memory:.0f} MB)",
        "Flat",
    )


def _help_row() -> tuple[str, str, str, str]:
    ours, bare = (
        min(measure(*command)[0] for _ in range(5))
        for command in ([*ROADSEG, "--help"], [sys.executable, "-c", ""])
    )
    return "`roadseg --help`", "Bare Python", f"{ours - bare:.2f} s more", "At most 0.3 s more"


if __name__ == "__main__":
    for row in rows(Path(sys.argv[1]).resolve()):
        print(" | ".join(row), flush=True)
