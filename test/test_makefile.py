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
