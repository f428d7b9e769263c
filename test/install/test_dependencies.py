"""Both ways of installing supply all that the package imports."""

import ast
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

from roadseg_ros.install.workspace import wheel_folder, wheels

ROOT = Path(__file__).parents[2]
# Module: its rosdep key, and its name for pip.
SYSTEM = {
    "PIL": ("python3-pil", "pillow"),
    "cv2": ("python3-opencv", "opencv-python-headless"),
    "matplotlib": ("python3-matplotlib", "matplotlib"),
    "numpy": ("python3-numpy", "numpy"),
    "scipy": ("python3-scipy", "scipy"),
    "sklearn": ("python3-sklearn", "scikit-learn"),
    "tqdm": ("python3-tqdm", "tqdm"),
    "yaml": ("python3-yaml", "pyyaml"),
}
OPTIONAL = {"onnx", "pydensecrf", "torch", "transformers"}


def imported():
    names = set()
    for path in [*ROOT.glob("roadseg_ros/**/*.py"), *ROOT.glob("launch/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    return {name.split(".")[0] for name in names} - {"roadseg_ros", *sys.stdlib_module_names}


def test_every_import_is_declared():
    keys = {key.text for key in ElementTree.parse(ROOT / "package.xml").findall("exec_depend")}
    setup = (ROOT / "setup.py").read_text()
    system = {name for name, (key, pip) in SYSTEM.items() if key in keys and f'"{pip}' in setup}
    assert imported() - keys - system - set(wheels()) - OPTIONAL == set()


def test_rosdep_needs_no_pip():
    """It refuses to run pip on Ubuntu 24.04, and elsewhere lets pip replace NumPy."""
    keys = [key.text for key in ElementTree.parse(ROOT / "package.xml").iter() if key.text]
    assert [key for key in keys if key.endswith("-pip")] == ["python3-pip"]


def test_no_onnx_runtime_that_aborts_on_a_jetson_is_installed():
    """On Arm, 1.21 to 1.26 abort at import if a power mode has switched some cores off."""
    allowed = Requirement(wheels()["onnxruntime"]).specifier
    tried = ["1.20.1", "1.21.1", "1.22.1", "1.23.2", "1.24.4", "1.25.1", "1.26.0", "1.27.0"]
    assert list(allowed.filter(tried)) == ["1.20.1", "1.27.0"]


def test_the_wheels_are_those_of_the_topmost_workspace(tmp_path, monkeypatch):
    for name in ("overlay", "underlay"):
        (tmp_path / name / "lib/roadseg_ros").mkdir(parents=True)
    prefixes = [str(tmp_path / name) for name in ("other", "overlay", "underlay")]
    monkeypatch.setenv("AMENT_PREFIX_PATH", os.pathsep.join(prefixes))
    assert wheel_folder() == tmp_path / "overlay/opt/roadseg_ros"
    monkeypatch.setenv("AMENT_PREFIX_PATH", prefixes[0])
    assert wheel_folder() is None


@pytest.mark.parametrize("first", ["", "import coverage"])
def test_numba_imports_beside_an_old_coverage(tmp_path, first):
    (tmp_path / "coverage.py").write_text("OLD = True")
    code = f"{first}\nimport roadseg_ros.support.jit, coverage; print(coverage.OLD)"
    path = os.pathsep.join([str(tmp_path), str(ROOT), os.environ.get("PYTHONPATH", "")])
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path}, text=True
    )
    assert printed == "True\n"
