"""What an adapter that runs for hours must not do: compile in mid-drive, or hoard memory."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

FIRST_UPDATES = """
from numba.core.dispatcher import Dispatcher
import gc
from roadseg_ros import Model
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.sources.driven_path import DrivenPath
from roadseg_ros.settings import AdaptSettings
from test_vehicle_sources import drive

def compiled():
    kernels = (each for each in gc.get_objects() if isinstance(each, Dispatcher))
    return {(each.__name__, kinds) for each in kernels for kinds in each.signatures}

keyframes, _ = drive(lambda t: (4 * t,))
adapter = Adapter(Model.load(), AdaptSettings(batch=2, particles=2))
adapter.warm_up()
warm = compiled()
for keyframe in keyframes:
    adapter.learn(keyframe)
assert next(s for s in adapter.sources if isinstance(s, DrivenPath)).frames_marked
assert compiled() == warm, compiled() - warm
"""

TUNED = """
import threading, types
from pathlib import Path
from roadseg_ros.nodes.adapter.learner import Learner
from roadseg_ros.nodes.tuning import tune_this_process

def megabytes():
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1000

tune_this_process()
adapter = types.SimpleNamespace(status=types.SimpleNamespace(generation=1), predictor=None)
"""

UPDATING = """
blocks = []

def learn(keyframe):
    blocks.extend(b"x" * 100_000 for _ in range(400))
    blocks[:] = blocks[19::20]
    return "a new model"

adapter.learn = learn
learner, before = Learner(adapter, None, True, print), megabytes()
(worker := threading.Thread(target=learner.learn, args=[None])).start()
worker.join()
assert learner.unsaved and megabytes() - before < 10, megabytes() - before
"""

SAVING = """
store = types.SimpleNamespace(save=lambda: b"x" * (20 * 2**20) + b"a copy")
learner = Learner(adapter, store, True, None)
learner.unsaved, before = True, megabytes()
(worker := threading.Thread(target=learner.save)).start()
worker.join()
assert not learner.unsaved and megabytes() - before < 5, megabytes() - before
"""


def run(program):
    """In a process of its own, in which no other test has compiled or allocated anything."""
    tests = Path(__file__).parents[1]
    program = f"import sys; sys.path[:0] = {[str(tests), str(tests.parent)]}\n{program}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_warm_up_leaves_nothing_to_compile_on_a_drive():
    run(FIRST_UPDATES)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")
@pytest.mark.parametrize("job", [SAVING, UPDATING], ids=["a save", "an update"])
def test_the_memory_of_a_job_goes_back_to_the_system(job):
    run(TUNED + job)
