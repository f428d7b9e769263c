"""A long run of both nodes at 720p and 30 Hz, with default settings, on real frames.

ROADSEG_DATA=... python -m benchmarks.soak --minutes 30
"""

import argparse
import sys

import numpy as np
import psutil

from benchmarks.build_models import data_folder
from benchmarks.stopwatch import stopwatch

SIZE, RATE, SAMPLES = (1280, 720), 30, 15


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument(
        "--teacher", action="store_true", help="the adapter has no memory limit then"
    )
    args = parser.parse_args()
    with stopwatch(data_folder()) as watch:
        nodes = [watch.start("segmenter_node"), watch.start("adapter_node", teacher=args.teacher)]
        processes = [psutil.Process(node.process.pid) for node in nodes]
        watch.wait_for_nodes()
        watch.wait_for_first_mask(SIZE)
        print("| Minute | Answered | Swaps | Segmenter MB | Adapter MB | Segmenter | Adapter |")
        print("|---" * 7 + "|")
        sent, latencies, memory = 0, [], []
        for process in processes:
            process.cpu_percent()
        for sample in range(1, SAMPLES + 1):
            count, answers = watch.play(SIZE, RATE, args.minutes * 60 / SAMPLES)
            sent, latencies = sent + count, latencies + answers
            for node in nodes:
                node.check()
            # Resident memory, which includes the shared memory that frames pass through.
            memory.append([process.memory_info().rss / 1e6 for process in processes])
            cells = [f"{args.minutes * sample / SAMPLES:.1f}", f"{len(answers) / count:.2%}"]
            cells += [watch.segmenter["model_swaps"], *(f"{size:.0f}" for size in memory[-1])]
            cells += [f"{process.cpu_percent():.0f}% CPU" for process in processes]
            print(f"| {' | '.join(cells)} |", flush=True)
    answered, peak = len(latencies) / sent, np.max(memory, axis=0)
    growth = np.subtract(memory[-1], memory[SAMPLES // 3])
    median, tail = np.percentile(latencies, [50, 99]) * 1e3
    print(f"\nAnswered {len(latencies)} of {sent} frames, {answered:.2%} (target: 99.5%).")
    print(f"Latency: median {median:.1f} ms, 99th percentile {tail:.1f} ms.")
    print(f"Generation {watch.segmenter['model_generation']}; the adapter: {watch.adapter}")
    print(f"Peak memory: {peak[0]:.0f} and {peak[1]:.0f} MB (targets: 400 and 700).")
    print(f"Growth after the first third: {growth[0]:+.0f} and {growth[1]:+.0f} MB.")
    return int(answered < 0.995 or peak[0] > 400 or (peak[1] > 700 and not args.teacher))


if __name__ == "__main__":
    sys.exit(main())
