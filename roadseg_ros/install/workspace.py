"""Where a colcon workspace keeps our wheels. Importing the package runs this: keep it light."""

from __future__ import annotations

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from roadseg_ros.errors import MissingExtraError


def wheels() -> dict[str, str]:
    """The pip requirement of each module that rosdep cannot supply on every Ubuntu."""
    lines = Path(__file__).with_name("wheels.txt").read_text().split()
    return {re.split("[<=>]", line)[0]: line for line in lines}


def wheel_folder() -> Path | None:
    """The virtual environment for the wheels, or None unless a colcon build is sourced."""
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if os.path.isdir(Path(prefix, "lib/roadseg_ros")):  # pip puts the executables in bin/.
            return Path(prefix, "opt/roadseg_ros")
    return None


def site_packages(folder: Path) -> Path:
    return folder / f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"


def use_wheels() -> None:
    """Let this process, and no other, import the wheels."""
    if folder := wheel_folder():
        # In front: a library is only there if the system's is missing or too old.
        sys.path.insert(0, str(site_packages(folder)))


def require_wheels() -> None:
    """Raise MissingExtraError if the workspace was built but never set up."""
    if wheel_folder() and (missing := [name for name in wheels() if not find_spec(name)]):
        raise MissingExtraError(f"this workspace lacks {', '.join(missing)}: run `roadseg setup`")
