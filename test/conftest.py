import logging
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

import roadseg_ros  # noqa: F401  Under `colcon test`, this makes the added libraries importable.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def caplog(caplog):
    """`colcon test` imports launch, after which no new logger passes its records on."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("roadseg_ros"):
            logging.getLogger(name).propagate = True
    return caplog


@pytest.fixture(scope="session")
def data():
    """The folder of real frames, videos and bags."""
    folder = os.environ.get("ROADSEG_DATA")
    if not folder:
        pytest.skip("needs real frames: set ROADSEG_DATA to their folder")
    assert Path(folder).is_dir(), f"ROADSEG_DATA names no folder: {folder}"
    return Path(folder)


@pytest.fixture(scope="session")
def system_python():
    """Runs code under the Python that has cv_bridge, which does not load under NumPy 2."""

    def run(code, *arguments, **options):
        command = ["/usr/bin/python3", "-c", code, *arguments]
        # An empty environment, because the ROS wheels export their own library path.
        return subprocess.run(command, env={}, text=True, check=True, **options)

    try:
        run("import cv_bridge, cv2", capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs Debian's python3-cv-bridge")
    return run
