"""Check that two computers give the same masks for a recording, frozen and adapting.

python -m benchmarks.same_masks write RECORDING masks.npz     # on one computer
python -m benchmarks.same_masks compare RECORDING masks.npz   # on the other
"""

import argparse
import platform
import sys

import numpy as np

from benchmarks.tables import format_table
from roadseg_ros import AdaptiveSegmenter, AdaptSettings, Model
from roadseg_ros.io.frames.opening import open_source

RULES = {"frozen": "none", "adapting": "bayes"}
LEAST_AGREEMENT = 99.0  # Percent of all pixels.


def label(recording, rule):
    stream = AdaptiveSegmenter(Model.load(), AdaptSettings(adapt=rule))
    with open_source(recording) as source:
        return np.array([stream.process(frame.image).labels for frame in source])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["write", "compare"])
    parser.add_argument("recording", help="A short bag, video or folder, with frames of one size")
    parser.add_argument("file")
    args = parser.parse_args()

    masks = {name: label(args.recording, rule) for name, rule in RULES.items()}
    if args.action == "write":
        np.savez_compressed(args.file, **masks)
        return
    with np.load(args.file) as other:
        same = {name: 100 * (masks[name] == other[name]).mean(axis=(1, 2)) for name in masks}
    rows = [[name, f"{each.mean():.3f}", f"{each.min():.2f}"] for name, each in same.items()]
    print(format_table([platform.machine(), "Pixels that agree, %", "In the worst frame"], rows))
    sys.exit(any(each.mean() < LEAST_AGREEMENT for each in same.values()))


if __name__ == "__main__":
    main()
