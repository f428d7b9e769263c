"""The nodes as child processes, for where there is no `ros2 launch`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roadseg_ros.nodes import tuning


def stay_on_this_computer() -> None:
    """Keep the ROS traffic of this process and its children off the network."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.pop("ROS_DISCOVERY_SERVER", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


class NodeProcess:
    """`name` is segmenter_node or adapter_node, or the full name of any module that runs a node."""

    def __init__(
        self,
        name: str,
        namespace: str,
        log: Path,
        parameters: Mapping[str, Any] | None = None,
        remappings: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        self.name, self.log = name, log
        module = name if "." in name else f"roadseg_ros.nodes.{name}"
        command = [*prefix, sys.executable, "-m", module, "--ros-args"]
        for rule in (f"__ns:={namespace}", *remappings):
            command += ["-r", rule]
        for key, value in (parameters or {}).items():
            command += ["-p", f"{key}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        variables = {**os.environ, **(environment or {})}
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=variables | tuning.additions(variables),
            )

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def check(self) -> None:
        """Raise ChildProcessError, with the node's last words, if it has ended."""
        if self.process.poll() is not None:
            words = "\n".join(self.output.splitlines()[-15:])
            raise ChildProcessError(f"{self.name} ended ({self.process.returncode}):\n{words}")

    def stop(self) -> int:
        """End the node and return its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def __enter__(self) -> NodeProcess:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
