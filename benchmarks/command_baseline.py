"""What `roadseg segment` and `pick` are timed beside: their own reader and writer, and no model.

python -m benchmarks.command_baseline INPUT [OUTPUT RESULTS [sensors]]
"""

import sys
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.io.frames.opening import open_source
from roadseg_ros.io.pipeline import run_pipeline
from roadseg_ros.io.writers.outputs import choose_format, open_output


def read(path):
    with open_source(path) as source:
        for _ in source:
            pass


def copy(path, output, results, sensors=None):
    """Write the finished labels of `results` in turn, as if they were those of the frames."""
    ready = cycle(SimpleNamespace(labels=a, confidence=b) for a, b in np.load(results))
    with open_source(path) as source:
        if sensors:
            source.read_sensors()
        kind = choose_format(Path(output), source)
        with open_output(Path(output), kind, source, ROAD_SCENE) as write:
            run_pipeline(source, lambda _: next(ready), write)


if __name__ == "__main__":
    (copy if sys.argv[2:] else read)(*sys.argv[1:])
