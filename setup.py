"""Builds the package for both colcon and pip. Its name and version come from package.xml."""

import os
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse("package.xml").getroot()
NAME = manifest.findtext("name")
COLCON = "COLCON" in os.environ  # colcon sets it for all that it runs.

# In a workspace, rosdep installs SYSTEM from package.xml, and `roadseg setup` installs WHEELS.
SYSTEM = [
    "matplotlib>=3.5",
    "numpy>=1.21",
    # Later wheels pull in NumPy 2, which breaks the cv_bridge of Humble and Jazzy.
    "opencv-python-headless>=4.5,<4.12",
    "pillow>=9",
    "pyyaml",
    "scikit-learn",
    "tqdm",
]
WHEELS = Path(NAME, "install/wheels.txt").read_text().split()
TEST = ["pytest>=6.2", "hypothesis", "psutil", "mcap", "mcap-ros2-support"]


def shared(*folders):
    """Every file below `folders`, to go to the same place below share/."""
    return [
        (f"share/{NAME}/{path.parent}", [str(path)])
        for folder in folders
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file() and path.suffix != ".pyc"
    ]


setup(
    name=NAME,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    maintainer=manifest.findtext("maintainer"),
    maintainer_email=manifest.find("maintainer").get("email"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["install/wheels.txt", "model/bundled/*.roadseg", "nodes/*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *shared("launch", "config"),
        *([("bin", ["bin/roadseg"])] if COLCON else []),
    ],
    zip_safe=False,
    # pkg_resources checks these when an executable starts, and finds no record of Ubuntu's OpenCV.
    install_requires=[] if COLCON else SYSTEM + WHEELS,
    extras_require={
        # Community wheels of ROS 2 Jazzy, for a machine that has no ROS.
        "ros": [
            "ros-jazzy-rclpy[fastrtps]==7.1.6",
            "ros-jazzy-diagnostic-msgs",
            "ros-jazzy-nav-msgs",
            "ros-jazzy-sensor-msgs",
            "ros-jazzy-std-srvs",
        ],
        "crf": ["pydensecrf2"],
        "network": ["onnx", "timm", "torch", "transformers"],
        "teacher": ["torch", "transformers"],
        "test": TEST,  # colcon picks pytest when it finds it under this name
        "dev": [*TEST, "mypy", "onnx", "ruff", "uv"],
    },
    entry_points={
        "console_scripts": [
            f"roadseg = {NAME}.cli.main:main",
            f"segmenter_node = {NAME}.nodes.segmenter_node:main",
            f"adapter_node = {NAME}.nodes.adapter_node:main",
        ]
    },
)
