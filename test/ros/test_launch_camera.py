"""The scenarios on camera.launch.py, under launch_testing: `colcon test` runs this."""

import tempfile
import unittest
from pathlib import Path

import pytest
from launched import launch_file, launch_testing
from rcl_interfaces.srv import GetParameters
from rig import QUICK, QUICK_ADAPTER, open_rig
from scenarios import SCENARIOS

from roadseg_ros.nodes import tuning

NAMESPACE = "/launched/front"


@pytest.mark.launch_test
def generate_test_description():
    folder = tempfile.TemporaryDirectory()
    # The arguments must win over the file, both its shipped part and a user's own section.
    shipped = (Path(__file__).parents[2] / "config/params.yaml").read_text()
    own = "/**/adapter_node: {ros__parameters: {save_period: 123.0, batch: 7}}"
    params_file = Path(folder.name, "params.yaml")
    params_file.write_text(shipped + own)
    arguments = {"namespace": NAMESPACE, "state_dir": folder.name, "params_file": params_file}
    description = launch_file("camera.launch.py", **arguments, **QUICK, **QUICK_ADAPTER)
    return description, {"folder": folder}


class TestRunning(unittest.TestCase):
    def test_scenarios(self, folder):
        with open_rig(NAMESPACE, Path(folder.name)) as rig:
            rig.wait_for_nodes()
            names = ["batch", "save_period"]
            batch, period = rig.call(
                GetParameters, "adapter_node/get_parameters", names=names
            ).values
            assert (batch.integer_value, period.double_value) == (QUICK_ADAPTER["batch"], 123)
            for scenario in SCENARIOS:
                with self.subTest(scenario.__name__):
                    scenario(rig)

    def test_the_nodes_are_tuned_for_large_frames(self, proc_info):
        for name in ("segmenter_node", "adapter_node"):
            proc_info.assertWaitForStartup(name, timeout=60)
        for process in proc_info.processes():
            assert tuning.additions(process.process_details["env"]) == {}


@launch_testing.post_shutdown_test()
class TestStopped(unittest.TestCase):
    def test_exit_codes(self, proc_info, folder):
        folder.cleanup()
        launch_testing.asserts.assertExitCodes(proc_info)
