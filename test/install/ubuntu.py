"""A virtual environment that stands in for a stock Ubuntu with ROS, and a workspace on it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from roadseg_ros.install.workspace import wheels

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PYTHONS = {"22.04": "3.10", "24.04": "3.12"}
# What ties a process to the tests' own Python and ROS.
OURS = re.compile(r"PYTHON|AMENT_|COLCON|LD_LIBRARY_PATH|_ROS_WHEELS|RMW_|NUMBA_|VIRTUAL_ENV")


class Ubuntu:
    def __init__(self, release, folder):
        self.system, self.workspace = folder / "usr", folder / "workspace"
        self.site = self.system / f"lib/python{PYTHONS[release]}/site-packages"
        self.environment = {k: v for k, v in os.environ.items() if not OURS.match(k)}
        self._install_system(release)
        self.environment |= {
            "PATH": f"{self.system}/bin:/usr/bin:/bin",
            "COLCON_HOME": str(folder / "colcon"),
            "PIP_CONSTRAINT": str(_pinned_wheels(folder)),
            "PYTHONNOUSERSITE": "1",
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_HOME": str(folder / "ros"),
        }
        unwanted = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "demo_output")
        shutil.copytree(ROOT, self.workspace / "src/roadseg_ros", ignore=unwanted)

    def _install_system(self, release):
        uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
        lists = [f"--requirements={HERE}/{name}.txt" for name in (f"ubuntu-{release}", "ros")]
        for command in (
            ["venv", f"--python={PYTHONS[release]}", self.system],
            ["pip", "install", f"--python={self.system}", *lists],
        ):
            subprocess.run([*uv, *command], check=True)
        # apt's OpenCV leaves no record that pip or pkg_resources could find.
        shutil.rmtree(next(self.site.glob("opencv*.dist-info")))

    def run(self, commands, status=0, sourced=True):
        """The output of `commands`, typed into a new shell in the workspace."""
        script = "source install/setup.bash\n" * sourced + commands
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.workspace,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert done.returncode == status, f"{commands}\n{done.stdout}"
        return done.stdout


def _pinned_wheels(folder):
    """Our constraints, but for numba, whose version must follow from the system's NumPy."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    names = set(wheels()) - {"numba"}
    path = folder / "constraints.txt"
    path.write_text("\n".join(line for line in lines if line.split("==")[0] in names))
    return path
