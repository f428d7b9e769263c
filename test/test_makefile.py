import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "text", ["", "my drive.mp4", 'it\'s "here"; `false` $HOME $(error expanded) #1 100%\\', "-x"]
)
def test_the_demos_input_stays_text(tmp_path, text):
    command = tmp_path / "bin/roadseg"
    command.parent.mkdir()
    command.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))")
    command.chmod(0o755)
    ready = [f"--old-file={tmp_path}/{name}" for name in ("bin/pip", ".extra-ros")]
    printed = subprocess.check_output(
        ["make", "--silent", *ready, "demo", f"VENV={tmp_path}", f"INPUT={text}"],
        cwd=Path(__file__).parents[1],
        env={"PATH": os.environ["PATH"]},
    )
    assert json.loads(printed) == (["demo", "--", text] if text else ["demo"])


@pytest.mark.parametrize(("extra", "installs"), [("ros", False), ("teacher", True)])
def test_on_arm_only_the_ros_wheels_are_refused(tmp_path, extra, installs):
    (tmp_path / "bin").mkdir()
    for name, answer in {"uname": "aarch64", "pip": "installed"}.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho {answer}")
        (tmp_path / "bin" / name).chmod(0o755)
    made = subprocess.run(
        ["make", "--silent", f"{tmp_path}/.extra-{extra}", f"VENV={tmp_path}"],
        cwd=Path(__file__).parents[1],
        env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert ("installed" in made.stdout) == (made.returncode == 0) == installs
    assert ("need x86-64" in made.stderr) != installs
