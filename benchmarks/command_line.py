"""`roadseg segment` and `pick` beside reading and writing alone, and `--help` beside bare Python.

Run: python -m benchmarks.command_line DATA
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.command_inputs import RATE, make_bag, make_drive, make_folder, make_video
from benchmarks.timing import pictures
from roadseg_ros import Segmenter
from roadseg_ros.io.frames.opening import open_source

DISTINCT = 20  # results that the baseline writes in turn
FROZEN, ADAPTING, PICK = "segment --adapt none", "segment", "pick"
ROADSEG = [sys.executable, "-m", "roadseg_ros.cli.main"]
BASELINE = [sys.executable, "-m", "benchmarks.command_baseline"]
# The child is started by a small Python, because it inherits its parent's peak memory.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""

Row = tuple[str, str, str, str]


class Case(NamedTuple):
    name: str
    make: Callable[[Path, list[np.ndarray], int], None]
    count: int  # Frames. A tenth of them shows what start-up costs, and whether memory grows.
    commands: tuple[str, ...]
    size: tuple[int, int] = (1280, 720)


CASES = (
    Case("JPEG bag", make_bag, 600, (FROZEN, PICK)),
    Case("video", make_video, 600, (FROZEN, PICK)),
    Case("JPEG folder", make_folder, 600, (FROZEN, PICK)),
    Case("bag with TF and clouds", make_drive, 3000, (FROZEN, ADAPTING, PICK)),
    Case("bag with TF and clouds", make_drive, 1500, (FROZEN, ADAPTING, PICK), (320, 240)),
)


class Run(NamedTuple):
    seconds: float
    megabytes: float
    said: str


def measure(*command: object) -> Run:
    """The time and the peak memory of a command."""
    meter = [sys.executable, "-c", METER, *map(str, command)]
    output = subprocess.check_output(meter, cwd=Path(__file__).parents[1], text=True)
    return Run(*map(float, output.split()[-2:]), output)


def rows(data: Path) -> Iterator[Row]:
    """What was measured, beside what, the result and the target."""
    measure(*ROADSEG, "setup")
    with open_source(data / "videos/test_video.mp4") as source:
        clip = [frame.image for frame in source]
    for case in CASES:
        if case.make is make_drive:  # The clip is too short to learn from, or to pick from.
            stills = (cv2.resize(picture, case.size) for picture in pictures(data, "dashcam"))
            yield from _case_rows(case, [still for still in stills for _ in range(RATE // 2)])
        else:
            yield from _case_rows(case, clip)
    yield _help_row()


def _case_rows(case: Case, frames: list[np.ndarray]) -> Iterator[Row]:
    suffix = ".mp4" if case.make is make_video else ""
    runs: dict[str, list[Run]] = {command: [] for command in case.commands}
    for count in (case.count // 10, case.count):
        with TemporaryDirectory() as scratch:
            given, ready = Path(scratch, f"input{suffix}"), Path(scratch, "results.npy")
            case.make(given, frames, count)
            results = map(Segmenter.load().segment, frames[:: len(frames) // DISTINCT][:DISTINCT])
            np.save(ready, [(result.labels, result.confidence) for result in results])
            for command in case.commands:
                runs[command] += _side_by_side(command, given, ready)
    width, height = case.size
    for command, (short, short_alone, long, long_alone) in runs.items():
        assert command != ADAPTING or "Source range: in use" in long.said, long.said
        each, each_alone = (
            1e3 * (b.seconds - a.seconds) / (case.count - case.count // 10)
            for a, b in ((short, long), (short_alone, long_alone))
        )
        yield (
            f"`roadseg {command}`, {case.name}, {case.count} frames of {width}×{height}",
            f"{'Reading' if command == PICK else 'Reading and writing'}: "
            f"{long_alone.seconds:.1f} s, {each_alone:.1f} ms a frame",
            f"{long.seconds / long_alone.seconds:.2f}×, without start-up {each / each_alone:.2f}×; "
            f"{long.megabytes:.0f} MB, {long.megabytes / short.megabytes:.2f}× that of a tenth",
            "At most 1.5×; flat",
        )


def _side_by_side(command: str, given: Path, ready: Path) -> list[Run]:
    folder = given.with_name("outputs")
    folder.mkdir()
    ours, theirs = (folder / f"{name}{'' if command == PICK else given.suffix}" for name in "ab")
    written = {PICK: [], FROZEN: [theirs, ready], ADAPTING: [theirs, ready, "sensors"]}[command]
    runs = [
        measure(*ROADSEG, *command.split(), given, "-o", ours),
        measure(*BASELINE, given, *written),
    ]
    shutil.rmtree(folder)
    return runs


def _help_row() -> Row:
    ours, bare = (
        min(measure(*command).seconds for _ in range(5))
        for command in ([*ROADSEG, "--help"], [sys.executable, "-c", ""])
    )
    return "`roadseg --help`", "Bare Python", f"{ours - bare:.2f} s more", "At most 0.3 s more"


if __name__ == "__main__":
    for row in rows(Path(sys.argv[1]).resolve()):
        print(" | ".join(row), flush=True)
