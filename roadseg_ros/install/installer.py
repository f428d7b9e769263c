"""Installs wheels with pip into a virtual environment that builds on the system's libraries."""

from __future__ import annotations

import importlib
import shutil
import subprocess
import sys
import venv
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from roadseg_ros.errors import InputError, MissingExtraError
from roadseg_ros.install.workspace import site_packages, wheels

# cv_bridge and the messages are compiled against the system's copies of these.
_SYSTEM_ONLY = ("numpy", "cv2")


def install(folder: Path, more: Sequence[str] = ()) -> None:
    """Add to `folder` what the system lacks of our wheels and of the requirements `more`."""
    if missing := [name for name in ("pip", *_SYSTEM_ONLY) if not find_spec(name)]:
        raise MissingExtraError(
            f"the system lacks {', '.join(missing)}: "
            "run `rosdep install --from-paths src --ignore-src` in the workspace"
        )
    site = site_packages(folder)
    venv.create(folder, symlinks=True)
    # pip then counts what this process can import as installed, and removes none of it.
    visible = [path for path in sys.path if path != str(site)]
    (site / "system.pth").write_text("\n".join(visible) + "\n")

    wanted = wheels()
    try:
        # It asks for NumPy 1.21.6 and runs on Ubuntu's 1.21.5. Only its tools need the rest.
        _pip(folder, ["--no-deps"], [wanted.pop("onnxruntime")])
        _pip(folder, [], [*_fit_to_numpy(), *wanted.values(), *more])
    finally:
        for name in _SYSTEM_ONLY:  # One of `more` may have brought a copy under another name.
            if (site / name).exists():
                shutil.rmtree(site / name)
    importlib.invalidate_caches()


def _fit_to_numpy() -> list[str]:
    import numpy as np

    # pip would find this numba too, but only after downloading each later one.
    numba = ["numba<0.58"] if np.lib.NumpyVersion(np.__version__) < "1.22.0" else []
    return [f"numpy=={np.__version__}", *numba]


def _pip(folder: Path, options: Sequence[str], requirements: Sequence[str]) -> None:
    command = [str(folder / "bin/python"), "-m", "pip", "install", "--no-user", "--prefer-binary"]
    command += ["--no-warn-conflicts", "--no-warn-script-location", *options, "--", *requirements]
    if subprocess.run(command).returncode:
        raise InputError(f"pip could not install {' '.join(requirements)}; its reason is above")
