"""The README's ROS steps, on the Python and the libraries of each Ubuntu."""

import ast
import re
import uuid

import cv2
import numpy as np
import pytest
from ubuntu import HERE, PYTHONS, ROOT, Ubuntu

from roadseg_ros import Segmenter
from roadseg_ros.demo.drives import rendered
from roadseg_ros.nodes.support.process import BAD_SETTINGS

pytestmark = pytest.mark.ubuntu

EXECUTABLES = "install/roadseg_ros/lib/roadseg_ros"
WHEELS = "install/roadseg_ros/opt"


def readme_steps():
    """All but rosdep and ros2, which need a real ROS."""
    block = re.search(r"## With ROS.*?```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    return "\n".join(s for s in block.splitlines() if not s.startswith(("rosdep ", "ros2 ")))


def launch_imports():
    nodes = [node for path in ROOT.glob("launch/*.py") for node in ast.parse(path.read_text()).body]
    return "\n".join(
        text for text in map(ast.unparse, nodes) if text.startswith("from roadseg_ros")
    )


def files(folder):
    return {
        p: p.stat().st_mtime_ns for p in folder.rglob("*") if p.is_file() and p.suffix != ".pyc"
    }


def kernels(ubuntu):
    return set((ubuntu.workspace / "install").rglob("*.nbc"))


@pytest.fixture(scope="module", params=PYTHONS)
def ubuntu(request, tmp_path_factory):
    ubuntu = Ubuntu(request.param, tmp_path_factory.mktemp("ubuntu"))
    ubuntu.stock = files(ubuntu.site)
    ubuntu.run(readme_steps(), sourced=False)
    ubuntu.warmed = kernels(ubuntu)
    (ubuntu.workspace / "frames").mkdir()
    for number, shot in enumerate(rendered(3).shots):
        cv2.imwrite(str(ubuntu.workspace / f"frames/{number}.png"), shot.image)
    return ubuntu


def assert_labels_as_here(ubuntu, mask):
    expected = Segmenter.load().segment(cv2.imread(str(ubuntu.workspace / "frames/0.png"))).labels
    assert {0, 1, 2} <= set(np.unique(expected))
    assert np.mean(cv2.imread(str(ubuntu.workspace / mask), 0) == expected) > 0.98


def test_the_nodes_give_masks_and_compile_nothing(ubuntu):
    namespace = f"/install_{uuid.uuid4().hex}"
    ubuntu.run(f"""
        trap 'kill $NODES; wait' EXIT
        for node in segmenter adapter; do
            {EXECUTABLES}/${{node}}_node --ros-args -r __ns:={namespace} -p persist:=false &
            export NODES="$NODES $!"
        done
        timeout 300 python3 '{HERE}/camera.py' frames/0.png mask.png {namespace}
    """)
    assert_labels_as_here(ubuntu, "mask.png")
    assert kernels(ubuntu) == ubuntu.warmed != set()


def test_the_command_writes_and_reads_videos_and_bags(ubuntu):
    ubuntu.run("""
        roadseg segment frames -o masks
        roadseg segment frames -o overlay.mp4 --adapt none
        roadseg segment overlay.mp4 -o labelled.mcap --adapt none
    """)
    assert_labels_as_here(ubuntu, "masks/0.png")
    count = "from rosbags.rosbag2 import Reader\nwith Reader('labelled.mcap') as bag: print(*("
    count += "topic.msgcount for name, topic in bag.topics.items() if name.endswith('/mask')))"
    assert ubuntu.run(f'python3 -c "import roadseg_ros\n{count}"').split() == ["3"]


def test_every_module_imports_beside_pkg_resources_and_coverage(ubuntu):
    code = """
__requires__ = 'roadseg_ros'  # As in the executables that colcon writes.
import pkg_resources, importlib, pkgutil, roadseg_ros
for module in pkgutil.walk_packages(roadseg_ros.__path__, 'roadseg_ros.'):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        assert error.name in ('onnx', 'torch', 'transformers'), error
import av, coverage, cv2, numba, numpy, onnxruntime
print(cv2.__file__, numpy.__file__)
"""
    used = ubuntu.run(f'python3 -W ignore -c "{code}"').split()
    assert [path.startswith(str(ubuntu.site)) for path in used] == [True, True]


def test_the_system_and_other_programs_are_as_before(ubuntu):
    assert files(ubuntu.site) == ubuntu.stock
    assert "No module named" in ubuntu.run("python3 -c 'import numba'", status=1)


def test_setup_refuses_another_numpy(ubuntu):
    assert "pip could not install" in ubuntu.run("roadseg setup 'numpy>=2'", status=1)
    assert not list((ubuntu.workspace / WHEELS).glob("*/lib/*/site-packages/numpy*"))


def test_a_skipped_setup_is_named(ubuntu):
    wheels = ubuntu.workspace / WHEELS
    hidden = wheels.rename(ubuntu.workspace / "hidden")
    try:
        ubuntu.run(
            f'python3 -c "{launch_imports()}"'
        )  # So that the launch gets as far as the node.
        for command, status in {
            "roadseg segment frames -o never": 1,
            f"{EXECUTABLES}/segmenter_node": BAD_SETTINGS,
        }.items():
            printed = ubuntu.run(command, status)
            assert "run `roadseg setup`" in printed and "Traceback" not in printed
    finally:
        hidden.rename(wheels)


def test_a_symlink_install_keeps_the_wheels(ubuntu):
    printed = ubuntu.run(
        """
        colcon build --symlink-install
        source install/setup.bash
        roadseg info general
        """,
        sourced=False,
    )
    assert "road" in printed.rpartition("Summary")[2]
