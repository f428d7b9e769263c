import os
import subprocess
import sys

from benchmarks.recorded_drives import RecordedDrive

PROGRAM = """
import gc, sys
from numba.core.registry import CPUDispatcher
from roadseg_ros.cli.main import main

def compiled():
    kernels = [each for each in gc.get_objects() if type(each) is CPUDispatcher]
    ours = [each for each in kernels if each.py_func.__module__.startswith("roadseg_ros")]
    return {(each.py_func.__name__, str(kinds)) for each in ours for kinds in each.signatures}

assert main(["setup"]) == 0
before = compiled()
assert main(["segment", sys.argv[1], "-o", sys.argv[2], "--batch=3", "--particles=2"]) == 0
assert before and compiled() == before, compiled() - before
"""


def test_a_drive_with_poses_and_clouds_needs_no_kernel_that_setup_left_out(data, tmp_path):
    bag = RecordedDrive("straight").write_bag(tmp_path / "bag", frames=30)
    command = [sys.executable, "-c", PROGRAM, bag, tmp_path / "out"]
    environment = os.environ | {"AMENT_PREFIX_PATH": ""}  # So that it installs nothing.
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "driven_path: in use" in done.stdout and "range: in use" in done.stdout
