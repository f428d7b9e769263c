"""Measure the tables of docs/performance.md, on a machine that does nothing else.

ROADSEG_DATA=... python -m benchmarks.speed [segmenting] [learning] [live] [command_line]
"""

import sys
from importlib import import_module
from pathlib import Path

import cv2

from benchmarks.build_models import data_folder
from benchmarks.tables import write_table

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

if __name__ == "__main__":
    cv2.setNumThreads(1)
    for part in sys.argv[1:] or ("segmenting", "learning", "live", "command_line"):
        rows = import_module(f"benchmarks.{part}").rows(data_folder())
        write_table(PAGE, part, ["What", "Beside", "Measured", "Target"], rows)
