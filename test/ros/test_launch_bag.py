"""bag.launch.py under launch_testing: `colcon test` runs this."""

import tempfile
import unittest
from pathlib import Path

import pytest
from launched import launch_file, launch_testing
from recordings import image_fields, write_bag
from rig import QUICK, QUICK_ADAPTER, open_rig, picture

NAMESPACE = "/launched/replay"


@pytest.mark.launch_test
def generate_test_description():
    folder = tempfile.TemporaryDirectory()
    frames = [image_fields(picture(number)) for number in range(8)]
    bag = write_bag(Path(folder.name, "my drive"), {"/cam/image_raw": frames})
    arguments = {"bag": bag, "loop": True, "namespace": NAMESPACE, "state_dir": folder.name}
    return launch_file("bag.launch.py", **arguments, **QUICK, **QUICK_ADAPTER), {"folder": folder}


class TestRunning(unittest.TestCase):
    def test_the_bag_is_labelled_and_learned_from(self, folder):
        with open_rig(NAMESPACE, Path(folder.name)) as rig:
            rig.wait_for_nodes()
            rig.wait_for(lambda: len(rig.masks) == 8, "a mask for each frame")
            assert {mask.header.frame_id for mask in rig.masks.values()} == {"front"}
            rig.wait_for(lambda: rig.segmenter["model_generation"] != "0", "a new model")


@launch_testing.post_shutdown_test()
class TestStopped(unittest.TestCase):
    def test_all_ended_well_and_no_state_is_left(self, proc_info, folder):
        with folder:
            assert not list(Path(folder.name).rglob("*.state"))
        launch_testing.asserts.assertExitCodes(proc_info)
