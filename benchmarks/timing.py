"""Timing things side by side, so that a change of the machine's mood hits them alike."""

import time

import cv2
import numpy as np


def side_by_side(jobs, inputs, rounds=5):
    """Each job's median seconds for one input. A job's input is copied just before its turn."""
    times = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            for original in inputs:
                fresh = original.copy()  # As a camera driver or a decoder would have written it.
                start = time.perf_counter()
                job(fresh)
                times[name].append(time.perf_counter() - start)
    return {name: np.median(seconds[len(inputs) :]) for name, seconds in times.items()}


def once(job, *arguments):
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    return job(*arguments), time.perf_counter() - start


def pictures(data, name, step=1):
    """Every `step`-th picture of a set."""
    return [cv2.imread(str(path)) for path in sorted((data / name / "images").iterdir())[::step]]


def onnx_session(model_bytes):
    """ONNX Runtime on one thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model_bytes, options, ["CPUExecutionProvider"])
